package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/sandbox/engine/microvm"
)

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
