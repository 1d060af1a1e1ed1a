package render

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/report"
)

// facts words a report for the files of --out, so that they all say the same.
// Its strings hold the pull request's text unescaped. A report may have been read
// from a stranger's file, so a value that is not known to be good reads as bad.
type facts struct{ *report.Report }

// tone says how a fact should look.
type tone string

const (
	toneGood    tone = "good"
	toneBad     tone = "bad"
	toneUnsure  tone = "unsure"
	toneNeutral tone = "neutral"
)

// remark is a few words, and how they should look.
type remark struct {
	Text string
	Tone tone
}

// answer is a line of the first screen.
type answer struct {
	Topic string
	remark
}

func spaced[T ~string](identifier T) string { return strings.ReplaceAll(string(identifier), "_", " ") }

func verdictRemark(v report.Verdict) remark {
	switch v {
	case report.Passed:
		return remark{"Passed", toneGood}
	case report.Failed:
		return remark{"Failed", toneBad}
	}
	return remark{"Inconclusive", toneUnsure}
}

// Subject names what was checked.
func (f facts) Subject() string {
	if f.Source.PR != 0 {
		return fmt.Sprintf("%s#%d", f.Source.Repo, f.Source.PR)
	}
	return f.Source.Repo
}

// Commits says which commits those were.
func (f facts) Commits() string {
	switch s := f.Source; {
	case s.Head == "":
		return "no commit was fetched"
	case s.Base == "":
		return fmt.Sprintf("commit %.12s with no base", s.Head)
	case s.Base == s.Head:
		return fmt.Sprintf("commit %.12s which is also the base", s.Head)
	case s.Merged:
		return fmt.Sprintf("commit %.12s merged with base %.12s", s.Head, s.Base)
	default:
		return fmt.Sprintf("commit %.12s against base %.12s", s.Head, s.Base)
	}
}

// Runs lists the jobs. A check with none has one with no name.
func (f facts) Runs() []report.Job {
	if len(f.Jobs) > 0 {
		return f.Jobs
	}
	return []report.Job{{Verdict: f.Verdict, Reason: f.Reason, Engine: f.Engine, Stages: f.Stages, Packages: f.Packages, Tests: f.Tests}}
}

// Answers is what a maintainer asks first.
func (f facts) Answers() []answer {
	isolation, decoys := f.isolation(), f.decoys()
	if line := f.allWell(); line != "" {
		isolation.Text, decoys.Text = strings.ToUpper(line[:1])+line[1:]+".", ""
	}
	return slices.DeleteFunc([]answer{
		{"Tests", f.tests()}, {"Comparison", f.comparison()}, {"Dependencies", f.dependencies()}, {"Network", f.network()},
		{"Isolation", isolation}, {"Decoys", decoys},
	}, func(a answer) bool { return a.Text == "" })
}

func (f facts) tests() remark {
	t := f.Tests
	if t == nil {
		return remark{"No counts that cordon can read.", toneUnsure}
	}
	text := counts(t) + ", as claimed by the code under test."
	switch {
	case t.Failed > 0 || len(t.Failures) > 0:
		return remark{text, toneBad}
	case t.Passed <= 0:
		return remark{text, toneUnsure}
	}
	return remark{text, toneGood}
}

func (f facts) network() remark {
	var hosts []string
	seen := map[string]bool{}
	for _, d := range f.Refused() {
		if !seen[d.Host] {
			seen[d.Host], hosts = true, append(hosts, d.Host)
		}
	}
	said := remark{"Nothing was refused.", toneGood}
	if len(hosts) > 0 {
		said = remark{fmt.Sprintf("Tried to reach %s, and was refused: %s", report.Count(len(hosts), "host", "hosts"), firstFew(hosts, 3)), toneUnsure}
	} else if len(f.proofs()) == 0 {
		said = remark{"Nothing ran in a sandbox.", toneNeutral}
	}
	if f.NetworkDropped > 0 {
		if len(hosts) == 0 {
			said.Text = "None of the listed attempts was refused"
		}
		return remark{fmt.Sprintf("%s (%d more attempts are not listed)", said.Text, f.NetworkDropped), toneUnsure}
	}
	return said
}

func (f facts) proofs() (states []report.ProofState) {
	for _, job := range f.Runs() {
		for _, s := range job.Stages {
			if s.Proof != nil {
				states = append(states, s.Proof.State)
			}
		}
	}
	return states
}

// CanarySearched reports whether the search came to the last place in the sandbox.
func (f facts) CanarySearched() bool { return slices.Contains(f.Canary.Searched, "env") }

func (f facts) isolation() remark {
	states := f.proofs()
	said := remark{"Proved before each stage.", toneGood}
	switch {
	case len(states) == 0:
		said = remark{"No proof was taken.", toneNeutral}
	case slices.ContainsFunc(states, func(s report.ProofState) bool { return s != report.Filtered }):
		said = remark{"NOT proved for every stage.", toneBad}
	}
	switch {
	case f.Canary.Found:
		return remark{said.Text + " The canary was FOUND in " + spaced(f.Canary.Where), toneBad}
	case f.CanarySearched():
		return remark{said.Text + " The canary was not found.", said.Tone}
	case said.Tone == toneGood:
		said.Tone = toneUnsure
	}
	return remark{said.Text + " The canary search was not completed.", said.Tone}
}

// stageRemark says how a stage ended.
func stageRemark(s report.Stage) remark {
	said := remark{spaced(s.Status), toneBad}
	switch {
	case s.Status == report.StageOK:
		said.Tone = toneGood
		if reused(s) {
			said.Text += " (reused)"
		}
	case s.Status == report.StageSkipped:
		said.Tone = toneNeutral
	case s.Limit != "":
		said.Text += fmt.Sprintf(" (%s limit)", s.Limit)
	case s.ExitCode != nil:
		said.Text += fmt.Sprintf(" (exit code %d)", *s.ExitCode)
	}
	return said
}

// reused reports whether an earlier check's install took the place of the stage's command.
func reused(s report.Stage) bool { return s.Cached != nil && *s.Cached }

// lastStage is the stage at which a job ended, or the zero Stage.
func lastStage(job report.Job) report.Stage {
	for _, s := range slices.Backward(job.Stages) {
		if s.Status != report.StageSkipped {
			return s
		}
	}
	return report.Stage{}
}

func attemptPort(d report.Decision) string {
	if d.Protocol == "dns" {
		return "name lookup"
	}
	return fmt.Sprintf("%s %d", d.Protocol, d.Port)
}

func attemptRemark(d report.Decision) remark {
	switch {
	case !d.Allowed:
		return remark{strings.TrimSuffix("refused: "+d.Reason, ": "), toneUnsure}
	case d.Unreachable:
		return remark{"allowed, but unreachable", toneNeutral}
	}
	return remark{"allowed", toneNeutral}
}

// Attempts lists the network's decisions, refusals first.
func (f facts) Attempts() []report.Decision {
	return append(f.Refused(), slices.DeleteFunc(slices.Clone(f.Network), func(d report.Decision) bool { return !d.Allowed })...)
}
