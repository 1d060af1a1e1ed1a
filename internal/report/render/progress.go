package render

import (
	"cmp"
	"fmt"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// Warning is a line of progress that cannot wait for the report.
func Warning(text string, style Style) string {
	p := &page{Style: style}
	p.warnings([]string{text})
	return p.String()
}

// StageLine is the line of progress for a stage that has ended or, with no
// status, is running.
func StageLine(s report.Stage, style Style) string {
	colour := map[report.Status]string{report.StageOK: green, report.StageFailed: red, report.StageTimedOut: red}[s.Status]
	status := style.paint(cmp.Or(colour, faint), fmt.Sprintf("%-9s", cmp.Or(s.Status, "running")))
	line := fmt.Sprintf("%-9s %s %6s", s.Name, status, seconds(s.DurationMS))
	if reused(s) {
		line += "  " + style.paint(faint, "reused from an earlier check")
	} else if s.Command != "" {
		line += "  " + style.paint(faint, plain.Line(s.Command, 50))
	}
	return line
}
