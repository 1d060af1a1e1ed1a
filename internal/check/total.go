package check

import (
	"cmp"

	"cordon/internal/check/compare"
	"cordon/internal/check/job"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// total is the head's runs, added up.
type total struct {
	job.Record
	packages    int
	scripted    []string
	sandboxLeft bool
}

func sumRuns(tasks []*task) (all total) {
	for _, t := range tasks {
		if t.plan != nil {
			all.packages += t.plan.Recipe.Install.Packages
			all.scripted = plain.Union(all.scripted, t.plan.Recipe.Build.Scripted)
			all.Warnings = plain.Union(all.Warnings, sentences(t.plan.Warnings()))
		}
		one := t.runs.Head.Result
		all.Tests = addTests(all.Tests, t.Name, one.Tests)
		all.Network, all.NetworkDropped = append(all.Network, one.Network...), all.NetworkDropped+one.NetworkDropped
		all.DecoyWatch = job.WorseWatch(all.DecoyWatch, one.DecoyWatch)
		for _, sign := range one.Decoys {
			sign.InBase = t.runs.Inherited(sign)
			all.Decoys = append(all.Decoys, sign)
		}
		all.Warnings, all.Artifacts = plain.Union(all.Warnings, one.Warnings), append(all.Artifacts, one.Artifacts...)
		all.Durations.Create += one.Durations.Create
		all.Durations.Reuse += one.Durations.Reuse
		all.Durations.Copy += one.Durations.Copy
		all.Durations.Canary += one.Durations.Canary
		all.Canary, all.sandboxLeft = all.Canary.With(one.Canary), all.sandboxLeft || one.SandboxLeft
		// Of the other runs, only a breach or a sandbox that is left gets into the report.
		for _, other := range t.runs.Others {
			all.Canary = all.Canary.With(report.Canary{Found: other.Canary.Found, Where: other.Canary.Where})
			all.sandboxLeft = all.sandboxLeft || other.SandboxLeft
		}
	}
	return all
}

func addTests(sum *report.Tests, name string, one *report.Tests) *report.Tests {
	if one == nil || name == "" {
		return cmp.Or(one, sum)
	}
	t := cmp.Or(sum, &report.Tests{Failures: []report.Failure{}, Structured: true})
	t.Structured = t.Structured && one.Structured
	t.Files, t.Passed, t.Failed, t.Skipped = t.Files+one.Files, t.Passed+one.Passed, t.Failed+one.Failed, t.Skipped+one.Skipped
	for _, f := range one.Failures {
		f.Name = name + ": " + f.Name
		t.Failures = append(t.Failures, f)
	}
	t.Runners = plain.Union(t.Runners, one.Runners)
	return t
}

// sumComparisons returns nil if the base was not to be run. A check that ended early says that it has none.
func (c *checker) sumComparisons(tasks []*task) (sum *report.Compare) {
	if !c.compares() {
		return nil
	}
	for _, t := range tasks {
		if t.Name == "" {
			sum = t.compared
		} else {
			sum = compare.Join(sum, t.Name, cmp.Or(t.compared, report.NewCompare(report.Unavailable, "the job could not be planned")))
		}
	}
	sum = cmp.Or(sum, report.NewCompare(report.Unavailable, "the check ended before the commits were run"))
	for _, part := range sum.Parts() {
		part.Reason = report.Sentence("%s", part.Reason)
	}
	compare.Finish(sum)
	return sum
}
