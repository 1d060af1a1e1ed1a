package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/wire"
)

const canaryPrefix = "cordon-canary-"

// Canary is a worthless value that travels with the fetch's credential. Wherever
// it turns up, the credential could have too.
type Canary struct {
	Value string
	born  time.Time
}

// NewCanary makes one for a check.
func NewCanary() Canary { return Canary{Value: canaryPrefix + rand.Text(), born: time.Now()} }

func (c Canary) needle() wire.Needle { return wire.NewNeedle(c.Value, len(canaryPrefix)) }

// Redact takes the canary out of every string in the value that pointer points to, and reports whether it was there.
func (c Canary) Redact(pointer any) (found bool) {
	report.MapStrings(pointer, func(s string) string {
		found = found || strings.Contains(s, c.Value)
		return strings.ReplaceAll(s, c.Value, "[canary]")
	})
	return found
}

// SearchResult looks in the text of a finished run, which may be kept or compared though no report shows it.
func (c Canary) SearchResult(r *Result) {
	if c.Redact(&r.Record) {
		_ = r.searched("report", "the report")
	} else if r.Names != nil && c.Redact(&r.Names.Cases) {
		_ = r.searched("report", "the name of a test")
	}
}

var errCanary = errors.New("the canary was found")

// searched records a search that ran to its end. where is empty unless it found
// the canary, which stops the run.
func (r *Record) searched(place, where string) error {
	r.Canary = r.Canary.With(report.Canary{Found: where != "", Where: where, Searched: []string{place}})
	if where != "" {
		return errCanary
	}
	return nil
}

func (x *run) searchText(place, text, where string) error {
	if !strings.Contains(text, x.Canary.Value) {
		where = ""
	}
	return x.result.searched(place, where)
}

// searchGitConfig covers the host's repository. The guest's is among its files.
func (x *run) searchGitConfig() error {
	config, err := x.Repo.GitConfig()
	if err != nil {
		return fmt.Errorf("searching the git config for the canary: %w", err)
	}
	return x.searchText("git_config", string(config), "the fetched repository's git config")
}

// searchFiles runs before any of the pull request's code has, so nothing in the
// guest can have hidden a file or tampered with the search.
func (x *run) searchFiles(ctx context.Context) error {
	defer stopwatch(&x.result.Durations.Canary)()
	where, err := x.sandbox.Search(ctx, x.Canary.needle())
	if err != nil {
		return fmt.Errorf("searching the sandbox's files for the canary: %w", err)
	}
	if where != "" {
		where = "the sandbox's file " + where
	}
	return x.result.searched("files", where)
}

// searchRoot starts on the read-only root, which is searched once for each of its
// versions. On a cold disk that can take far longer than a check, so it runs
// beside the stages, and end gives it up if it has not finished. The report then
// does not list it, and the next check starts again.
func (x *run) searchRoot(ctx context.Context) (end func()) {
	ctx, giveUp := context.WithCancel(ctx)
	var where string
	done := make(chan error, 1)
	go func() {
		done <- x.Store.Once("searched-"+x.Image.Version(), func() (err error) {
			where, err = x.Image.Search(ctx, x.Canary.needle(), x.Canary.born)
			if where != "" {
				return errCanary // Leaves no mark, so that the next check looks again.
			}
			return err
		})
	}()
	return func() {
		giveUp()
		switch err := <-done; {
		case where != "":
			_ = x.result.searched("root", "the sandbox's file "+where)
		case err == nil:
			_ = x.result.searched("root", "")
		}
	}
}

// searchEnv asks the guest for the environment that a command is about to get.
func (x *run) searchEnv(ctx context.Context, next sandbox.Command) error {
	defer stopwatch(&x.result.Durations.Canary)()
	var env strings.Builder
	// The stage's own limit may be too short to start a shell on a busy machine.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the shell did not answer"))
	defer cancel()
	// A builtin, so that nothing on the pull request's PATH can answer.
	exit, err := x.runUntimed(ctx, next, newOutput(&env, 8<<20), "export -p")
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("the shell exited with code %d", exit.Code)
	}
	if err != nil {
		return fmt.Errorf("searching the environment for the canary: %w", err)
	}
	return x.searchText("env", env.String(), "a command's environment")
}
