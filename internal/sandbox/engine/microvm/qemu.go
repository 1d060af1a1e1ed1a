package microvm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host/hostpath"
	"cordon/internal/plain"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/jail"
	"cordon/internal/sandbox/engine/microvm/order"
	"cordon/internal/sandbox/wire"
)

// QEMU's descriptors. The first are sockets, whose other ends cordon keeps.
const (
	fdMonitor = 3 + iota
	fdConsole
	fdAgent
	fdControl
	fdReadOnly
	fdLink
	fdMemory
	fdWritable
	fdInitrd
)

const (
	// translatedMiB holds the code that the emulator has translated, and qemuMiB is all that QEMU may use besides the guest's memory.
	translatedMiB, qemuMiB = 256, 512

	jailedKernel = "/kernel"
)

// guestMiB adds to a limit what the guest's kernel takes for its code and for its record of each page.
func guestMiB(limit int64) int64 { return limit + 40 + limit/64 }

// machineArgs describes the hardware, which a saved machine must find again.
func (h *parts) machineArgs(cpus int, memoryMiB int64) []string {
	accel, cpu := KVM, "host"
	if h.accel == Emulation {
		// Five levels of page tables, and copying by single bytes, are slow to emulate.
		accel, cpu = fmt.Sprint("tcg,tb-size=", translatedMiB), "max,la57=off,erms=off"
	}
	return strings.Fields(strings.Join([]string{
		"-nodefaults -no-user-config -display none -no-reboot",
		"-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		fmt.Sprintf("-machine microvm,acpi=on,rtc=on,pcie=off,usb=off,memory-backend=ram -accel %s -cpu %s -smp %d", accel, cpu, cpus),
		// cordon fills and saves the memory itself, which is much quicker than QEMU's stream.
		fmt.Sprintf("-m %dM -object memory-backend-file,id=ram,size=%[1]dM,share=on,mem-path=/proc/self/fd/%d", guestMiB(memoryMiB), fdMemory),
		fmt.Sprintf("-chardev socket,id=monitor,fd=%d -mon chardev=monitor,mode=control", fdMonitor),
		fmt.Sprintf("-chardev socket,id=console,fd=%d -serial chardev:console", fdConsole),
		"-device virtio-serial-device,max_ports=3",
		fmt.Sprintf("-chardev socket,id=agent,fd=%d -device virtserialport,chardev=agent,nr=%d", fdAgent, order.AgentPort),
		fmt.Sprintf("-chardev socket,id=control,fd=%d -device virtserialport,chardev=control,nr=%d", fdControl, order.ControlPort),
		fmt.Sprintf("-blockdev nbd,node-name=ro,read-only=on,server.type=fd,server.str=%d -device virtio-blk-device,drive=ro", fdReadOnly),
		fmt.Sprintf("-blockdev file,node-name=rw,filename=/proc/self/fd/%d,locking=off,discard=unmap,cache.no-flush=on", fdWritable),
		"-device virtio-blk-device,drive=rw,werror=stop,rerror=stop",
		fmt.Sprintf("-netdev socket,id=link,fd=%d", fdLink),
		fmt.Sprintf("-device virtio-net-device,netdev=link,mac=%s,host_mtu=%d,rx_queue_size=1024,guest_announce=off", wire.GuestMAC, wire.MTU),
		"-kernel " + jailedKernel,
	}, " "))
}

func (h *parts) kernelArgs() string {
	args := "console=ttyS0 quiet pci=off swiotlb=noforce panic=-1 oops=panic reboot=t i8042.noaux i8042.nokbd rdinit=" + order.Agent + " CORDON_MICROVM=1"
	if h.accel == Emulation {
		// An emulated processor does not speculate, and its timers fail the kernel's checks.
		args += " mitigations=off tsc=reliable no_timer_check cryptomgr.notests"
	}
	return args
}

// jailConfig shows QEMU its own programs and libraries, and the kernel.
func (s *starter) jailConfig(cold bool) jail.Config {
	args := append([]string{s.qemu}, s.machineArgs(s.spec.CPUs, s.spec.MemoryMiB)...)
	switch initrd := fmt.Sprint("/proc/self/fd/", fdInitrd); {
	case !cold:
		args = append(args, "-incoming", "defer")
	case s.accel == Emulation:
		args = append(args, "-initrd", initrd, "-append", fmt.Sprint(s.kernelArgs(), " tsc_early_khz=", counterKHz()))
	default:
		args = append(args, "-initrd", initrd, "-append", s.kernelArgs())
	}
	config := jail.Config{
		Args: args, Powerless: true, Hidden: []string{"/usr/etc", "/usr/local/etc", "/usr/src", "/usr/local/src"},
		Mounts: []jail.Mount{{Host: s.kernel.image, Path: jailedKernel}},
	}
	for _, private := range append([]string{filepath.Dir(s.cache.Path), hostpath.Home()}, s.spec.Root.Hidden...) {
		if private, err := filepath.EvalSymlinks(private); err == nil && plain.Within(private, "/usr") && !plain.Within(s.qemu, private) {
			config.Hidden = append(config.Hidden, private)
		}
	}
	shown := []string{"/usr", "/lib", "/lib64", "/bin", "/etc/ld.so.cache"}
	if prefix := filepath.Dir(filepath.Dir(s.qemu)); !plain.Within(s.qemu, "/usr") {
		shown = append(shown, s.qemu)
		if prefix != "/" && prefix != hostpath.Home() {
			shown = append(shown, prefix+"/lib", prefix+"/share/qemu")
		}
	}
	for _, path := range shown {
		if target, err := os.Readlink(path); err == nil {
			config.Files = append(config.Files, engine.File{Path: path, Mode: fs.ModeSymlink, Data: []byte(target)})
		} else if _, err := os.Stat(path); err == nil {
			config.Mounts = append(config.Mounts, jail.Mount{Host: path, Path: path})
		}
	}
	if s.accel == KVM {
		config.Mounts = append(config.Mounts, jail.Mount{Host: kvmDevice, Path: kvmDevice, Writable: true})
	}
	return config
}
