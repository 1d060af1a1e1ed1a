package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/report"
	"cordon/internal/source"
)

// publishOptions says where a report goes besides the terminal and --out.
type publishOptions struct{}

func (*publishOptions) addFlags(*pflag.FlagSet) {}

// validate runs before the check, so that a mistake costs no waiting.
func (*publishOptions) validate(source.Request) error { return nil }

func (*publishOptions) send(context.Context, Process, source.Request, *report.Report) error {
	return nil
}

func publishCommands(Process) []*cobra.Command { return nil }
