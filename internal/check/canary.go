package check

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/wire"
)

const canaryPrefix = "cordon-canary-"

// canary is a worthless value that travels with the fetch's credential. Wherever
// it turns up, the credential could have too.
type canary struct {
	value string
	born  time.Time
}

func newCanary() canary { return canary{value: canaryPrefix + rand.Text(), born: time.Now()} }

func (c canary) needle() wire.Needle { return wire.NewNeedle(c.value, len(canaryPrefix)) }

// searched records a search that ran to its end. where is empty unless it found
// the canary, which stops the check.
func (r *run) searched(place, where string) error {
	c := &r.report.Canary
	if !slices.Contains(c.Searched, place) {
		c.Searched = append(c.Searched, place)
	}
	if where == "" {
		return nil
	}
	if !c.Found {
		c.Found, c.Where = true, where
	}
	return fmt.Errorf("the canary that travels with the fetch's credential was found in %s; treat that credential as exposed", c.Where)
}

func (r *run) searchText(place, text, where string) error {
	if !strings.Contains(text, r.canary.value) {
		where = ""
	}
	return r.searched(place, where)
}

// searchGitConfig covers the host's repository. The guest's is among its files.
func (r *run) searchGitConfig() error {
	config, err := r.repo.GitConfig()
	if err != nil {
		return fmt.Errorf("searching the git config for the canary: %w", err)
	}
	return r.searchText("git_config", string(config), "the fetched repository's git config")
}

// searchFiles runs before any of the pull request's code has, so nothing in the
// guest can have hidden a file or tampered with the search.
func (x *execution) searchFiles(ctx context.Context) error {
	defer stopwatch(&x.report.Durations.Canary)()
	where, err := x.sandbox.Search(ctx, x.canary.needle())
	if err != nil {
		return fmt.Errorf("searching the sandbox's files for the canary: %w", err)
	}
	if where != "" {
		where = "the sandbox's file " + where
	}
	return x.searched("files", where)
}

// searchRoot starts on the read-only root, which is searched once for each of its
// versions. On a cold disk that can take far longer than a check, so it runs
// beside the stages, and end gives it up if it has not finished. The report then
// does not list it, and the next check starts again.
func (x *execution) searchRoot(ctx context.Context) (end func() error) {
	ctx, giveUp := context.WithCancel(ctx)
	var where string
	done := make(chan error, 1)
	go func() {
		done <- x.Store.Once("searched-"+x.image.Version(), func() (err error) {
			if where, err = x.image.Search(ctx, x.canary.needle(), x.canary.born); where != "" {
				return errors.New("found") // Leaves no mark, so that the next check looks again.
			}
			return err
		})
	}()
	return func() error {
		giveUp()
		switch err := <-done; {
		case where != "":
			return x.searched("root", "the sandbox's file "+where)
		case err == nil:
			return x.searched("root", "")
		}
		return nil
	}
}

// searchEnv asks the guest for the environment that a command is about to get.
func (x *execution) searchEnv(ctx context.Context, next sandbox.Command) error {
	defer stopwatch(&x.report.Durations.Canary)()
	var env strings.Builder
	// The stage's own limit may be too short to start a shell on a busy machine.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the shell did not answer"))
	defer cancel()
	// A builtin, so that nothing on the pull request's PATH can answer.
	exit, err := x.runUntimed(ctx, next, newOutput(&env, 8<<20, false), "export -p")
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("the shell exited with code %d", exit.Code)
	}
	if err != nil {
		return fmt.Errorf("searching the environment for the canary: %w", err)
	}
	return x.searchText("env", env.String(), "a command's environment")
}

// searchReport also takes the canary out of the report.
func (r *run) searchReport() {
	where := ""
	report.MapStrings(r.report, func(s string) string {
		if strings.Contains(s, r.canary.value) {
			where = "the report"
		}
		return strings.ReplaceAll(s, r.canary.value, "[canary]")
	})
	if err := r.searched("report", where); err != nil {
		r.conclude(err)
	}
}
