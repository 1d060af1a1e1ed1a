//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cordon/internal/ecosystem/testout"
	"cordon/internal/report"
)

// counts reads a test command's output as cordon does.
func counts(out string) (*report.Tests, error) {
	reader := testout.New(testout.Layout{})
	_, _ = io.WriteString(reader, out)
	tests, _ := reader.End(true)
	if tests == nil || tests.Passed == 0 {
		return nil, fmt.Errorf("no test passed: %s", tail(out))
	}
	return tests, nil
}

// baseline clones, installs and tests with no sandbox. caches is where npm and Go
// keep theirs, or empty for new ones.
func (p *project) baseline(caches string) trial {
	return p.bench.inFolder(func(dir string) (s sample, err error) {
		clone, kept := filepath.Join(dir, "clone"), cmp.Or(caches, dir)
		env := []string{"TMPDIR=" + dir, "npm_config_cache=" + kept + "/npm", "GOMODCACHE=" + kept + "/mod", "GOCACHE=" + kept + "/build"}
		s = timed(0)
		var out string
		for _, args := range append([][]string{{"git", "clone", "-qb", "pr-1", p.repo(), clone}}, p.commands...) {
			text, took, err := output(p.command(dir, env, args...))
			if err != nil {
				return s, err
			}
			s.values[args[0]+" "+args[1]] = milliseconds(took)
			s.values[elapsed] += milliseconds(took)
			out, dir = text, clone
		}
		if p.passed == nil {
			s.tests, err = counts(out)
			return s, err
		}
		s.tests = &report.Tests{}
		for _, found := range p.passed.FindAllStringSubmatch(out, -1) {
			n, _ := strconv.Atoi(found[1] + found[2])
			s.tests.Passed += n
		}
		return s, nil
	})
}

func (p *project) warmBaseline() *side {
	return &side{name: "no sandbox", prepare: func() (trial, error) {
		err := p.warm()
		return p.baseline(p.caches()), err
	}}
}

func (p *project) firstBaseline() *side {
	return &side{name: "no sandbox", prepare: func() (trial, error) { return p.baseline(""), p.prepare() }}
}

// checking is one way to run cordon check.
type checking struct {
	project *project
	pr      int
	// kept uses the project's CORDON_HOME, and not a new one.
	kept bool
	// cached is what the install stage must say, unless it is nil.
	cached *bool
	// peak also follows the memory of cordon's own process.
	peak bool
	// flags are added to the command line.
	flags []string
	// shows, if not nil, says what the report lacks for the row.
	shows func(*report.Report) error
}

func (c checking) trial() trial {
	b := c.project.bench
	return b.inFolder(func(dir string) (sample, error) {
		home := filepath.Join(dir, "cordon")
		if c.kept {
			home = c.project.home()
		}
		cmd := c.project.command(dir, []string{"CORDON_HOME=" + home, "npm_config_cache=" + dir + "/npm"},
			b.cordon, "check", c.project.repo(), "--pr", strconv.Itoa(c.pr), "--no-audit", "--json")
		cmd.Args = append(cmd.Args, c.flags...)
		var peak float64
		var following sync.WaitGroup
		out, took, err := watched(cmd, func(pid int) {
			if c.peak {
				following.Go(func() { peak = peakSize(pid) })
			}
		})
		following.Wait()
		// The durations are read by name, so that a new one shows up unasked.
		var r struct {
			report.Report
			Durations map[string]float64 `json:"durations_ms"`
		}
		if unreadable := json.Unmarshal([]byte(out), &r); unreadable != nil {
			return sample{}, errors.Join(err, unreadable)
		}
		if err := errors.Join(verify(&r.Report, c.cached), err); err != nil {
			return sample{}, err
		}
		if c.shows != nil {
			if err := c.shows(&r.Report); err != nil {
				return sample{}, err
			}
		}
		s := timed(took)
		s.tests = r.Tests
		for _, stage := range r.Stages {
			s.values["stage."+stage.Name] = float64(stage.DurationMS)
		}
		for name, ms := range r.Durations {
			s.values["durations."+name] = ms
		}
		if c.peak {
			s.values[peakMemory] = peak
			if peak == 0 {
				return s, errors.New("could not read its peak memory")
			}
		}
		return s, nil
	})
}

// verify refuses a check that did less than the whole job, or not the row's job.
func verify(r *report.Report, cached *bool) error {
	switch {
	case r.Verdict != report.Passed:
		return fmt.Errorf("the check is %s: %s", r.Verdict, r.Reason)
	case r.Tests == nil || r.Tests.Passed == 0:
		return errors.New("no test passed")
	case r.Canary.Found || !slices.Contains(r.Canary.Searched, "files"):
		return fmt.Errorf("the canary was found, or searched for only in: %s", strings.Join(r.Canary.Searched, ", "))
	case !r.SandboxDeleted:
		return errors.New("the sandbox was not deleted")
	}
	reused := false
	for _, stage := range r.Stages {
		hit := stage.Cached != nil && *stage.Cached
		reused = reused || hit
		ran := stage.Name == report.Test || stage.Name != report.Fetch && stage.Status != report.StageSkipped && !hit
		if stage.Proof == nil && ran || stage.Proof != nil && stage.Proof.State != report.Filtered {
			return fmt.Errorf("the %s stage was not proved filtered", stage.Name)
		}
	}
	if cached != nil && reused != *cached {
		return fmt.Errorf("cached is %t, and this row needs %t", reused, *cached)
	}
	return nil
}

// checkOnce makes one check of the project's first pull request, which keeps the base's lockfile.
func (p *project) checkOnce() error {
	err := p.prepare()
	if err == nil && !p.seen {
		_, err = checking{project: p, pr: 1, kept: true}.trial()()
		p.seen = err == nil
	}
	return err
}

func repeatedCheck(name string, c checking) *side {
	c.pr, c.kept = 1, true
	return &side{name: name, prepare: func() (trial, error) { return c.trial(), c.project.checkOnce() }}
}

func (p *project) warmCheck(cached *bool) *side {
	return repeatedCheck("cordon", checking{project: p, cached: cached})
}

func (b *bench) committing(count int) *side {
	return repeatedCheck(fmt.Sprintf("%d files", count), checking{project: b.manyFiles(count)})
}

func (b *bench) printing(mib int) *side {
	return repeatedCheck(fmt.Sprintf("%d MiB", mib), checking{project: b.muchOutput(mib), peak: true})
}

func (p *project) firstCheck(name string) *side {
	return &side{name: name, prepare: func() (trial, error) {
		return checking{project: p, pr: 1, cached: new(false), flags: []string{"--no-compare"}}.trial(), p.prepare()
	}}
}

func (p *project) changedCheck() *side {
	pr := 1
	return &side{name: "cordon", prepare: func() (trial, error) {
		return func() (sample, error) {
			pr++
			if err := p.bump(pr); err != nil {
				return sample{}, err
			}
			return checking{project: p, pr: pr, kept: true, cached: new(false)}.trial()()
		}, p.checkOnce()
	}}
}
