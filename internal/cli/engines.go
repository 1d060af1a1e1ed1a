package cli

import "github.com/spf13/pflag"

// engineOptions are the flags of every command that starts sandboxes on this machine.
type engineOptions struct {
	name, runsc         string
	qemu, kernel, accel string
	coldBoot            bool
}

func (o *engineOptions) addFlags(f *pflag.FlagSet) {
	f.StringVar(&o.name, "engine", "", "run sandboxes on this `ENGINE` and no other: gvisor or microvm (default: gvisor, unless a request names one)")
	f.StringVar(&o.runsc, "runsc", "", "use the gVisor release at `PATH` instead of the one built with cordon")
	f.StringVar(&o.qemu, "qemu", "", "run microVMs with the QEMU at `PATH`")
	f.StringVar(&o.kernel, "kernel", "", "boot microVMs from the Linux image at `PATH`")
	f.StringVar(&o.accel, "accel", "", "run microVMs by this `MEANS`: kvm, tcg (emulation) or auto, the default")
	f.BoolVar(&o.coldBoot, "cold-boot", false, "boot each microVM, instead of copying one that has booted")
}
