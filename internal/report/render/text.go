package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// Quoted starts every line that the pull request's code printed, so that none
// can pass for cordon's own.
const Quoted = "  │ "

const (
	width         = 100
	mostFailures  = 10
	mostLeadItems = 5
	tailLines     = 30
)

// Style says whether to use colour.
type Style struct{ Colour bool }

const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

func (s Style) paint(colour, text string) string {
	if !s.Colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[m"
}

// page builds a text of labelled rows.
type page struct {
	strings.Builder
	Style
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// row writes a labelled paragraph. Wrapping could bring a CI command to the
// start of a line, so the text is made plain after it as well as before.
func (p *page) row(label, format string, args ...any) {
	const indent = 10
	text := plain.Text(ansi.Wordwrap(plain.Line(fmt.Sprintf(format, args...), 2000), width-indent, ""))
	p.line("%s%s", p.paint(bold, fmt.Sprintf("%-*s", indent, label)), strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent)))
}

func (p *page) quote(text string, most int) {
	lines := strings.Split(plain.Text(text), "\n")
	for _, line := range lines[max(0, len(lines)-most):] {
		p.line("%s%s", Quoted, ansi.Truncate(line, 2*width, "…"))
	}
}

func (p *page) source(s report.Source, settings report.Settings) {
	name := s.Repo
	if s.PR != 0 {
		name += fmt.Sprintf("#%d", s.PR)
	}
	switch {
	case s.Head == "":
		p.row("source", "%s", name)
	case s.Base == "":
		p.row("source", "%s at %.12s, with no base", name, s.Head)
	case s.Base == s.Head:
		p.row("source", "%s at %.12s, which is also the base", name, s.Head)
	case s.Merged:
		p.row("source", "%s at %.12s, merged with base %.12s", name, s.Head, s.Base)
	default:
		p.row("source", "%s at %.12s, base %.12s", name, s.Head, s.Base)
	}
	if from, ok := map[report.SettingsOrigin]string{
		report.FromBase: "the base's cordon.yaml",
		report.FromHead: "this commit's own cordon.yaml, obeyed because the head is the base",
		report.FromFile: "the file given to --config",
	}[settings.From]; ok {
		p.row("settings", "%s", from)
	}
}

func (p *page) warnings(warnings []string) {
	for _, warning := range warnings {
		p.row("warning", "%s", warning)
	}
}

// Text writes the report for a person.
func Text(w io.Writer, r *report.Report, style Style) error {
	p := &page{Style: style}
	f := facts{r}

	p.line("\n%s", strings.TrimSpace(p.advice(f.Advice())+" "+f.Meaning()))
	if r.Reason != "" {
		p.row("reason", "%s", r.Reason)
	}
	if r.Next != "" {
		p.row("next", "%s", r.Next)
	}
	p.leads(f.Leads())
	if f.Advised() == "" {
		p.findings(r)
	}
	p.failures(r)
	p.leads(f.Differences())
	p.line("")
	p.row("verdict", "%s in %s", strings.ToUpper(verdictRemark(r.Verdict).Text), seconds(r.Durations.Total))
	p.source(r.Source, r.Settings)
	for _, job := range r.Jobs {
		p.row("job", "%s %s: %s", job.Name, job.Verdict, cmp.Or(job.Reason, counts(job.Tests)))
	}
	if t := r.Tests; t != nil {
		p.row("tests", "%s (as claimed by %s)", counts(t), strings.Join(t.Runners, ", "))
	}
	if used := (facts{r}).Toolchains(); used != "" {
		p.row("tools", "%s", used)
	}
	p.remark("compare", facts{r}.comparison())
	if len(r.InstallScripts) > 0 {
		p.row("packages", "%d; install scripts put off until the build: %s", r.Packages, strings.Join(r.InstallScripts, ", "))
	} else if r.Packages > 0 {
		p.row("packages", "%d", r.Packages)
	}
	p.audit(r)
	p.network(r)
	p.isolation(r)
	if len(r.Artifacts) > 0 {
		p.row("artifacts", "%d kept", len(r.Artifacts))
	}
	p.warnings(r.Warnings)
	p.line("\n%s", plain.Text(ansi.Wordwrap(r.Note.Text, width, "")))
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) leads(leads []lead) {
	for i, l := range leads {
		if i == 0 {
			p.line("")
		}
		p.row(l.Label, "%s:", l.Title)
		l = l.First(mostLeadItems)
		for _, item := range l.Items {
			p.row("", "- %s", item)
		}
		if l.More() > 0 {
			p.row("", "- and %d more; --json has them", l.More())
		}
	}
}

