package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
)

func newRunCommand(p Process) *cobra.Command {
	o := newCreateOptions(p)
	var detach bool
	cmd := &cobra.Command{
		Use:   "run [flags] [IMAGE] [-- COMMAND...]",
		Short: "Start a sandbox and run a command in it",
		Long: `Start a sandbox and run a command in it.

IMAGE is base, which shows this machine's toolchains, a template, or an OCI reference.
COMMAND replaces the image's own and follows its entrypoint. A sandbox without
--name or --detach is removed afterwards.

Exit codes: the command's; 124 if it timed out; 125 if cordon itself failed.`,
		Example: "  cordon run --no-net base -- node -p '6 * 7'\n  cordon run -d --name web node:24 -- node server.js",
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
		if throwaway && o.request.OnTimeout == "pause" {
			return errors.New("--on-timeout pause needs --name or --detach, since the sandbox is otherwise removed")
		} else if throwaway && o.request.IdleTimeoutS == 0 {
			// This covers a client that is killed before its command has started.
			o.request.IdleTimeoutS = 60
		}
		began := time.Now()
		service, box, fresh, err := o.create(ctx, args[:len(args)-len(o.exec.Args)])
		if err != nil {
			return err
		}
		unpublish, err := o.publish(ctx, service, box, fresh, detach)
		if err != nil {
			return err
		}
		defer unpublish()
		if entrypoint != nil {
			box.Entrypoint, box.Command = entrypoint, nil
		} else if o.snapshot != "" && box.ProcessesPreserved && detach && len(o.exec.Args) == 0 {
			box.Entrypoint, box.Command = nil, nil // What the snapshot ran is running already.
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
			err := o.foreground(ctx, service, box.ID, throwaway)
			// The deadline is counted from the boot, so it cannot have come before this.
			overdue := fresh && o.request.TimeoutS > 0 && time.Since(began).Seconds() >= float64(o.request.TimeoutS)
			if overdue && (api.Is(err, api.Conflict) || api.Is(err, api.NotFound)) {
				return &exit{exitTimedOut, err}
			}
			return err
		}
		if len(o.exec.Args) > 0 {
			if err := o.background(ctx, service, box.ID); err != nil {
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

// untilAsleep ends once two looks in a row find every process asleep, but for itself and the agent.
const untilAsleep = `: wait for start-up; n=0; while [ $((n += 1)) -lt 3 ]; do for f in /proc/[0-9]*/stat; do ` +
	`read -r s <$f && case $s in "1 ("* | "$$ ("* | *") S "*) continue; esac; n=0; sleep 0.01; break; done; done 2>/dev/null`

// background returns once the command has done its setting up, as far as that
// shows. Recipes count on it: the next line uses what the command has just made.
func (o *commandOptions) background(ctx context.Context, service *client.Client, id string) error {
	command, err := service.Start(ctx, id, o.exec)
	if err != nil {
		return err
	}
	if _, err := service.Exec(ctx, id, api.Exec{Cmd: untilAsleep, TimeoutMS: 2000}); err != nil {
		return err
	}
	log, err := service.Commands(ctx, id)
	for _, c := range log.Items {
		if c.ID != command.ID || c.ExitCode == nil || *c.ExitCode == 0 {
			continue
		} else if *c.ExitCode == 126 || *c.ExitCode == 127 {
			return &exit{*c.ExitCode, fmt.Errorf("could not run %s: a program is missing or not executable", c.Cmd)}
		}
		o.warn("warning: the command has already ended, with exit code %d; `cordon logs` has its output", *c.ExitCode)
	}
	return err
}

// discard deletes a sandbox that nobody will ask for, even after a signal.
func (s *session) discard(ctx context.Context, service *client.Client, box api.Sandbox) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if _, err := service.Delete(ctx, box.ID); err != nil && !api.Is(err, api.NotFound) {
		s.warn("sandbox %s may be left; remove it with `cordon rm -f`: %v", nameOf(box), err)
	}
}
