package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/settings"
	"cordon/internal/report/render"
)

func newInitCommand(p Process) *cobra.Command {
	o := &checkOptions{Process: p}
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write what a check would do as a " + settings.FileName + " to edit",
		Long: `Write what a check of FOLDER's last commit would do as a ` + settings.FileName + `, which you can edit and commit.
FOLDER is the top of a clone, by default the current one. Nothing is run, and no file is replaced.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.writeSettings(cmd.Context(), cmp.Or(strings.Join(args, ""), "."))
		},
	}
	addMachineFlags(cmd.Flags(), &o.machine)
	return cmd
}

func (o *checkOptions) writeSettings(ctx context.Context, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return fmt.Errorf("%s is not the top of a clone, where %s belongs", dir, settings.FileName)
	}
	name := filepath.Join(dir, settings.FileName)
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s is there already; edit it, or remove it first", name)
	}
	o.Plan, o.Base = true, "HEAD"
	if err := o.complete(new(pflag.FlagSet), dir); err != nil {
		return err
	}
	checker, err := o.checker()
	if err != nil {
		return err
	}
	plan, err := checker.plan(ctx)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // It is to be committed.
	if err != nil {
		return err
	}
	if err := errors.Join(render.Settings(file, plan), file.Close()); err != nil {
		return err
	}
	fmt.Fprintf(o.Stdout, "Wrote %s. A check obeys it once it is on the base branch.\n", name)
	return nil
}