func (p *page) remark(label string, said remark) {
	if said.Text != "" {
		p.row(label, "%s", said.Text)
	}
}

func counts(t *report.Tests) string {
	if t == nil {
		return "no counts that cordon can read"
	}
	return fmt.Sprintf("%d passed, %d failed, %d skipped", t.Passed, t.Failed, t.Skipped)
}

// failures shows the failed tests or, if none is named, the output of the stage that stopped the check.
func (p *page) failures(r *report.Report) {
	if r.Verdict == report.Passed {
		return
	}
	if r.Tests != nil && len(r.Tests.Failures) > 0 {
		p.line("")
		for _, f := range r.Tests.Failures[:min(len(r.Tests.Failures), mostFailures)] {
			p.row("failure", "%s%s", f.Name, prefixed(" at ", report.Place(f.File, f.Line)))
			p.quote(f.Message, tailLines)
		}
		if more := max(r.Tests.Failed, len(r.Tests.Failures)) - min(len(r.Tests.Failures), mostFailures); more > 0 {
			p.row("failure", "and %d more; --verbose shows all output", more)
		}
		return
	}
	// A check can fail on the audit alone, which no output explains.
	if s := lastStage(report.Job{Stages: r.Stages}); s.OutputTail != "" && (s.Status != report.StageOK || r.Verdict != report.Failed) {
		p.line("\nThe last output of %s:", s.Name)
		p.quote(s.OutputTail, tailLines)
	}
}

func (p *page) network(r *report.Report) {
	for _, d := range r.Refused() {
		destination := fmt.Sprintf("%s port %d/%s", d.Host, d.Port, d.Protocol)
		if d.Protocol == "dns" {
			destination = d.Host + " (name look-up)"
		}
		times := "once"
		if d.Count > 1 {
			times = fmt.Sprintf("%d times", d.Count)
		}
		p.row("refused", "%s in %s, %s", destination, Qualified(d.Job, d.Stage), times)
	}
	if r.NetworkDropped > 0 {
		p.row("network", "%d more attempts are not listed", r.NetworkDropped)
	}
}

func (p *page) isolation(r *report.Report) {
	if line := (facts{r}).allWell(); line != "" && !slices.ContainsFunc(r.Stages, func(s report.Stage) bool { return s.Limit != "" }) {
		image := ""
		if r.Engine.Image != "base" {
			image = prefixed(" on image ", r.Engine.Image)
		}
		p.row("sandbox", "%s%s: %s", engineName(r.Engine), image, line)
		return
	}
	var filtered []string
	for _, s := range r.Stages {
		if s.Proof != nil && s.Proof.State == report.Filtered {
			filtered = append(filtered, s.Name)
		} else if s.Proof != nil {
			p.row("proof", "%s before %s. %s", s.Proof.State, s.Name, s.Proof.Remediation)
		}
	}
	if len(filtered) > 0 {
		p.row("proof", "filtered before %s", strings.Join(filtered, ", "))
	}
	if r.Canary.Found {
		p.row("canary", "FOUND in %s", r.Canary.Where)
	} else if len(r.Canary.Searched) > 1 { // The report alone says nothing.
		p.row("canary", "not found in %s", strings.ReplaceAll(strings.Join(r.Canary.Searched, ", "), "_", " "))
	}
	p.remark("decoys", facts{r}.decoys())
	if r.Engine.Limits != (report.Limits{}) {
		p.row("sandbox", "%s on image %s; %s", engineName(r.Engine), r.Engine.Image, limits(r.Engine.Limits))
	}
}

func engineName(e report.Engine) string {
	return e.Name + map[string]string{"kvm": " (KVM)", "tcg": " (emulated)"}[e.Acceleration]
}

func limits(l report.Limits) string {
	text := fmt.Sprintf("%s memory, %s disk, %d processes, %v a stage",
		size(l.MemoryMiB), size(l.DiskMiB), l.Processes, time.Duration(l.TimeoutS*float64(time.Second)))
	if l.CPUs > 0 {
		text = fmt.Sprintf("%d CPU, %s", l.CPUs, text)
	}
	return text
}

func size(mib int64) string {
	if mib%1024 == 0 {
		return fmt.Sprintf("%dG", mib/1024)
	}
	return fmt.Sprintf("%dM", mib)
}

func seconds(ms int64) string { return fmt.Sprintf("%.1fs", float64(ms)/1000) }

// Qualified names a stage, with its job if it has one.
func Qualified(job, stage string) string { return strings.TrimPrefix(job+"/"+stage, "/") }
