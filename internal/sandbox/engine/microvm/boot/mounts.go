package boot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine/microvm/order"
)

const (
	// The agent does not carry these into the guest's root.
	ownDev, ownSys = "/.cordon/dev", "/.cordon/sys"
	diskDriver     = ownSys + "/bus/virtio/drivers/virtio_blk/"
	inert          = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
)

// unplugDisks has the kernel forget the disks' sizes and content, and returns their devices.
func unplugDisks() (devices []string, err error) {
	paths, _ := filepath.Glob(diskDriver + "virtio*")
	if len(paths) != 2 {
		return nil, fmt.Errorf("there are %d disks of 2; the kernel needs ACPI, virtio_mmio and virtio_blk", len(paths))
	}
	for _, path := range paths {
		devices = append(devices, filepath.Base(path))
		err = errors.Join(err, os.WriteFile(diskDriver+"unbind", []byte(filepath.Base(path)), 0))
	}
	return devices, err
}

func mountAll(devices []string, layout *order.Layout) error {
	for _, device := range devices {
		if err := mountDisk(device, layout.Parts); err != nil {
			return err
		}
	}
	for _, shown := range layout.Shown {
		if err := show(shown.From, shown.To); err != nil {
			return err
		}
	}
	return nil
}

func mountDisk(device string, parts []order.Part) error {
	if err := os.WriteFile(diskDriver+"bind", []byte(device), 0); err != nil {
		return err
	}
	names, err := os.ReadDir(diskDriver + device + "/block")
	if err != nil {
		return err
	}
	disk, err := os.Open(ownDev + "/" + names[0].Name())
	if err != nil {
		return err
	}
	defer disk.Close()
	readOnly, err := unix.IoctlGetInt(int(disk.Fd()), unix.BLKROGET)
	for i, part := range parts {
		if err != nil || part.Writable != (readOnly == 0) {
			continue
		}
		// The kernel takes a partition from whoever asks, with no table on the disk.
		partition := &unix.BlkpgPartition{Start: part.Offset, Length: part.Size, Pno: int32(i + 1)}
		request := &unix.BlkpgIoctlArg{Op: unix.BLKPG_ADD_PARTITION, Datalen: int32(unsafe.Sizeof(*partition)), Data: (*byte)(unsafe.Pointer(partition))}
		if err := ioctl(disk, unix.BLKPG, unsafe.Pointer(request)); err != nil {
			return fmt.Errorf("adding the partition for %s: %w", part.Path, err)
		}
		if source := fmt.Sprint(disk.Name(), i+1); !part.Writable {
			err = mount(source, part.Path, "erofs", unix.MS_RDONLY|unix.MS_NODEV, "")
		} else {
			err = mount(source, part.Path, "ext4", unix.MS_NOATIME|unix.MS_NODEV, "discard,noinit_itable,nobarrier")
			if err == nil {
				err = errors.Join(os.Remove(part.Path+"/lost+found"), unix.Chmod(part.Path, 0o1777))
			}
		}
	}
	return err
}

// makeDevices leaves no way to the disks, the ports or the console.
func makeDevices() error {
	err := errors.Join(
		mount("dev", "/dev", "tmpfs", unix.MS_NOSUID, "mode=755"),
		mount("pts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "ptmxmode=666,mode=620"),
		mount("shm", "/dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777,size=0"),
	)
	defer unix.Umask(unix.Umask(0))
	for name, number := range map[string][2]uint32{"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0}} {
		err = errors.Join(err, unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1]))))
	}
	for name, target := range map[string]string{"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return err
}

// protectKernel closes the files through which root needs no capability to command the kernel.
func protectKernel() error {
	err := errors.Join(show(order.Agent, order.Agent), show(ownSys, "/sys"), mount("cgroup", "/sys/fs/cgroup", "cgroup2", inert, ""))
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "mtrr", "dynamic_debug"} {
		if failed := show("/proc/"+name, "/proc/"+name); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func show(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if _, err := os.Stat(to); err != nil && !info.IsDir() {
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, nil, 0o644)); err != nil {
			return err
		}
	}
	return errors.Join(mount(from, to, "", unix.MS_BIND, ""), mount("", to, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""))
}

// mount makes a folder if nothing is at the target.
func mount(source, target, kind string, flags uintptr, options string) error {
	_ = os.MkdirAll(target, 0o755)
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s %s on %s: %w", kind, source, target, err)
	}
	return nil
}
