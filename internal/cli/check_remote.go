package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// remoteCheck runs on a service, and shows what a local check would.
type remoteCheck struct {
	*checkOptions
	client *client.Client
}

// fromService makes every failure inconclusive, unless the call was at fault.
func fromService(err error) error {
	if err == nil || api.Is(err, api.Invalid) || api.Is(err, api.TooLarge) || api.Is(err, api.Unauthorized) || api.Is(err, api.Forbidden) {
		return err
	}
	return &exit{exitInconclusive, err}
}

func (c remoteCheck) plan(ctx context.Context) (*report.Plan, error) {
	done, err := c.ask(ctx, &progress{screen: io.Discard})
	if err == nil && done.Plan == nil {
		err = fromService(fmt.Errorf("the service gave no plan for check %s", done.ID))
	}
	return done.Plan, err
}

func (c remoteCheck) run(ctx context.Context, progress *progress) (*report.Report, error) {
	done, err := c.ask(ctx, progress)
	if err != nil {
		return nil, err
	} else if done.Report == nil {
		return nil, fromService(fmt.Errorf("the service gave no report for check %s", done.ID))
	}
	if progress.out == "" {
		return done.Report, context.Cause(ctx) // The artifacts stay on the service.
	}
	for _, name := range done.Report.Artifacts {
		if err := c.download(ctx, done.ID, name, progress.out); err != nil {
			progress.logErr = errors.Join(progress.logErr, fmt.Errorf("artifact %s: %w", name, err))
			break
		}
	}
	return done.Report, context.Cause(ctx)
}

// ask returns a check that is done, and has no error.
func (c remoteCheck) ask(ctx context.Context, progress *progress) (done api.Check, err error) {
	defer progress.stop()
	req := c.Request
	// The service sends a request's token to whichever server the target names.
	address := req.Target
	if ref, named := forge.Parse(address); named {
		address = c.machine.Source.Forge.CloneURL(ref)
	}
	req.GitToken = c.machine.Source.TokenFor(address)
	if !req.Trusts(req.Target) {
		req.Trust = nil // A variable that is about other repositories needs no main key.
	}
	if err := uploadIfLocal(ctx, c.client, &req, c.machine.Source, progress); err != nil {
		return done, err
	}
	// An interrupt leaves time to learn the check's ID, and to cancel it.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(15*time.Second, giveUp) })()
	queued, err := c.client.CreateCheck(patient, req)
	if err != nil {
		return done, fromService(err)
	}
	done, err = c.follow(ctx, queued.ID, progress)
	progress.stop()
	switch {
	case ctx.Err() != nil:
		if _, err := c.client.CancelCheck(patient, queued.ID); err != nil {
			progress.Warned(plain.Line(fmt.Sprintf("Could not cancel check %s: %v.", queued.ID, err), 2000))
		}
		return done, context.Cause(ctx)
	case err != nil:
		return done, &exit{exitInconclusive, fmt.Errorf("lost sight of check %s, which may still run: %w", queued.ID, err)}
	case done.Error != nil:
		return done, fromService(done.Error)
	}
	return done, nil
}

// follow replays a check's events to progress.
func (c remoteCheck) follow(ctx context.Context, id string, progress *progress) (api.Check, error) {
	var notice sync.Once
	begin := func() { notice.Do(func() {}) }
	defer begin()
	defer time.AfterFunc(3*time.Second, func() {
		notice.Do(func() { fmt.Fprintf(progress.screen, "%-9s behind other checks, as %s\n", "queued", id) })
	}).Stop()
	var output io.Writer
	return c.client.FollowCheck(ctx, id, progress.verbose || progress.out != "", func(event api.CheckEvent) error {
		switch {
		case event.Started != "":
			begin()
			if !staysWithin(path.Join(jobFolder(event.Job), event.Started)) {
				return fmt.Errorf("it has a stage %q in job %q", event.Started, event.Job)
			}
			output = progress.Started(event.Job, event.Started)
		case event.Output != "" && output != nil:
			_, _ = io.WriteString(output, plain.Text(event.Output)) // progress keeps its own errors.
		case event.Finished != nil:
			progress.Finished(event.Job, *event.Finished)
		case event.Warning != "":
			progress.Warned(event.Warning)
		case event.Shell != nil:
			c.openShell(ctx, event.Shell.SandboxID, progress)
		}
		return nil
	})
}

// openShell deletes the sandbox whatever happens, since the check waits for it.
func (c remoteCheck) openShell(ctx context.Context, id string, progress *progress) {
	progress.announceShell()
	screen := Process{Stdin: c.Stdin, Stdout: c.Stderr, Stderr: c.Stderr}
	if _, err := screen.attach(ctx, c.client, id, api.StreamExec{Exec: api.Exec{Cmd: shellLine}, DeleteSandbox: true}, true); err != nil && ctx.Err() == nil {
		progress.Warned(plain.Line(fmt.Sprintf("The shell has ended: %v.", err), 2000))
		_, _ = c.client.Delete(ctx, id) // It may be gone, and its time runs out in any case.
	}
}

// staysWithin holds a name to this machine's rules, which on Windows are not the service's.
func staysWithin(name string) bool { return filepath.IsLocal(name) && !strings.Contains(name, `\`) }

func (c remoteCheck) download(ctx context.Context, id, name string, out outFolder) error {
	if !staysWithin(name) || name != path.Clean(name) {
		return errors.New("its name cannot be used on this machine")
	}
	content, err := c.client.CheckArtifact(ctx, id, name)
	if err != nil {
		return err
	}
	defer content.Close()
	return out.copy(name, content)
}
