package render

import (
	"cmp"
	"fmt"
	"regexp"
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

// Changes lists the dependencies that the pull request adds, changes or removes.
func (f facts) Changes() []report.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Dependencies), func(d report.Dependency) bool { return d.Change == report.Unchanged })
}

// Inherited lists the dependencies that the base has too, with an advisory.
func (f facts) Inherited() []report.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Dependencies), func(d report.Dependency) bool {
		return d.Change != report.Unchanged || len(d.Advisories) == 0
	})
}

// AuditGap says why a lack of advisories may mean nothing, or is empty.
func (f facts) AuditGap() string {
	var gap string
	switch f.Audit.State {
	case report.AuditComplete:
		return ""
	case report.AuditPartial:
		gap = "The audit is incomplete, with " + report.Count(f.Audit.Unchecked, "package", "packages") + " not checked"
	case report.AuditSkipped, "":
		gap = "Advisories were not checked"
	default:
		gap = "The audit failed, so advisories were not checked"
	}
	if f.Audit.Reason != "" {
		return gap + ": " + f.Audit.Reason
	}
	return gap + "."
}

func (f facts) dependencies() remark {
	changes, advised, unchecked := map[report.Change]int{}, 0, 0
	for _, d := range f.Dependencies {
		changes[d.Change]++
		if d.Introduced() && len(d.Advisories) > 0 {
			advised++
		} else if d.Introduced() && d.Lookup != report.LookupOK {
			unchecked++
		}
	}
	gap, introduced := f.AuditGap(), changes[report.Added]+changes[report.Changed]
	var parts []string
	say := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	switch {
	case introduced+changes[report.Removed] > 0:
		say("%d added, %d changed, %d removed.", changes[report.Added], changes[report.Changed], changes[report.Removed])
	case len(f.Dependencies) == 0 && gap != "": // The lockfiles may not even have been read.
	case f.Source.Base == "":
		say("There is no base to compare with.")
	default:
		say("None added, changed or removed.")
	}
	if advised > 0 {
		say("Brings in %s with an advisory.", report.Count(advised, "package", "packages"))
	}
	if unchecked > 0 && gap == "" {
		say("Brings in %s that could not be checked.", report.Count(unchecked, "package", "packages"))
	}
	if introduced > 0 && advised+unchecked == 0 && gap == "" {
		say("No known advisory on what it brings in.")
	}
	inherited := len(f.Inherited())
	if inherited > 0 {
		say("%s an advisory.", report.Count(inherited, "unchanged package has", "unchanged packages have"))
	}
	said := remark{strings.TrimSpace(strings.Join(parts, " ") + " " + gap), toneGood}
	switch {
	case len(f.SuspectDependencies()) > 0:
		said.Tone = toneBad
	case gap != "" || unchecked > 0:
		said.Tone = toneUnsure
	case inherited > 0:
		said.Tone = toneNeutral
	}
	return said
}

// dependencyFacts words one dependency.
type dependencyFacts struct{ report.Dependency }

// ID names it as package managers do.
func (d dependencyFacts) ID() string { return d.Name + "@" + d.Version }

// How says how it changed.
func (d dependencyFacts) How() string {
	how := string(d.Change)
	if len(d.Previous) > 0 {
		how += " from " + strings.Join(d.Previous, ", ")
	}
	if d.Direct {
		how += " (direct)"
	}
	if d.Source != "" {
		how += " with source " + d.Source
	}
	return how
}

// State says what is known of it. It is good only after a look-up that succeeded.
func (d dependencyFacts) State() (all []remark) {
	for _, a := range d.Advisories {
		all = append(all, remark{advisoryRank(a) + " " + a.ID, toneBad})
	}
	for _, flag := range d.Flags {
		all = append(all, remark{spaced(flag), toneBad})
	}
	if d.Deprecated {
		all = append(all, remark{"deprecated", toneUnsure})
	}
	switch {
	case d.Change == report.Removed:
	case d.Lookup != report.LookupOK:
		all = append(all, remark{"not checked: " + cmp.Or(d.LookupReason, spaced(d.Lookup), "skipped"), toneUnsure})
	case len(d.Advisories) == 0:
		all = append(all, remark{"no known advisory", toneNeutral})
	}
	return all
}

func (d dependencyFacts) stateText() string {
	var texts []string
	for _, said := range d.State() {
		texts = append(texts, said.Text)
	}
	return strings.Join(texts, ", ")
}

// advisoryName matches the identifiers that are safe to put in an address.
var advisoryName = regexp.MustCompile(`^(?:GHSA(?:-[0-9a-z]{4}){3}|(?:CVE|GO|MAL)-\d{4}-\d{1,9})$`)

// advisoryPage is the address of an advisory, or empty.
func advisoryPage(id string) string {
	if !advisoryName.MatchString(id) {
		return ""
	}
	return "https://osv.dev/vulnerability/" + id
}

func advisoryRank(a report.Advisory) string {
	if a.Malware {
		return "malware"
	}
	return cmp.Or(a.Severity, "unrated")
}

func flagMeaning(flag report.Flag) string {
	return cmp.Or(map[report.Flag]string{
		report.NewInstallScript: "It runs a script at install that the base does not run.",
		report.YoungRelease:     "It was published in the last few days.",
		report.LostProvenance:   "It has no provenance, though the version before it has.",
		report.NewPublisher:     "Its publisher published no earlier version.",
		report.LookalikeName:    "Its name is nearly that of another package.",
		report.Downgraded:       "It is older than the base's.",
		report.SourceChanged:    "The same version now comes from another source.",
		report.DigestChanged:    "The same version now has another digest, so its content may differ.",
	}[flag], spaced(flag))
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
