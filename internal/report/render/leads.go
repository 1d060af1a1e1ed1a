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
