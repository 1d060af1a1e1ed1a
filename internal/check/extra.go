package check

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cordon/internal/check/compare"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// resultVersion rises with the rules for reading and keeping a base's result.
const resultVersion = 1

// extra is a run that a comparison adds. It has the head's settings and isolation, and a
// report that nobody sees: only a breach, or a sandbox that is left, gets out of it.
type extra struct {
	*run
	title string
	plan  *plan
	// The rest may be read once done is closed. Either result or err is set.
	done   chan struct{}
	result *compare.Result
	err    error
}

func (r *run) newExtra(title string) *extra {
	e := &extra{run: new(*r), title: title, done: make(chan struct{})}
	e.report, e.trial, e.missing, e.beside = newReport(r.Engine), newTrial("names"), nil, true
	e.Observer, e.Keep, e.Shell = unobserved{}, nil, nil
	return e
}

// end may be called once.
func (e *extra) end(result *compare.Result, err error) {
	e.result, e.err = result, err
	e.trial.markInstalled()
	close(e.done)
}

// prepare plans a commit that nothing else uses as the head was planned.
func (e *extra) prepare(ctx context.Context, commit *source.Commit, head *plan) error {
	e.commit, e.plan = commit, &plan{settings: head.settings, image: head.image, served: make(chan []mirror.Download, 1)}
	e.plan.settings.Artifacts = nil
	fetching, cancel := withFetchTimeout(ctx, time.Duration(head.settings.Timeout))
	defer cancel()
	missing, err := e.repo.Complete(fetching, commit, e.extras)
	if err != nil {
		return err
	} else if len(missing) > 0 {
		return fmt.Errorf("%s is missing: %s", missing[0].Path, missing[0].Reason)
	} else if dir := head.settings.Workdir; dir != "." && !commit.Has(dir) {
		return fmt.Errorf("it has no folder %q", dir)
	}
	if e.plan.recipe, err = e.plan.detect(ctx, commit, e.repo.Base); err != nil {
		return err
	}
	return e.plan.makeSteps()
}

// assess turns the outcome of a run into a result, if its tests can be compared.
func (e *extra) assess(outcome error) (*compare.Result, error) {
	names := e.trial.names
	if err := e.breach(); err != nil {
		return nil, err
	} else if names == nil || isBlame(outcome) && e.report.Tests == nil && len(names.Cases) == 0 ||
		outcome != nil && !isBlame(outcome) && !errors.Is(outcome, errNoTests) {
		return nil, cmp.Or(outcome, errNoTests)
	}
	return e.run.result(e.plan, outcome), nil
}

// breach returns an error if the run found the canary or an open proof.
func (e *extra) breach() error {
	e.searchReport()
	if e.namesCanary() {
		_ = e.searched("report", "the name of a test")
	}
	if e.report.Canary.Found {
		return breach{fmt.Errorf("while running %s: %w", e.title, e.searched("report", e.report.Canary.Where))}
	} else if stage := openStage(e.report); stage != nil {
		return breach{fmt.Errorf("the %s stage of %s was not started, because its proof is open: %s", stage.Name, e.title, stage.Proof.Detail)}
	}
	return nil
}

func (r *run) namesCanary() bool {
	return r.trial.names != nil && slices.ContainsFunc(r.trial.names.Cases, func(c testout.Case) bool {
		return strings.Contains(c.File, r.canary.value) || strings.Contains(c.Name, r.canary.value)
	})
}

func openStage(r *report.Report) *report.Stage {
	for i, stage := range r.Stages {
		if stage.Proof != nil && stage.Proof.State == report.Open {
			return &r.Stages[i]
		}
	}
	return nil
}

// resultFile is where the result of the run's commit is kept, or is empty if nowhere. Its name
// covers all that the run is given, so whoever chooses a base can fill only that base's entry.
func (e *extra) resultFile(ctx context.Context) string {
	if e.NoCache {
		return ""
	}
	p := e.plan
	build, err := e.Engine.Build()
	origin := ""
	if m := p.recipe.Mirror; err == nil && m != nil && m.Origin != nil {
		origin, err = m.Origin()
	}
	chosen := p.settings
	chosen.Jobs, chosen.FailOn, chosen.Compare = nil, nil, nil
	facts := []any{
		resultVersion, testout.Hook, e.Engine.Name(), e.Engine.Acceleration().Name, build, e.NoDecoys,
		p.image.Version(), p.image.Env, p.image.User, origin, chosen, chosen.Limits(), p.recipe.Files,
	}
	for _, step := range p.steps {
		facts = append(facts, step.lines, step.env, step.Egress)
	}
	sum := sha256.New()
	if errors.Join(err, json.NewEncoder(sum).Encode(facts), e.commit.Fingerprint(ctx, sum)) != nil {
		return ""
	}
	return e.Store.BaseResult(fmt.Sprintf("%x", sum.Sum(nil)))
}
