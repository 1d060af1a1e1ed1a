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
	if len(plan.Jobs) == 0 {
		p.jobPlan(plan.JobPlan)
	}
	for _, job := range plan.Jobs {
		p.line("")
		p.row("job", "%s", job.Name)
		p.jobPlan(job)
	}
	p.warnings(plan.Warnings)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) jobPlan(job report.JobPlan) {
	p.row("project", "%s in %q, %d packages, on image %s", cmp.Or(job.Manager, "no known manager"), job.Workdir, job.Packages, job.Image)
	for _, step := range job.Steps {
		if step.Command == "" {
			p.row(step.Name, "skipped")
			continue
		}
		p.row(step.Name, "with %s", cmp.Or(strings.Join(step.Egress.Allow, ", "), "no network"))
		for line := range strings.SplitSeq(plain.Text(step.Command), "\n") {
			p.line("%s%s", Quoted, line)
		}
	}
	if len(job.Services) > 0 {
		p.row("services", "%s", strings.Join(job.Services, ", "))
	}
	if len(job.Env) > 0 {
		p.row("env", "%s", strings.Join(job.Env, ", "))
	}
	p.row("limits", "%s", limits(job.Limits))
}
