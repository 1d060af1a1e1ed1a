package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report"
)

const (
	maxFile = 16 << 20
	// maxValues bounds memory: two bytes of JSON can stand for a dependency that takes hundreds.
	maxValues = 500_000
)

// A Run is a finished workflow run for a pull request, as GitHub's own event describes it.
type Run struct {
	// Pull has no number, which the event leaves out for a fork.
	Pull forge.Ref
	// Fork is the repository that has Branch. It may be Pull's own.
	Fork, Branch, Head string
	// URL is the run's page.
	URL string
}

// ReadRun reads a workflow_run event.
func ReadRun(path string) (Run, error) {
	type repository struct {
		FullName string `json:"full_name"`
	}
	var event struct {
		Repository repository
		Run        struct {
			Event  string
			Head   string     `json:"head_sha"`
			Branch string     `json:"head_branch"`
			Fork   repository `json:"head_repository"`
			URL    string     `json:"html_url"`
		} `json:"workflow_run"`
	}
	if err := readJSON(path, &event); err != nil {
		return Run{}, err
	}
	run := event.Run
	pull, ok := forge.Parse(event.Repository.FullName + "#1")
	if !ok || run.Event != "pull_request" || run.Head == "" || run.Branch == "" || run.Fork.FullName == "" {
		return Run{}, fmt.Errorf("%s is not the workflow_run event of a pull_request run; anywhere else, use cordon check --comment", path)
	}
	pull.Number = 0
	return Run{pull, run.Fork.FullName, run.Branch, run.Head, run.URL}, nil
}

// ReadReport reads the report that the run left. The run's author chose every byte of it.
func (run Run) ReadReport(path string) (*report.Report, error) {
	var r report.Report
	if err := readJSON(path, &r); err != nil {
		return nil, err
	}
	noStages := len(r.Stages) == 0 || slices.ContainsFunc(r.Jobs, func(j report.Job) bool { return len(j.Stages) == 0 })
	switch {
	case r.Schema > report.Schema:
		return nil, fmt.Errorf("%s is of schema %d; publish it with the release of cordon that made it", path, r.Schema)
	case r.Schema < 1 || noStages || !slices.Contains([]report.Verdict{report.Passed, report.Failed, report.Inconclusive}, r.Verdict):
		return nil, fmt.Errorf("%s is not a report; give the report.json that cordon check --out wrote", path)
	// A check that ended before its fetch names no commit, and that is worth publishing.
	case r.Source.Head != run.Head && (r.Source.Head != "" || r.Verdict != report.Inconclusive):
		return nil, fmt.Errorf("%s is the report of another commit than the run's, %.12s; give the check --head", path, run.Head)
	}
	report.MapStrings(&r, plain.Text)
	r.Source.Repo, r.Source.Head = run.Pull.Project, run.Head
	return &r, nil
}

// SendRun is Send for a report from ReadReport. It asks GitHub which pull request the run was for.
func (o Options) SendRun(ctx context.Context, run Run, r *report.Report) (done []string, _ error) {
	pull := run.Pull
	numbers, err := o.Forge.PullsFrom(ctx, pull, run.Fork, run.Branch, run.Head)
	if err != nil {
		return nil, fmt.Errorf("finding the pull request of %.12s in %s: %w", run.Head, pull.Project, err)
	}
	if len(numbers) > 0 {
		// One branch may be offered to several bases. The file only chooses among its author's own requests.
		pull.Number = numbers[max(0, slices.Index(numbers, r.Source.PR))]
	}
	r.Source.PR, o.fromFork = pull.Number, !strings.EqualFold(run.Fork, pull.Project)
	return o.Send(ctx, pull, r)
}

// readJSON follows no link, which in an artifact could name any file of the runner. Its errors quote nothing of the file.
func readJSON(path string, into any) error {
	if info, err := os.Lstat(path); err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return err
	}
	if len(text) > maxFile || bytes.Count(text, []byte(",")) > maxValues {
		return fmt.Errorf("%s is over the limit of %d MiB or %d values", path, maxFile>>20, maxValues)
	}
	err = json.Unmarshal(plain.Decode(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s is not JSON, from byte %d", path, syntax.Offset)
	} else if err != nil {
		return fmt.Errorf("%s has a value of the wrong type", path)
	}
	return nil
}
