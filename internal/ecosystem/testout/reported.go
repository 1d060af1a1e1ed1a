package testout

import "slices"

// maxRuns bounds the runs of one command. Each of Go's packages is one.
const maxRuns = 100_000

// reported gathers what runners say in a structured form, which no test can print.
type reported struct {
	runs []*run
	// left is how much memory the tests may still take.
	left int
	// clock orders the beginnings and ends of the runs.
	clock int
}

// A run is one start of a runner.
type run struct {
	runner string
	tests  []test
	cut    []string
	files  int
	// unnamed counts the tests that there was no room for.
	unnamed counts
	// began and ended are times of the clock. ended is 0 until the runner reports its end.
	began, ended int
}

type test struct {
	Case
	// named is false for a test that only counts.
	named   bool
	counts  counts
	failure *failure
}

// begin returns nil if there is no room for another run.
func (r *reported) begin(runner string) *run {
	if len(r.runs) == maxRuns {
		r.left = -1
		return nil
	}
	r.clock++
	r.runs = append(r.runs, &run{runner: runner, began: r.clock})
	return r.runs[len(r.runs)-1]
}

func (r *reported) end(run *run, files int) {
	r.clock++
	run.ended, run.files = r.clock, files
}

func (r *reported) add(to *run, t test) {
	r.left -= len(t.Name) + len(t.File) + 2*caseOverhead
	if t.failure != nil {
		r.left -= maxMessage
	}
	if r.left < 0 {
		to.unnamed = to.unnamed.plus(t.counts)
		return
	}
	to.tests = append(to.tests, t)
}

func (r *reported) cut(run *run, file string) {
	r.left -= len(file) + caseOverhead
	if r.left >= 0 {
		run.cut = append(run.cut, file)
	}
}

// retried finds the tests that a script ran again after their run had failed, as `jest || jest --onlyFailures` does.
func (r *reported) retried() map[*test]bool {
	type identity struct{ runner, file, name string }
	// latest has, for each test, the last time at which a whole run with it began.
	latest := map[identity]int{}
	for _, run := range r.runs {
		for _, t := range run.tests {
			if run.ended > 0 && t.named && t.Status != Skipped {
				latest[identity{run.runner, t.File, t.Name}] = run.began
				latest[identity{run.runner, t.File, t.File}] = run.began // For a file that had not loaded.
			}
		}
	}
	again := map[*test]bool{}
	for _, run := range r.runs {
		if run.ended == 0 || !slices.ContainsFunc(run.tests, func(t test) bool { return t.failure != nil }) {
			continue
		}
		for i, t := range run.tests {
			if latest[identity{run.runner, t.File, t.Name}] > run.ended {
				again[&run.tests[i]] = true
			}
		}
	}
	return again
}

// sum adds the runs up, without some of their tests.
func (r *reported) sum(without map[*test]bool) *tally {
	total := &tally{names: new(naming)}
	names := total.names
	for _, run := range r.runs {
		total.add(run.runner, run.unnamed.plus(counts{files: run.files}))
		for i, t := range run.tests {
			if without[&run.tests[i]] {
				continue
			}
			total.counts = total.plus(t.counts)
			if t.named {
				names.Cases = append(names.Cases, t.Case)
			}
			if t.failure != nil {
				total.failures.add(*t.failure)
			}
		}
		names.Cut = append(names.Cut, run.cut...)
		if run.ended > 0 {
			names.Runs++
		} else {
			names.Unfinished = run.runner
			names.gap(run.runner + " began and never reported its end")
		}
	}
	names.Structured, names.left = true, r.left
	return total
}
