package render

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"cordon/internal/plain"
	"cordon/internal/report"
)

func (s Style) advice(said remark) string {
	return s.paint(map[tone]string{toneGood: green, toneBad: red, toneUnsure: yellow}[said.Tone], fmt.Sprintf("%-9s", strings.ToUpper(said.Text)))
}

// Scan writes the report of a scan, for a person.
func Scan(w io.Writer, r *report.Report, style Style) error {
	p := &page{Style: style}
	if said, advised := adviceRemarks[r.Advice]; advised {
		p.line("%s %s", p.advice(said), r.Advice.Meaning())
	} else {
		p.line("The scan found nothing that needs a look.")
	}
	p.leads(facts{r}.findingLeads())
	p.line("")
	p.source(r.Source, r.Settings)
	p.audit(r)
	p.warnings(r.Warnings)
	p.line("\nNothing was run. `cordon check` runs the install and the tests.")
	_, err := io.WriteString(w, p.String())
	return err
}

// TriagedLine is the line of progress for a pull request that is done.
func TriagedLine(done, total int, item report.Triaged, style Style) string {
	took := seconds(item.Durations.Total)
	if item.Reused {
		took = "its head has not moved"
	}
	return fmt.Sprintf("%*d/%d %s #%d %s", len(strconv.Itoa(total)), done, total, style.advice(facts{item.Report}.Advice()), item.Source.PR, style.paint(faint, took))
}

// Triage writes one table of pull requests, in the order given.
func Triage(w io.Writer, items []report.Triaged, style Style) error {
	const titleWidth, reasonWidth = 32, 160
	p := &page{Style: style}
	if len(items) == 0 {
		p.line("There is no open pull request.")
	} else {
		p.line("\n%s", p.paint(bold, fmt.Sprintf("%-9s %-6s %-*s %s", "ADVICE", "PR", titleWidth, "TITLE", "REASON")))
	}
	for _, item := range items {
		title := ansi.Truncate(plain.Line(item.Title, titleWidth), titleWidth, "…")
		reason := plain.Line(cmp.Or(item.Reason, "the tests pass ("+counts(item.Tests)+"), and nothing was found"), reasonWidth)
		p.line("%s #%-5d %s%s %s", p.advice(facts{item.Report}.Advice()), item.Source.PR, title, strings.Repeat(" ", titleWidth-ansi.StringWidth(title)), reason)
	}
	_, err := io.WriteString(w, p.String())
	return err
}
