package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/sandbox/engine/microvm"
)

// open returns the engine that was named, or else every one. lost is the
// command's exit code if cordon cannot find its own programs.
func (o engineOptions) open(home string, lost int) (engine.Set, error) {
	programs, err := programsDir()
	if err != nil {
		return nil, &exit{lost, err}
	}
	vm := microvm.Engine{Programs: programs, QEMU: o.qemu, Kernel: o.kernel, Accel: o.accel, ColdBoot: o.coldBoot}
	vm.Home, _ = store.Locate(home) // No machine starts without the store, whose opening says what is wrong.
	all := engine.Set{gvisor.Engine{Programs: programs, Runsc: o.runsc}, vm}
	if err := vm.Validate(); err != nil || o.name == "" {
		return all, err
	}
	chosen, err := all.Named(o.name)
	return engine.Set{chosen}, err
}

func newSetupCommand(p Process) *cobra.Command {
	return &cobra.Command{
		Use:   "setup microvm",
		Short: "Install QEMU and a kernel for --engine microvm",
		Long: `Install QEMU and a kernel for --engine microvm, from Debian's or Ubuntu's packages.

It uses sudo unless it is run as root. The kernel is only unpacked, so this
machine never boots it. Run it again to get the distribution's newest.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] != "microvm" {
				return errors.New("write `cordon setup microvm`; gvisor needs no set-up")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			setup := microvm.Setup(cmd.Context())
			setup.Stdin, setup.Stdout, setup.Stderr = p.Stdin, p.Stdout, p.Stderr
			if err := setup.Run(); err != nil {
				return &exit{exitFailed, fmt.Errorf("the microVM is not set up: %w", err)}
			}
			return nil
		},
	}
}
