package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/client"
)

func newRunCommand(p Process) *cobra.Command {
	o := newCreateOptions(p)
	var detach bool
	cmd := &cobra.Command{
		Use:   "run [flags] [IMAGE] [-- COMMAND...]",
		Short: "Start a sandbox and run a command in it",
		Long: `Start a sandbox and run a command in it.

IMAGE is base, which shows this machine's toolchains, or an OCI reference.
COMMAND replaces the image's own and follows its entrypoint. A sandbox without
--name or --detach is removed afterwards.

Exit codes: the command's; 124 if it timed out; 125 if cordon itself failed.`,
		Example: "  cordon run --no-net base -- node -p 6*7\n  cordon run -d --name web node:24 -- node server.js",
		Args:    o.beforeDash(0),
	}
	f := cmd.Flags()
	f.BoolVarP(&detach, "detach", "d", false, "leave the command running, and print the sandbox's name")
	o.addCommandFlags(cmd)
	var entrypoint []string
	f.Var(parsed(&entrypoint, func(program string) ([]string, error) {
		return slices.DeleteFunc([]string{program}, func(s string) bool { return s == "" }), nil
	}), "entrypoint", "run this `PROGRAM` in place of the image's entrypoint and command")
	refuse(f, refusal{"detach-keys", "a command ends when its terminal leaves; start it with --detach, and use `cordon exec` beside it"})
	o.addFlags(f)
	return o.define(cmd, func(ctx context.Context, args []string) (err error) {
		if err := o.checkTerminal(); err != nil {
			return err
		} else if detach && o.tty {
			return errors.New("--tty cannot go with --detach")
		}
		throwaway := o.request.Name == "" && !detach
		if throwaway && o.request.IdleTimeoutS == 0 {
			// This covers a client that is killed before its command has started.
			o.request.IdleTimeoutS = 60
		}
		service, box, fresh, err := o.create(ctx, args[:len(args)-len(o.exec.Args)])
		if err != nil {
			return err
		}
		if entrypoint != nil {
			box.Entrypoint, box.Command = entrypoint, nil
		}
		if len(o.exec.Args) > 0 {
			box.Command = o.exec.Args
		}
		o.exec.Args = slices.Concat(box.Entrypoint, box.Command)
		if throwaway {
			// The service does this too, but not before a dropped connection has returned.
			defer o.discard(ctx, service, box)
		}
		if !detach {
			return o.foreground(ctx, service, box.ID, throwaway)
		}
		if len(o.exec.Args) > 0 {
			if _, err := service.Start(ctx, box.ID, o.exec); err != nil {
				if fresh {
					o.discard(ctx, service, box)
				}
				return err
			}
		}
		_, err = fmt.Fprintln(o.Stdout, nameOf(box))
		return err
	})
}

// discard deletes a sandbox that nobody will ask for, even after a signal.
func (s *session) discard(ctx context.Context, service *client.Client, box api.Sandbox) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if _, err := service.Delete(ctx, box.ID); err != nil && !api.Is(err, api.NotFound) {
		s.warn("sandbox %s may be left; remove it with `cordon rm -f`: %v", nameOf(box), err)
	}
}
