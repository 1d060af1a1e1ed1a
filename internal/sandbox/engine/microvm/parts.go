package microvm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/jailer"
)

const runSetup = "install it with: cordon setup microvm"

// parts are what the engine has found on the host.
type parts struct {
	programs, qemu, mkfs string
	kernel               kernel
	accel                string
}

// Needs implements engine.Engine.
func (e Engine) Needs() []engine.Need {
	return append(jailer.Needs(e.Programs, false, func() error { return nil }),
		engine.Need{Name: "qemu", Check: e.findQEMU},
		engine.Need{Name: "mke2fs", Check: findMkfs},
		engine.Need{Name: "guest", Check: func() (string, error) {
			k, err := findKernel(e.Kernel)
			if err == nil {
				_, err = k.modules()
			}
			return k.image, err
		}},
		engine.Need{Name: "accel", Check: func() (string, error) {
			accel, _, err := chooseAccel(e.Accel, thisProcessor())
			return accel, err
		}},
	)
}

func (e Engine) findParts() (*parts, error) {
	h := &parts{programs: e.Programs}
	var errs [4]error
	h.qemu, errs[0] = e.findQEMU()
	h.mkfs, errs[1] = findMkfs()
	h.kernel, errs[2] = findKernel(e.Kernel)
	h.accel, _, errs[3] = chooseAccel(e.Accel, thisProcessor())
	return h, cmp.Or(errs[:]...)
}

func (e Engine) findQEMU() (string, error) {
	if runtime.GOARCH != "amd64" {
		return "", engine.Lack(errors.New("the microVM runs only on x86-64"), "use --engine gvisor")
	}
	path, err := exec.LookPath(cmp.Or(e.QEMU, "qemu-system-x86_64"))
	if err == nil {
		path, err = engine.RealPath(path)
	}
	if err != nil && e.QEMU != "" {
		return "", engine.Lack(fmt.Errorf("there is no QEMU at %s", e.QEMU), "correct --qemu, or leave it out")
	} else if err != nil {
		return "", engine.Lack(errors.New("QEMU (qemu-system-x86_64) is missing"), runSetup)
	}
	return path, nil
}

func findMkfs() (string, error) {
	for _, name := range []string{"/usr/sbin/mke2fs", "/sbin/mke2fs", "mke2fs"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", engine.Lack(errors.New("mke2fs, of e2fsprogs, is missing"), runSetup)
}

func (h *parts) agent() string { return filepath.Join(h.programs, "cordon-guest") }

// build covers the processor too, whose features and clock rate a booted kernel has taken in.
func (h *parts) build() (string, error) {
	sum, err := engine.Sum(h.agent())
	for _, path := range []string{h.qemu, h.kernel.image} {
		info, failed := os.Stat(path)
		if failed != nil {
			return "", failed
		}
		sum += fmt.Sprint(" ", path, info.Size(), info.ModTime().UnixNano())
	}
	cpu := thisProcessor()
	return fmt.Sprint(sum, cpu.model, cpu.flags, h.machineArgs(0, 0), h.kernelArgs(), savedMagic), err
}
