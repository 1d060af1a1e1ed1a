package microvm

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// The accelerations, by QEMU's names.
const (
	KVM       = "kvm"
	Emulation = "tcg"
)

const kvmDevice = "/dev/kvm"

type processor struct {
	model string
	flags []string
	// device is why this user cannot open kvmDevice, or nil.
	device error
}

var thisProcessor = sync.OnceValue(func() (cpu processor) {
	cpu.device = unix.Access(kvmDevice, unix.R_OK|unix.W_OK)
	// For root, QEMU runs as another user, in the device's group unless that is root's.
	var stat unix.Stat_t
	if os.Geteuid() == 0 && unix.Stat(kvmDevice, &stat) == nil && stat.Mode&0o006 != 0o006 && (stat.Gid == 0 || stat.Mode&0o060 != 0o060) {
		cpu.device = errors.New("it is root's alone")
	}
	f, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return cpu
	}
	defer f.Close()
	for lines := bufio.NewScanner(f); lines.Scan() && lines.Text() != ""; {
		switch key, value, _ := strings.Cut(lines.Text(), ":"); strings.TrimSpace(key) {
		case "model name":
			cpu.model = value
		case "flags":
			cpu.flags = strings.Fields(value)
		}
	}
	return cpu
})

// chooseAccel says why if it chooses Emulation. The device alone is not enough for
// KVM: in some virtual machines it exists, and a guest started through it hangs.
func chooseAccel(asked string, cpu processor) (accel, why string, err error) {
	if !slices.Contains(cpu.flags, "vmx") && !slices.Contains(cpu.flags, "svm") {
		why = "the processor offers no hardware virtualisation"
	} else if cpu.device != nil {
		why = fmt.Sprintf("%s cannot be used (%v; load the kvm module, and join the device's group)", kvmDevice, cpu.device)
	}
	asked = strings.ToLower(asked)
	switch {
	case asked == Emulation:
		return Emulation, "--accel asks for it", nil
	case asked != "" && asked != "auto" && asked != KVM:
		return "", "", fmt.Errorf("--accel: %.40q is none of auto, kvm and tcg", asked)
	case why == "":
		return KVM, "", nil
	case asked == KVM:
		return "", "", engine.Lack(errors.New("there is no KVM, because "+why), "leave --accel out to emulate")
	}
	return Emulation, why, nil
}

// Validate returns an error for a setting that no host could satisfy.
func (e Engine) Validate() error {
	_, _, err := chooseAccel(e.Accel, processor{flags: []string{"vmx"}})
	return err
}

// Acceleration implements engine.Engine.
func (e Engine) Acceleration() engine.Acceleration {
	accel, why, _ := chooseAccel(e.Accel, thisProcessor())
	if accel != Emulation {
		return engine.Acceleration{Name: accel}
	}
	return engine.Acceleration{Name: accel, Warning: "The microVM is emulated, because " + why +
		". That is many times slower than KVM, and a weaker boundary: QEMU does not count its emulator as one."}
}

// counterKHz is the rate of the processor's time-stamp counter. An emulated guest
// reads that very counter, and has no timer steady enough to measure it by.
func counterKHz() uint64 {
	// Of several readings, the one that was least interrupted.
	read := func() (at time.Time, count uint64) {
		for tries, best := 0, time.Hour; tries < 20; tries++ {
			before, c := time.Now(), counter()
			if took := time.Since(before); took < best {
				at, count, best = before, c, took
			}
		}
		return at, count
	}
	began, first := read()
	time.Sleep(50 * time.Millisecond)
	ended, last := read()
	return (last - first) * 1e6 / uint64(ended.Sub(began))
}
