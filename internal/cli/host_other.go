//go:build !linux

package cli

import "github.com/spf13/cobra"

func newDoctorCommand(Process) *cobra.Command {
	return linuxOnly("doctor", "Check what cordon needs of this machine")
}

func newSetupCommand(Process) *cobra.Command {
	return linuxOnly("setup", "Install QEMU and a kernel for --engine microvm")
}

func newGCCommand(Process) *cobra.Command {
	return linuxOnly("gc", "Remove what dead checks left behind, and bound the caches")
}

func linuxOnly(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short + " (Linux only)", DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return errNeedsLinux },
	}
}

func localServiceLives(string) bool { return false }
