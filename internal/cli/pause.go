package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/msb"
	"cordon/internal/plain"
)

// defineChange completes a command that makes one call about the sandbox that it names.
func (s *session) defineChange(cmd *cobra.Command, change func(context.Context, *client.Client, string) (api.Sandbox, error), tell func(api.Sandbox)) *cobra.Command {
	var json bool
	cmd.Args = takes(1, 1)
	cmd.Flags().BoolVar(&json, "json", false, "print the sandbox as the REST API describes it")
	cmd.Flags().BoolVarP(&s.quiet, "quiet", "q", false, "do not say what was done")
	return s.define(cmd, func(ctx context.Context, args []string) error {
		service, err := s.serviceOf(ctx, args[0])
		if err != nil {
			return failure(err)
		}
		box, err := change(ctx, service, args[0])
		if err != nil {
			return failure(err)
		} else if json {
			return failure(s.printJSON(box))
		}
		tell(box)
		return nil
	})
}

func newPauseCommand(p Process) *cobra.Command {
	s, req := &session{Process: p}, api.Pause{}
	cmd := &cobra.Command{Use: "pause [flags] NAME", Short: "Save a sandbox to the disk, and free its memory"}
	cmd.Flags().BoolVar(&req.FilesOnly, "files-only", false, "save no memory, so that it resumes with no processes")
	return s.defineChange(cmd, func(ctx context.Context, service *client.Client, name string) (api.Sandbox, error) {
		return service.Pause(ctx, name, req)
	}, func(box api.Sandbox) {
		s.say("paused %s, in %s", nameOf(box), diskSize(box.SavedBytes))
		if !req.FilesOnly {
			s.warnOfLoss(box)
		}
	})
}

func newResumeCommand(p Process) *cobra.Command {
	s, req := &session{Process: p}, api.Resume{}
	cmd := &cobra.Command{Use: "resume [flags] NAME", Short: "Run a paused sandbox again"}
	cmd.Flags().Var(parsed(&req.TimeoutS, msb.Seconds), "max-duration", "let it run for this `TIME` (default: as at its creation)")
	cmd.Flags().Var(repeated(func(name string) error {
		req.Secrets = plain.Merge(req.Secrets, map[string]string{name: os.Getenv(name)})
		if req.Secrets[name] == "" {
			return errors.New("give the name of a variable that is exported, and not empty")
		}
		return nil
	}), "secret", "give its secret `NAME` the value of your variable NAME")
	cmd.Flags().BoolVar(&req.FilesOnly, "files-only", false, "start from its files, with no processes")
	return s.defineChange(cmd, func(ctx context.Context, service *client.Client, name string) (api.Sandbox, error) {
		return service.Resume(ctx, name, req)
	}, func(box api.Sandbox) {
		s.say("resumed %s", nameOf(box))
		for _, name := range box.LostSecrets {
			s.warn("warning: the service has stopped since, and forgotten the secret %s; pause it again, and resume it with --secret %[1]s", name)
		}
		if !req.FilesOnly {
			s.warnOfLoss(box)
		}
	})
}

func newForkCommand(p Process) *cobra.Command {
	s, req := &session{Process: p}, api.Fork{}
	cmd := &cobra.Command{Use: "fork [flags] NAME", Short: "Start a copy of a sandbox, and print its name"}
	cmd.Flags().VarP(filled(&req.Name), "name", "n", "call the copy `NAME`")
	cmd.Flags().Var(parsed(&req.TimeoutS, msb.Seconds), "max-duration", "let the copy run for this `TIME` (default: its parent's)")
	return s.defineChange(cmd, func(ctx context.Context, service *client.Client, name string) (api.Sandbox, error) {
		return service.Fork(ctx, name, req)
	}, func(box api.Sandbox) {
		s.warnOfLoss(box)
		fmt.Fprintln(s.Stdout, nameOf(box))
	})
}

func (s *session) warnOfLoss(box api.Sandbox) {
	if !box.ProcessesPreserved {
		s.warn("warning: %s keeps its files but not its processes: no memory was saved that fits this engine, these toolchains, and its limits and volumes", nameOf(box))
	}
}

func diskSize(bytes int64) string {
	if bytes == 0 {
		return "-"
	}
	return units.BytesSize(float64(bytes))
}
