package render

import (
	"cmp"
	"io"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// Plan writes a plan for a person.
func Plan(w io.Writer, plan *report.Plan, style Style) error {
	p := &page{Style: style}
	p.source(plan.Source, plan.Settings)
	p.row("project", "%s in %q, %d packages", cmp.Or(plan.Manager, "no known manager"), plan.Workdir, plan.Packages)
	for _, step := range plan.Steps {
		if step.Command == "" {
			p.row(step.Name, "skipped")
			continue
		}
		p.row(step.Name, "with %s", cmp.Or(strings.Join(step.Egress.Allow, ", "), "no network"))
		for line := range strings.SplitSeq(plain.Text(step.Command), "\n") {
			p.line("%s%s", Quoted, line)
		}
	}
	if len(plan.Env) > 0 {
		p.row("env", "%s", strings.Join(plan.Env, ", "))
	}
	p.row("limits", "%s", limits(plan.Limits))
	p.warnings(plan.Warnings)
	_, err := io.WriteString(w, p.String())
	return err
}
