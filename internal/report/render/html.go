package render

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"cordon/internal/plain"
	"cordon/internal/report"
)

var (
	//go:embed report.html
	htmlSource string
	//go:embed report.css
	htmlStyle string
)

// Parsed on first use, so that other commands start no slower.
var htmlTemplate = sync.OnceValue(func() *template.Template {
	policy := "default-src 'none'; style-src " + StyleSource() + "; base-uri 'none'; form-action 'none'"
	return template.Must(template.New("report").Funcs(template.FuncMap{
		"style":      func() template.CSS { return template.CSS(pageStyle()) },
		"policy":     func() string { return policy },
		"dependency": func(d report.Dependency) dependencyFacts { return dependencyFacts{d} },
		"verdict":    verdictRemark, "stage": stageRemark, "attempt": attemptRemark, "port": attemptPort,
		"rank": advisoryRank, "flag": flagMeaning, "timeline": timelineOf, "last": lastStage,
		"seconds": seconds, "counts": counts, "limits": limits, "engine": engineName, "qualified": Qualified, "quantity": report.Count,
		"place": report.Place, "join": strings.Join, "spaced": spaced[string],
		"fold": func(most int, all []report.Dependency) folded {
			return folded{all[:min(most, len(all))], all[min(most, len(all)):]}
		},
		"unnamed": func(t *report.Tests) int { return max(0, t.Failed-len(t.Failures)) },
	}).Parse(htmlSource))
})

// folded is a long list, of which a page shows the start.
type folded struct{ Shown, Rest []report.Dependency }

// HTML writes the report as one page, which runs no script and loads nothing.
func HTML(w io.Writer, r *report.Report) error {
	// The template escapes markup, but not the controls that reorder or hide text.
	// They are replaced in a copy, since the report is the caller's.
	var clean report.Report
	encoded, err := json.Marshal(r)
	if err == nil {
		err = json.Unmarshal(encoded, &clean)
	}
	if err != nil {
		return err
	}
	report.MapStrings(&clean, plain.Text)
	out := bufio.NewWriter(w)
	if err := htmlTemplate().Execute(out, facts{&clean}); err != nil {
		return err
	}
	return out.Flush()
}

// Kept lists the dependencies that the pull request leaves alone, and that have no advisory.
func (f facts) Kept() []report.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Dependencies), func(d report.Dependency) bool {
		return d.Change != report.Unchanged || len(d.Advisories) > 0
	})
}

// timelineBar is a stage, with its place as percentages of its job's time.
type timelineBar struct {
	report.Stage
	X, Width string
}

// timelineOf lays stages end to end, since a report has their lengths but not their starts.
func timelineOf(stages []report.Stage) (bars []timelineBar) {
	var total, at float64
	for _, s := range stages {
		total += float64(max(0, s.DurationMS))
	}
	const least = 0.8 // So that the shortest stage can be seen.
	for _, s := range stages {
		width := (100 - least) * float64(max(0, s.DurationMS)) / max(total, 1)
		bars = append(bars, timelineBar{s, fmt.Sprintf("%.1f%%", at), fmt.Sprintf("%.1f%%", width+least)})
		at += width
	}
	return bars
}
