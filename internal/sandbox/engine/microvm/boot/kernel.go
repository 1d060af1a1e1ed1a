package boot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine/card"
	"cordon/internal/sandbox/engine/microvm/order"
	"cordon/internal/sandbox/wire"
)

func startKernel() error {
	// The agent will pivot, which the kernel's first root does not allow, and a bind of it does.
	err := errors.Join(
		mount("/", "/.cordon/self", "", unix.MS_BIND, ""), os.Chdir("/.cordon/self"), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."),
		mount("proc", "/proc", "proc", inert, ""), mount("sys", ownSys, "sysfs", inert, ""), mount("dev", ownDev, "devtmpfs", 0, ""),
	)
	if err != nil {
		return err
	}
	modules, _ := filepath.Glob(order.Modules + "/*")
	for _, module := range modules {
		code, err := os.ReadFile(module)
		if err == nil {
			err = unix.InitModule(code, "")
		}
		if err != nil {
			return fmt.Errorf("loading the kernel's module %s: %w", filepath.Base(module), err)
		}
	}
	return os.RemoveAll(order.Modules)
}

func startNetwork() error {
	eth0, err := netlink.LinkByName("eth0")
	if err != nil {
		return fmt.Errorf("looking for the network card, which needs virtio_net: %w", err)
	}
	hasIPv6, err := card.NoLinkLocal("eth0")
	return errors.Join(err, netlink.LinkSetMTU(eth0, wire.MTU), card.Configure(hasIPv6))
}

func tune() error {
	for _, setting := range []string{
		// As on every engine, a sandbox that is out of memory ends whole.
		"vm/panic_on_oom=2", "vm/oom_dump_tasks=0", "vm/overcommit_memory=1",
		"kernel/modules_disabled=1", "kernel/hostname=" + wire.Hostname,
		// The kernel's defaults for these follow its memory, and would come before the sandbox's own limits.
		"kernel/threads-max=1000000", "kernel/pid_max=1000000", "fs/file-max=10000000", "fs/inotify/max_user_watches=1000000",
	} {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: wire.OpenFiles, Max: wire.OpenFiles}),
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}),
	)
}

// confine leaves the guest's root what it has on every engine. This process keeps the rest for itself.
func confine() error {
	kept := []uintptr{
		unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETGID, unix.CAP_SETUID,
	}
	for capability := uintptr(0); ; capability++ {
		if slices.Contains(kept, capability) {
			continue
		}
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno == unix.EINVAL {
			break
		} else if errno != 0 {
			return errno
		}
	}
	if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
