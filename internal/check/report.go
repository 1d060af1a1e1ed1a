package check

import (
	"cmp"
	"path"
	"slices"

	"cordon/internal/check/job"
	"cordon/internal/check/source"
	"cordon/internal/check/verdict"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// report has the check judged, and builds its report. early is why no job was run, if none was.
func (c *checker) report(early error) *report.Report {
	ran := slices.DeleteFunc(slices.Clone(c.tasks), func(t *task) bool { return t.runs.Head.Result == nil })
	decision := c.judge(early, ran)
	all, compared := sumRuns(ran), c.sumComparisons(ran)
	if c.NoDecoys {
		all.DecoyWatch.State = report.WatchOff
	}

	var jobs []report.Job
	for i, t := range ran {
		jobs = append(jobs, c.jobReport(t, decision.Jobs[i]))
	}
	deciding := report.Job{Engine: c.engineReport(), Stages: append([]report.Stage{c.fetchStage()}, job.NotRun(nil).Stages...)}
	if len(jobs) > 0 {
		deciding = jobs[decision.Deciding]
	}
	if deciding.Name == "" {
		jobs = nil
	}
	r := &report.Report{
		Schema: report.Schema, Verdict: decision.Verdict, Advice: decision.Advice,
		Reason: report.Sentence("%s", decision.Reason), Next: decision.Next, Findings: orEmpty(decision.Findings),
		Source: c.sourceReport(), Settings: c.settingsReport(), Engine: deciding.Engine, Stages: slices.Clone(deciding.Stages), Jobs: jobs,
		Durations: all.Durations, Packages: all.packages, InstallScripts: orEmpty(all.scripted), Tests: all.Tests,
		Network: orEmpty(all.Network), NetworkDropped: all.NetworkDropped, Decoys: orEmpty(all.Decoys), DecoyWatch: all.DecoyWatch,
		Compare: compared, Dependencies: orEmpty(c.audited.dependencies), Audit: c.audited.sum,
		Warnings:  orEmpty(plain.Union(plain.Union(c.ownWarnings(), all.Warnings), sentences(c.audited.caveats))),
		Artifacts: orEmpty(all.Artifacts), Canary: all.Canary, SandboxDeleted: !all.sandboxLeft,
	}
	if len(c.tasks) > 0 && c.tasks[0].plan != nil && c.tasks[0].plan.Recipe.Ecosystem != nil {
		e, dir := c.tasks[0].plan.Recipe.Ecosystem, c.tasks[0].Settings.Workdir
		r.Manifest = cmp.Or(e.Marker(c.commit, dir), path.Join(dir, e.Manifest))
	}
	r.Durations.Audit = c.audited.took.Milliseconds()
	if r.Audit.State == "" {
		r.Audit = report.Audit{State: report.AuditSkipped, Reason: "the check ended before the lockfiles were read", Sources: []string{}, Licenses: []string{}}
	}
	c.sanitize(r)
	return r
}

// findingsEvidence is the part that needs no run.
func (c *checker) findingsEvidence() verdict.Evidence {
	evidence := verdict.Evidence{
		Missing: c.missing, FailOn: c.FailOn,
		Audit: verdict.Audit{Dependencies: c.audited.dependencies, Gaps: c.audited.gaps, Unread: c.audited.unread, Off: c.NoAudit},
	}
	if c.scanned != nil {
		evidence.Scan, evidence.Accept = c.scanned(), c.sharedSettings().Accept
	}
	return evidence
}

func (c *checker) judge(early error, ran []*task) verdict.Decision {
	evidence := c.findingsEvidence()
	evidence.Err = early
	for _, t := range ran {
		d := c.diff()
		evidence.Jobs = append(evidence.Jobs, t.runs)
		evidence.Alone, evidence.NoBase, evidence.BehindBy = c.alone(), c.repo.Base == nil, d.behind
		evidence.Behind = d.earlier != nil && d.earlier != c.repo.Base
	}
	return verdict.Judge(evidence)
}

// sanitize makes all the report's text plain, and then searches it for the canary.
func (c *checker) sanitize(r *report.Report) {
	report.MapStrings(r, plain.Text)
	search := report.Canary{Searched: []string{"report"}}
	if c.canary.Redact(r) {
		search.Found, search.Where = true, "the report"
	}
	r.Canary = r.Canary.With(search)
	if search.Found {
		leak := verdict.Leak(r.Canary)
		r.Verdict, r.Advice, r.Reason, r.Next = leak.Verdict, report.Unknown, report.Sentence("%s", leak.Reason), ""
	}
}

func (c *checker) sourceReport() report.Source {
	if c.repo == nil {
		return report.Source{Repo: source.Display(c.Target), PR: c.PR}
	}
	s := report.Source{Repo: c.repo.Name, PR: c.repo.PR, Head: c.repo.Head.ID, Merged: c.Merge}
	if c.repo.Base != nil {
		s.Base = c.repo.Base.ID
	}
	return s
}

func (c *checker) settingsReport() report.Settings {
	withheld := c.allWithheld().All()
	for _, t := range c.tasks {
		if ran := t.runs.Head.Result; ran != nil && len(ran.Withheld) > 0 && !t.Credentials {
			withheld = plain.Union(withheld, []string{"the registry's credential"})
		}
	}
	return report.Settings{From: cmp.Or(c.file.Origin, report.FromNowhere), Withheld: withheld}
}

// ownWarnings are those of the check as a whole.
func (c *checker) ownWarnings() []string {
	if clause := c.allWithheld().String(); clause != "" {
		return append(slices.Clone(c.warnings), report.Sentence("%s.", clause))
	}
	return c.warnings
}

func (o Options) engineReport() report.Engine {
	return report.Engine{Name: o.Engine.Name(), Acceleration: o.Engine.Acceleration().Name}
}

func (f *fetched) fetchStage() report.Stage {
	return report.Stage{Name: report.Fetch, Status: cmp.Or(f.stage.Status, report.StageSkipped), DurationMS: f.stage.DurationMS}
}

func (c *checker) jobReport(t *task, outcome verdict.Outcome) report.Job {
	result := t.runs.Head.Result
	j := report.Job{
		Name: t.Name, Verdict: outcome.Verdict, Reason: report.Sentence("%s", outcome.Reason),
		Engine: c.engineReport(), Stages: append([]report.Stage{t.fetch}, result.Stages...), Tests: result.Tests,
	}
	j.Stages[0].DurationMS += result.FetchMS
	j.Engine.Image, j.Engine.Limits = t.Settings.Image, result.Limits
	if t.Image != nil {
		j.Engine.ImageDigest = t.Image.Digest()
	}
	if t.plan != nil {
		j.Packages, j.Engine.Toolchains = t.plan.Recipe.Install.Packages, t.plan.Versions()
	}
	return j
}

// describe is the report of a check that is only planned.
func (c *checker) describe() (*report.Plan, error) {
	described := &report.Plan{Schema: report.Schema, Source: c.sourceReport(), Settings: c.settingsReport()}
	warnings := c.ownWarnings()
	for _, t := range c.tasks {
		if t.err != nil {
			return nil, inJob(t.Name, t.err)
		}
		more := t.plan.Warnings()
		if err := t.plan.Obstacle(); err != nil {
			more = append(more, err.Error()+".")
		}
		warnings = plain.Union(warnings, sentences(more))
		if t.Name != "" {
			described.Jobs = append(described.Jobs, t.plan.Describe())
		}
	}
	described.JobPlan, described.Warnings = c.tasks[0].plan.Describe(), orEmpty(append(warnings, sentences(c.missing)...))
	report.MapStrings(described, plain.Text)
	return described, nil
}

func sentences(texts []string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, report.Sentence("%s", text))
	}
	return lines
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
