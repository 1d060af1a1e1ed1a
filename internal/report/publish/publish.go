// Package publish puts a report on a forge: one comment, a commit status, a job summary.
//
// It trusts its caller to name the pull request, and the configured forges. It does
// not trust other people's comments, or anything in a report that was read from a file.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/report/render"
)

// DefaultName is the Name of a check that has no other.
const DefaultName = "cordon"

// GitHub's limits, in characters and in bytes.
const (
	maxDescription = 140
	maxSummary     = 1 << 20
)

// A name goes into an HTML comment.
var validName = regexp.MustCompile(`^\w[\w ./()-]{0,79}$`)

// Options says what to publish, and with which token.
type Options struct {
	Forge           forge.Settings
	Comment, Status bool
	// Name is the status's context, and tells this check's comment from another's on the same pull request.
	Name string
	// Link, if set, is the address behind the status.
	Link string

	// fromFork says that the report was made in a fork's own workflow run.
	fromFork bool
}

func (o Options) name() string { return cmp.Or(o.Name, DefaultName) }

// Validate finds, without asking the forge, what would keep a report from reaching pull.
func (o Options) Validate(pull forge.Ref) error {
	switch {
	case !o.Forge.Hosts(pull):
		return fmt.Errorf("%s is not on a forge that GITHUB_SERVER_URL, CORDON_GITLAB_URL or CORDON_GITEA_URL names, the only places that cordon publishes to", pull)
	case strings.TrimSpace(o.Forge.Token(pull.Kind)) == "":
		return errors.New("a comment or a status needs a token; set " + pull.Kind.TokenVariable())
	}
	return o.ValidateLabels()
}

// ValidateLabels checks Name and Link.
func (o Options) ValidateLabels() error {
	switch {
	case !validName.MatchString(o.name()) || strings.Contains(o.Name, "--"):
		return fmt.Errorf("cannot publish as %q; use up to 80 letters, digits, spaces and . / ( ) -", o.Name)
	case o.Link != "" && forge.Origin(o.Link) == "":
		return errors.New("the status's link is not an HTTP address")
	}
	return nil
}

// Send publishes the report of a check of pull, and returns what it did, in sentences.
// A failure of the status does not stop the comment, nor the other way round.
// A pull with no number is taken as one that is closed or has moved on.
func (o Options) Send(ctx context.Context, pull forge.Ref, r *report.Report) (done []string, failed error) {
	if err := o.Validate(pull); err != nil {
		return nil, err
	}
	if r.Source.Head == "" {
		return nil, errors.New("nothing was published, because no commit was checked")
	}
	thread := o.Forge.Thread(pull, false)
	if o.Status {
		status := o.StatusOf(r)
		if err := thread.SetStatus(ctx, r.Source.Head, status); err != nil {
			failed = fmt.Errorf("setting the status of %.12s in %s: %w", r.Source.Head, pull.Project, err)
		} else {
			done = append(done, fmt.Sprintf("Set the status of %.12s to %s.", r.Source.Head, status.State))
		}
	}
	if o.Comment {
		if did, err := o.comment(ctx, thread, pull, r); err != nil {
			failed = errors.Join(failed, fmt.Errorf("commenting on %s: %w", pull, err))
		} else {
			done = append(done, did)
		}
	}
	return done, failed
}

// StatusOf holds none of the pull request's text.
func (o Options) StatusOf(r *report.Report) forge.Status {
	state, text := cmp.Or(map[report.Verdict]string{report.Passed: "success", report.Failed: "failure"}[r.Verdict], "error"), render.Title(r)
	if o.fromFork {
		text += ", says the fork's own run"
	}
	if r.Source.Merged {
		text += ", merged with the base"
	}
	if headline := render.Headline(r); headline != "" {
		text += "; " + headline
	}
	if n := len(r.SuspectDependencies()); n > 0 && r.Advice == "" {
		text += fmt.Sprintf("; dependencies that need a look: %d", n)
	}
	if t := r.Tests; t != nil {
		text += fmt.Sprintf("; tests: %d passed, %d failed", t.Passed, t.Failed)
	}
	return o.Saying(state, text)
}

// Saying makes a status with no report behind it.
func (o Options) Saying(state, text string) forge.Status {
	return forge.Status{State: state, Context: o.name(), Description: plain.Line(text, maxDescription), TargetURL: o.Link}
}

const forkNotice = "> This report was made in the fork's own workflow run. A pull request that changes the workflow can forge it.\n\n"

// ErrLate means that the report's commit is no longer the request's head.
var ErrLate = errors.New("the pull request has moved on")

func (o Options) comment(ctx context.Context, thread forge.Thread, pull forge.Ref, r *report.Report) (string, error) {
	added, err := false, ErrLate
	if pull.Number != 0 {
		added, err = o.KeepComment(ctx, thread, r)
	}
	switch {
	case errors.Is(err, ErrLate):
		return fmt.Sprintf("Wrote no comment: %.12s is no longer the head of the pull request.", r.Source.Head), nil
	case added:
		return fmt.Sprintf("Commented on %s.", pull), err
	}
	return fmt.Sprintf("Updated the comment on %s.", pull), err
}

// KeepComment makes the one comment show r, or returns ErrLate. It writes nothing that is there already, so it may be repeated.
func (o Options) KeepComment(ctx context.Context, thread forge.Thread, r *report.Report) (added bool, _ error) {
	body := "<!-- cordon-report v1: " + o.name() + " -->"
	own, err := thread.OwnComments(ctx, body)
	if err != nil {
		return false, err
	}
	body += "\n"
	if o.fromFork {
		body += forkNotice
	}
	body += render.Markdown(r, forge.MaxComment-len(body))
	// Asked last: no forge has a conditional write, so the gap can only be kept short.
	if now, err := thread.Pull(ctx); err != nil || now.Head != r.Source.Head {
		return false, cmp.Or(err, ErrLate)
	}
	if len(own) == 0 {
		return true, thread.AddComment(ctx, body)
	}
	if strings.TrimSpace(own[0].Body) != strings.TrimSpace(body) {
		if err := thread.EditComment(ctx, own[0].ID, body); err != nil {
			return false, err
		}
	}
	// Two first checks that end together each add one, and the second would go stale.
	for _, twin := range own[1:] {
		err = errors.Join(err, thread.DeleteComment(ctx, twin.ID))
	}
	return false, err
}

// Summary adds the report to the job summary at path, in the room that is left there.
func Summary(path string, r *report.Report) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	room := maxSummary - int(info.Size()) - 1
	if room < 1 {
		return fmt.Errorf("%s is full", path)
	}
	_, err = f.WriteString("\n" + render.Markdown(r, room))
	return errors.Join(err, f.Close())
}
