package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// A lead is the findings of one kind, or one list of the comparison.
type lead struct {
	// Key names it in JSON and SARIF, and Label in a terminal.
	Key, Label string
	// Title holds none of the pull request's text.
	Title string
	Tone  tone
	Items []phrase
	// Total counts the items that the report had no room for too.
	Total int
}

// phrase keeps the pull request's text apart from cordon's, so that it cannot pass for that.
type phrase []piece

type piece struct {
	Text   string
	Quoted bool
	// Mixed text is a sentence that may hold both.
	Mixed bool
}

func (p phrase) say(text string) phrase { return append(p, piece{Text: text}) }

// quote never adds nothing: an empty item would make a heading of the Markdown line above it.
func (p phrase) quote(text string) phrase {
	return append(p, piece{Text: cmp.Or(plain.Line(text, 200), "?"), Quoted: true})
}

func (p phrase) join(quote, mixed func(string) string) string {
	var out strings.Builder
	for _, part := range p {
		switch {
		case part.Quoted:
			out.WriteString(quote(part.Text))
		case part.Mixed:
			out.WriteString(mixed(part.Text))
		default:
			out.WriteString(part.Text)
		}
	}
	return out.String()
}

func (p phrase) String() string {
	return p.join(func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `'`) + `"` }, strings.TrimSpace)
}

func (p phrase) markdown() string { return p.join(mdCode, mdSentence) }

// during names a stage, in cordon's own voice if it is one of cordon's.
func (p phrase) during(job, stage string) phrase {
	if job == "" && slices.Contains([]string{report.Install, report.Build, report.Test}, stage) {
		return p.say(" during " + stage)
	}
	return p.say(" during ").quote(Qualified(job, stage))
}

// Alarming tells a lead that asks for a look from one that only informs.
func (l lead) Alarming() bool { return l.Tone == toneBad || l.Tone == toneUnsure }

// Claimed reports whether it rests on the word of the code under test.
func (l lead) Claimed() bool {
	_, compared := compareWords[l.Key]
	return compared && l.Key != "new_destinations" && l.Key != "changed_test_setup" ||
		slices.Contains([]report.Kind{report.KindRemovedTests, report.KindBrokenByChange, report.KindFlaky}, report.Kind(l.Key))
}

// First is the lead with at most so many items.
func (l lead) First(most int) lead {
	l.Items = l.Items[:min(most, len(l.Items))]
	return l
}

// More counts the items that are not listed.
func (l lead) More() int { return max(0, l.Total-len(l.Items)) }

// line is the title and the first items.
func (l lead) line(most int, word func(phrase) string) string {
	l = l.First(most)
	var items []string
	for _, item := range l.Items {
		items = append(items, word(item))
	}
	if l.More() > 0 {
		items = append(items, fmt.Sprintf("and %d more", l.More()))
	}
	return l.Title + ": " + strings.Join(items, "; ")
}

// Leads lists the findings, the gravest first. A report with no advice has none, and gives its decoys and comparison instead.
func (f facts) Leads() []lead {
	if f.Advised() != "" {
		return f.findingLeads()
	}
	return append(f.decoyLeads(), f.compareLeads()...)
}

// Headline sums up the findings that ask for a look, in a few words that hold none of
// the pull request's text. It is empty if there are none.
func Headline(r *report.Report) string {
	var parts []string
	for _, l := range (facts{r}).Leads() {
		if l.Key == decoyKey {
			parts = append(parts, "decoy credentials touched")
		} else if l.Alarming() {
			parts = append(parts, fmt.Sprintf("%s: %d", cmp.Or(compareWords[l.Key].short, strings.ToLower(l.Title)), l.Total))
		}
	}
	return strings.Join(parts, ", ")
}

const (
	decoyKey = "decoy"
	tripwire = "Decoys are a tripwire, not a guarantee."
)

