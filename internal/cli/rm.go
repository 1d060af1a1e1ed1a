package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api/client"
	"cordon/internal/server"
)

func newRemoveCommand(p Process) *cobra.Command {
	var (
		s      = &session{Process: p}
		labels []string
		force  bool
	)
	cmd := &cobra.Command{Use: "rm [flags] NAME...", Aliases: []string{"remove"}, Short: "Remove sandboxes, running or paused", Args: takes(0, -1)}
	f := cmd.Flags()
	f.BoolVarP(&force, "force", "f", false, "remove a busy one too, and ignore a missing one")
	f.Var(labelFilter(&labels), "label", "also remove those with every such `KEY[=VALUE]`")
	f.BoolVarP(&s.quiet, "quiet", "q", false, "do not name what was removed")
	return s.define(cmd, func(ctx context.Context, names []string) error {
		if len(labels) > 0 {
			labelled, err := s.list(ctx, labels)
			if err != nil {
				return failure(err)
			}
			for _, box := range labelled {
				if !slices.Contains(names, box.ID) && !slices.Contains(names, box.Name) {
					names = append(names, nameOf(box))
				}
			}
		} else if len(names) == 0 {
			return errors.New("name a sandbox to remove, or give --label")
		}
		return s.each(names, force, func(name string) error { return s.sayUnless(s.remove(ctx, name, force), "removed %s", name) })
	})
}

func (s *session) remove(ctx context.Context, name string, force bool) error {
	service, err := s.serviceOf(ctx, name)
	if err != nil {
		return err
	}
	defer service.Close()
	if !force {
		if running, err := runningCommands(ctx, service, name); err != nil {
			return err
		} else if len(running) > 0 {
			return fmt.Errorf("a command is running in %s; --force ends it", name)
		}
	}
	_, err = service.Delete(ctx, name)
	return err
}

func newShutdownCommand(p Process) *cobra.Command {
	s := &session{Process: p}
	cmd := &cobra.Command{
		Use: "shutdown [flags]", Short: "End every running sandbox, and stop the service", Args: takes(0, 0),
		Long: `End every running sandbox, and stop the service.

A running sandbox is removed, or paused if it has --on-timeout pause. Paused
sandboxes, snapshots and volumes stay.`,
	}
	return s.define(cmd, func(ctx context.Context, _ []string) error {
		service, err := s.existing()
		if errors.Is(err, server.ErrNoService) {
			return nil
		} else if err != nil {
			return failure(err)
		}
		if err := service.Shutdown(ctx, false); err != nil {
			return failure(err)
		}
		ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("the service was asked to stop, but has not"))
		defer cancel()
		// It answers until its last sandbox has gone, and closes its files after that.
		for ctx.Err() == nil {
			health, err := service.Health(ctx)
			// One that is not stopping has taken its place.
			if health.Status == "ok" || (err != nil && (s.url != "" || !server.Running(s.home))) {
				break
			}
			time.Sleep(pollInterval)
		}
		return failure(context.Cause(ctx))
	})
}

// newRemoveSaved makes the rm of snapshots or of volumes.
func newRemoveSaved[T any](p Process, kind, short string, all func(*client.Client) client.Collection[T]) *cobra.Command {
	s, force := &session{Process: p}, false
	cmd := &cobra.Command{Use: "rm [flags] NAME...", Aliases: []string{"remove"}, Short: short, Args: takes(1, -1)}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "pass over one that is missing")
	cmd.Flags().BoolVarP(&s.quiet, "quiet", "q", false, "do not name what was removed")
	return s.define(cmd, func(ctx context.Context, names []string) error {
		return s.eachSaved(ctx, kind, names, force, func(service *client.Client, name string) error {
			_, err := all(service).Delete(ctx, name)
			return s.sayUnless(err, "removed %s", name)
		})
	})
}
