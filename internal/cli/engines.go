package cli

import "github.com/spf13/pflag"

// engineOptions are the flags of every command that starts sandboxes on this machine.
type engineOptions struct {
	name, runsc string
}

func (o *engineOptions) addFlags(f *pflag.FlagSet) {
	f.StringVar(&o.name, "engine", "", "the `ENGINE` that runs a sandbox: gvisor, the default, or microvm")
	f.StringVar(&o.runsc, "runsc", "", "use the gVisor release at `PATH` instead of the one built with cordon")
}