// decoyLeads has an item for each process or host, with all the decoys that it touched.
func (f facts) decoyLeads() []lead {
	if len(f.Decoys) == 0 {
		return nil
	}
	var signs []report.Decoy
	paths := map[report.Decoy][]string{}
	for _, d := range f.Decoys {
		path := d.Path
		d.Path = ""
		if paths[d] == nil {
			signs = append(signs, d)
		}
		paths[d] = append(paths[d], path)
	}
	l := lead{Key: decoyKey, Label: "DECOY", Title: "Something went looking for credentials", Tone: toneBad, Total: len(signs)}
	for _, d := range signs {
		var item phrase
		switch d.Seen {
		case report.DecoyInOutput:
			item = item.say("the output").during(d.Job, d.Stage).say(" held the value of ")
		case report.DecoyInHost:
			item = item.say("the host name ").quote(d.Host).say(", tried").during(d.Job, d.Stage).say(", held the value of ")
		default:
			if d.Package != "" {
				item = item.say("a script of package ").quote(d.Package).say(" ran ").quote(d.Process).during(d.Job, d.Stage).say(", which read ")
			} else {
				item = item.say("the process ").quote(d.Process).during(d.Job, d.Stage).say(" read ")
			}
		}
		for i, path := range paths[d][:min(len(paths[d]), 8)] {
			if i > 0 {
				item = item.say(", ")
			}
			item = item.quote(path)
		}
		l.Items = append(l.Items, item)
	}
	return []lead{l}
}

// decoys says how well they were watched. It is empty if no sandbox started.
func (f facts) decoys() remark {
	w := f.DecoyWatch
	said := remark{"None was seen to be touched.", toneGood}
	switch {
	case slices.ContainsFunc(f.Decoys, func(d report.Decoy) bool { return !d.InBase }):
		said = remark{"TOUCHED.", toneBad}
	case len(f.Decoys) > 0 && w.State == report.WatchFull && w.Dropped == 0:
		said = remark{"Touched only as the base does too.", toneNeutral}
	case len(f.Decoys) > 0:
		said = remark{"Touched as the base does too.", toneUnsure}
	case w.State == "":
		return remark{}
	case w.State == report.WatchOff:
		return remark{"Turned off.", toneNeutral}
	case w.State != report.WatchFull || w.Dropped != 0:
		said.Tone = toneUnsure
	}
	said.Text = strings.Join(slices.Concat([]string{said.Text}, f.decoyGaps(), []string{tripwire}), " ")
	return said
}

// decoyGaps says what the watch may have missed.
func (f facts) decoyGaps() (gaps []string) {
	w := f.DecoyWatch
	if !slices.Contains([]report.WatchState{"", report.WatchOff, report.WatchFull}, w.State) {
		gaps = append(gaps, "Reads may have gone unseen"+prefixed(", because ", plain.Line(w.Reason, 300))+".")
	}
	if w.Dropped != 0 {
		gaps = append(gaps, report.Count(w.Dropped, "event was", "events were")+" dropped.")
	}
	return gaps
}

// compareWords has each list of a comparison, by its key.
var compareWords = map[string]struct {
	label, short, one, many string
	tone                    tone
}{
	"new_destinations":    {"new host", "new hosts", "host is tried by the head only", "hosts are tried by the head only", toneUnsure},
	"newly_failing":       {"newly red", "newly failing", "test is newly failing", "tests are newly failing", toneBad},
	"flaky":               {"flaky", "flaky", "of them passed when run once more", "of them passed when run once more", toneUnsure},
	"broken_by_change":    {"broken", "broken by the change", "test of the base fails with the change, and was edited, skipped or deleted", "tests of the base fail with the change, and were edited, skipped or deleted", toneUnsure},
	"removed":             {"removed", "tests removed", "test was removed", "tests were removed", toneUnsure},
	"newly_skipped":       {"skipped", "newly skipped", "test is newly skipped", "tests are newly skipped", toneUnsure},
	"changed_test_setup":  {"set-up", "test settings changed", "test script or runner config was changed", "test scripts or runner configs were changed", toneUnsure},
	"pass_on_base":        {"no proof", "added tests that prove nothing", "added test passes without the change too", "added tests pass without the change too", toneUnsure},
	"fail_on_base":        {"tested", "", "added test fails without the change", "added tests fail without the change", toneGood},
	"unloadable_on_base":  {"tested", "", "of them cannot even be loaded there, which shows less", "of them cannot even be loaded there, which shows less", toneNeutral},
	"edited_fail_on_base": {"tested", "", "edited test fails without the change", "edited tests fail without the change", toneGood},
	"fixed":               {"fixed", "", "test that failed on the base now passes", "tests that failed on the base now pass", toneGood},
	"already_failing":     {"still red", "", "test fails on the base too", "tests fail on the base too", toneNeutral},
	"added":               {"added", "", "test was added", "tests were added", toneNeutral},
}

