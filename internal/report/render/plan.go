package render

import (
	"cmp"
	"fmt"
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
	for _, choice := range job.Choices {
		p.row("chose", "%s: %s, from %s", choice.What, choice.Value, choice.From)
	}
	if len(job.Services) > 0 {
		p.row("services", "%s", strings.Join(job.Services, ", "))
	}
	if len(job.Env) > 0 {
		p.row("env", "%s", strings.Join(job.Env, ", "))
	}
	p.row("limits", "%s", limits(job.Limits))
}

// Settings writes a plan as a settings file that gives the same plan.
func Settings(w io.Writer, plan *report.Plan) error {
	var out strings.Builder
	out.WriteString("# What cordon check would do with no settings. Change what you need, and delete the rest.\n")
	indent := ""
	line := func(format string, args ...any) {
		out.WriteString(indent + plain.Line(fmt.Sprintf(format, args...), 4000) + "\n")
	}
	jobs := []report.JobPlan{plan.JobPlan}
	if len(plan.Jobs) > 0 {
		jobs = plan.Jobs
		line("jobs:")
	}
	for _, job := range jobs {
		if job.Name != "" {
			indent = "  "
			line("%q:", job.Name)
			indent = "    "
		}
		for _, choice := range job.Choices {
			line("# %s: %s, from %s.", choice.What, choice.Value, choice.From)
		}
		if job.Ecosystem != "" {
			line("ecosystem: %s", job.Ecosystem)
		}
		if job.Workdir != "." {
			line("workdir: %q", job.Workdir)
		}
		for _, step := range job.Steps {
			switch {
			case step.Name == report.Test:
				fmt.Fprintf(&out, "%stest: %q\n", indent, step.Command)
			case step.Name == report.Install && step.Command != "":
				line("# An install of your own is not kept between checks. cordon's is:")
				line("# install: %q", step.Command)
			case step.Name == report.Build:
				line("# build: a command to run after the install scripts")
			}
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
