package render

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cordon/internal/plain"
	"cordon/internal/report"
)

var adviceRemarks = map[report.Advice]remark{
	report.Dangerous: {"Dangerous", toneBad}, report.Broken: {"Broken", toneBad}, report.Review: {"Review", toneUnsure},
	report.Unknown: {"Unknown", toneUnsure}, report.Clear: {"Clear", toneGood},
}

// Advice is the word that every output starts with. A report with no advice has its verdict there.
func (f facts) Advice() remark {
	said, advised := adviceRemarks[f.Advised()]
	if advised {
		return said
	}
	said = verdictRemark(f.Verdict)
	if said.Tone == toneGood && (len(f.SuspectDependencies()) > 0 || slices.ContainsFunc(f.Leads(), lead.Alarming)) {
		said.Tone = toneUnsure
	}
	return said
}

// Title is the advice in a word.
func Title(r *report.Report) string { return facts{r}.Advice().Text }

// Meaning says what the advice asks for.
func (f facts) Meaning() string { return f.Advised().Meaning() }

// Why is the reason, as a sentence.
func (f facts) Why() string {
	if f.Reason == "" || strings.HasPrefix(f.Reason, "cordon") {
		return f.Reason
	}
	first, size := utf8.DecodeRuneInString(f.Reason)
	return string(unicode.ToUpper(first)) + f.Reason[size:]
}

// kindTitles has cordon's own words for each kind of finding.
var kindTitles = map[report.Kind]string{
	report.KindMalware: "Malware", report.KindAdvisory: "Advisories", report.KindTamperedLockfile: "A changed digest or source",
	report.KindInstallScript: "A new install script", report.KindDecoy: "Something went looking for credentials",
	report.KindNewNetwork: "A new network destination", report.KindRemovedTests: "Tests that no longer run",
	report.KindChangedTestSetup: "A change to how tests are run", report.KindBrokenByChange: "Tests edited to pass",
	report.KindFlaky: "Flaky tests", report.KindUntestedChange: "No test changed", report.KindBehindBase: "Behind the base",
	report.KindUnchecked: "Not checked",
	report.KindAutoRun:   "Something runs by itself", report.KindHiddenCode: "Hidden code",
	report.KindDisguisedFile: "A file is not what it seems", report.KindWorkflow: "A risky workflow",
	report.KindYoungRelease: "A very new release", report.KindLostProvenance: "A release with no provenance",
	report.KindNewPublisher: "A new publisher", report.KindLookalikeName: "A name like another package's",
}

func kindTitle(kind report.Kind) string { return cmp.Or(kindTitles[kind], "Another finding") }

func levelRemark(level report.Level) remark {
	switch level {
	case report.LevelInfo:
		return remark{"info", toneNeutral}
	case report.LevelReview:
		return remark{"review", toneUnsure}
	}
	return remark{"danger", toneBad}
}

// findingLeads has a lead for each kind of finding at each level.
func (f facts) findingLeads() (leads []lead) {
	for _, found := range f.Findings {
		level, title := levelRemark(found.Level), kindTitle(found.Kind)
		if n := len(leads); n == 0 || leads[n-1].Title != title || leads[n-1].Tone != level.Tone {
			leads = append(leads, lead{Key: string(found.Kind), Label: level.Text, Title: title, Tone: level.Tone})
		}
		item := phrase{{Text: cmp.Or(plain.Line(found.Message, 1000), "?"), Mixed: true}}
		if found.File != "" {
			item = item.say(" See ").quote(report.Place(found.File, found.Line)).say(".")
		}
		if found.Accepted {
			item = item.say(" The settings accept this.")
		}
		last := &leads[len(leads)-1]
		last.Items, last.Total = append(last.Items, item), last.Total+1
	}
	return leads
}

// Differences lists what else the comparison found, which no finding and no failure says.
func (f facts) Differences() []lead {
	return slices.DeleteFunc(f.compareLeads(), func(l lead) bool {
		return f.Advised() == "" || slices.Contains([]string{"new_destinations", "newly_failing", "flaky", "removed", "newly_skipped", "changed_test_setup"}, l.Key)
	})
}

// allWell sums the isolation up in one line, or is empty if any part of it needs more words.
func (f facts) allWell() string {
	decoys := f.decoys()
	if f.isolation().Tone != toneGood || decoys.Tone != toneGood && decoys.Tone != toneNeutral {
		return ""
	}
	text := "isolation proved before each stage, canary not found"
	switch {
	case f.DecoyWatch.State == report.WatchOff:
		return text + ", decoys turned off"
	case len(f.Decoys) > 0:
		return text + ", no decoy touched that the base does not touch too"
	}
	return text + ", no decoy touched"
}

// Toolchains names those of all the jobs, with their versions.
func (f facts) Toolchains() string {
	var all []string
	for _, job := range f.Runs() {
		all = plain.Union(all, job.Engine.Toolchains)
	}

	return strings.Join(all, ", ")
}