func (f facts) compareLeads() (leads []lead) {
	c := f.Compare
	if c == nil {
		return nil
	}
	for _, list := range c.Lists() {
		words, n := compareWords[list.Key], max(*list.Count, len(*list.Names))
		// Unless some are left over, other leads have named every added test.
		if n == 0 || list.Key == "added" && n == c.Counts.FailOnBase+c.Counts.PassOnBase {
			continue
		}
		l := lead{Key: list.Key, Label: words.label, Title: report.Count(n, words.one, words.many), Tone: words.tone, Total: n}
		tried := map[string][]report.Destination{}
		if list.Names == &c.NewDestinations {
			for _, d := range c.Destinations {
				tried[d.Host] = append(tried[d.Host], d)
			}
		}
		for _, name := range *list.Names {
			item := phrase{}.quote(name)
			for _, d := range tried[name][:min(len(tried[name]), mostNamed)] {
				item = item.say(map[bool]string{true: ", allowed", false: ", refused"}[d.Allowed]).during(d.Job, d.Stage)
			}
			l.Items = append(l.Items, item)
		}
		leads = append(leads, l)
	}
	return leads
}

// comparison says how far the comparison got. It is empty if none was asked for.
func (f facts) comparison() remark {
	c := f.Compare
	switch {
	case c == nil || f.Source.Base == f.Source.Head && f.Advised() != "":
		return remark{}
	case c.State == report.NotNeeded:
		return remark{"Nothing to compare" + prefixed(": ", c.Reason), toneNeutral}
	case c.State != report.Told && c.State != report.CouldNotTell:
		return remark{"The comparison is unavailable" + prefixed(": ", c.Reason), toneUnsure}
	}
	said, leads := remark{fmt.Sprintf("Compared with %.12s", c.Base), toneGood}, f.compareLeads()
	if c.BaseReused {
		said.Text += " as an earlier check ran it"
	}
	gaps := f.compareGaps()
	switch alarming := slices.ContainsFunc(leads, lead.Alarming); {
	case alarming:
		said = remark{said.Text + ", with findings that need a look.", toneUnsure}
	case len(gaps) > 0:
		said = remark{said.Text + ".", toneUnsure}
	case len(leads) == 0:
		said.Text += ", and no test or destination differs."
	default:
		said.Text += ", and nothing needs a look."
	}
	said.Text = strings.Join(append([]string{said.Text}, gaps...), " ")
	return said
}

// compareGaps has a sentence for each reason why a question is open.
func (f facts) compareGaps() (gaps []string) {
	c := f.Compare
	var reasons []string
	open := map[string][]string{}
	for _, q := range []struct {
		report.ComparePart
		question string
	}{
		{c.Tests, "which tests differ"}, {c.Network, "which destinations are new"}, {c.NewTests, "whether the added tests test the change"},
		{c.OldTests, "whether the base's tests still pass"}, {c.Rerun, "which failures are flaky"},
	} {
		if q.State == report.Told || q.State == report.NotNeeded {
			continue
		} else if open[q.Reason] == nil {
			reasons = append(reasons, q.Reason)
		}
		open[q.Reason] = append(open[q.Reason], q.question)
	}
	for _, reason := range reasons {
		gaps = append(gaps, "Could not tell "+strings.Join(open[reason], ", or ")+": "+cmp.Or(plain.Line(reason, 300), "no reason is given")+".")
	}
	if len(gaps) == 0 && c.State == report.CouldNotTell {
		gaps = append(gaps, "Could not tell everything"+prefixed(": ", plain.Line(c.Reason, 300))+".")
	}
	return gaps
}
