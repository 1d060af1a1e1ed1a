package render

import (
	"cmp"
	"fmt"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

const (
	mdCutNotice = "**Cut to fit.** The files that `cordon check --out` writes have the whole report.\n"
	// mdOnScreen is how many findings and warnings are shown unfolded.
	mdOnScreen = 10
)

// mdSection is a run of items. It may end after any of them, and with none is left out.
type mdSection struct {
	open  string
	items []string
	close string
}

func mdFolded(title, header string, items []string) mdSection {
	return mdSection{"<details><summary>" + title + "</summary>\n\n" + header, items, "\n</details>\n\n"}
}

// Markdown renders the report for a pull request's comment or a job summary, in at
// most limit bytes, or whole if limit is 0. What matters most comes first, and so is
// cut last. Any string in the report may hold anything.
func Markdown(r *report.Report, limit int) string {
	f := facts{r}
	verdict := f.Advice()
	title := fmt.Sprintf("## %s cordon: %s\n\n", verdict.Tone.icon(), verdict.Text)
	sections := f.markdown()
	whole := title + mdJoin(sections, -1)
	if limit <= 0 || len(whole) <= limit {
		return whole
	}
	if room := limit - len(title) - len(mdCutNotice); room >= 0 {
		return title + mdJoin(sections, room) + mdCutNotice
	}
	least := verdict.Text + " (cut)"
	return least[:min(limit, len(least))]
}

// mdJoin stops before the first item that there is no room for. A negative room is endless.
func mdJoin(sections []mdSection, room int) string {
	var out strings.Builder
	for _, s := range sections {
		n, used := 0, out.Len()+len(s.open)+len(s.close)
		for ; n < len(s.items) && (room < 0 || used+len(s.items[n]) <= room); n++ {
			used += len(s.items[n])
		}
		if n > 0 {
			out.WriteString(s.open + strings.Join(s.items[:n], "") + s.close)
		}
		if n < len(s.items) {
			break
		}
	}
	return out.String()
}

func (t tone) icon() string {
	return map[tone]string{toneGood: "✅", toneBad: "❌", toneUnsure: "⚠️", toneNeutral: "➖"}[t]
}

func (f facts) markdown() []mdSection {
	var findings, answers, warnings, attempts, note []string
	for _, d := range f.SuspectDependencies() {
		findings = append(findings, mdFinding(dependencyFacts{d}))
	}
	var why []string
	if meaning := f.Meaning(); meaning != "" {
		why = append(why, "**"+meaning+"**\n\n")
	}
	if f.Reason != "" {
		why = append(why, "**Reason:** "+mdSentence(f.Reason)+"\n\n")
	}
	if f.Next != "" {
		why = append(why, "**Next:** "+mdSentence(f.Next)+"\n\n")
	}
	for _, a := range f.Answers() {
		answers = append(answers, fmt.Sprintf("- %s **%s:** %s\n", a.Tone.icon(), a.Topic, mdProse(a.Text)))
	}
	if used := f.Toolchains(); used != "" {
		answers = append(answers, "- "+toneNeutral.icon()+" **Toolchains:** "+mdProse(used)+"\n")
	}
	for _, job := range f.Jobs[:min(len(f.Jobs), 5*mdOnScreen)] {
		v := verdictRemark(job.Verdict)
		answers = append(answers, fmt.Sprintf("- %s **Job** %s: %s\n", v.Tone.icon(), mdCode(job.Name), mdProse(v.Text+". "+job.Reason)))
	}
	for _, warning := range f.Warnings {
		warnings = append(warnings, "- **Warning:** "+mdProse(warning)+"\n")
	}
	for _, d := range f.Attempts() {
		attempts = append(attempts, mdRow(mdCode(d.Host), mdProse(attemptPort(d)), mdProse(Qualified(d.Job, d.Stage)), mdProse(attemptRemark(d).Text), fmt.Sprint(d.Count)))
	}
	if f.Note.Text != "" {
		note = append(note, fmt.Sprintf("**Note** (by %s): %s\n\n", mdProse(f.Note.By), mdProse(f.Note.Text)))
	}
	shown, warned := min(len(findings), mdOnScreen), min(len(warnings), mdOnScreen)
	if f.Advised() != "" {
		shown = 0
	} // The findings have said it.
	changes, inherited := f.Changes(), f.Inherited()
	packages := mdHeader("Package", "Change", "Licence", "Audit")
	leads, rest := mdLeads(f.Leads())
	differences, more := mdLeads(f.Differences())
	checked := fmt.Sprintf("Checked %s (%s) in %s. The verdict is **%s**.\n\n", mdCode(f.Subject()), mdProse(f.Commits()), seconds(f.Durations.Total), strings.ToLower(verdictRemark(f.Verdict).Text))
	folded := report.Count(len(findings)-shown, "more dependency needs", "more dependencies need") + " a look"
	if shown == 0 {
		folded = "The advisories and flags in full"
	}
	return []mdSection{
		{"", why, ""},
		{"", leads, "\n"},
		{"**Failing tests**\n\n", f.mdFailing(), "\n"},
		{"**Against the base**\n\n", differences, "\n"},
		{"**" + report.Count(len(findings), "dependency needs", "dependencies need") + " a look**\n\n", findings[:shown], "\n"},
		{checked, append(answers, warnings[:warned]...), "\n"},
		mdFolded(folded, "", findings[shown:]),
		{"", note, ""},
		mdFolded("Failures, as claimed by the code under test", "", f.mdFailures()),
		mdFolded(report.Count(len(warnings)-warned, "more warning", "more warnings"), "", warnings[warned:]),
		mdFolded("The longer lists of findings", "", append(rest, more...)),
		mdFolded("Stages", mdHeader("Stage", "Result", "Time", "Proof", "Command"), f.mdStages()),
		mdFolded(report.Count(len(attempts), "network destination", "network destinations"), mdHeader("Host", "Port", "Stage", "Decision", "Times"), attempts),
		mdFolded(report.Count(len(changes), "dependency change", "dependency changes"), packages, mdPackages(changes)),
		mdFolded(report.Count(len(inherited), "unchanged package", "unchanged packages")+" with an advisory", packages, mdPackages(inherited)),
	}
}

// mdLeads shows the start of each lead, and gives more of the long ones for a fold.
func mdLeads(leads []lead) (shown, folded []string) {
	list := func(l lead) string {
		var out strings.Builder
		fmt.Fprintf(&out, "- %s **%s**\n", l.Tone.icon(), l.Title)
		for _, item := range l.Items {
			fmt.Fprintf(&out, "  - %s\n", item.markdown())
		}
		if l.More() > 0 {
			fmt.Fprintf(&out, "  - and %d more\n", l.More())
		}
		return out.String()
	}
	for _, l := range leads {
		shown = append(shown, list(l.First(mostLeadItems)))
		if len(l.Items) > mostLeadItems {
			folded = append(folded, list(l.First(5*mdOnScreen)))
		}
	}
	return shown, folded
}

func mdFinding(d dependencyFacts) string {
	const most = 5
	item := fmt.Sprintf("- %s %s\n", mdCode(d.ID()), mdProse(d.How()))
	for _, a := range d.Advisories[:min(len(d.Advisories), most)] {
		id := mdCode(a.ID)
		if page := advisoryPage(a.ID); page != "" {
			id = "[" + id + "](" + page + ")"
		}
		item += fmt.Sprintf("  - %s %s %s", toneBad.icon(), mdProse("("+advisoryRank(a)+")"), id)
		if a.Summary != "" {
			item += " " + mdProse(a.Summary)
		}
		if a.Fixed != "" {
			item += " (fixed in " + mdCode(a.Fixed) + ")"
		}
		item += "\n"
	}
	if more := len(d.Advisories) - most; more > 0 {
		item += fmt.Sprintf("  - and %d more\n", more)
	}
	for _, flag := range d.Flags[:min(len(d.Flags), most)] {
		item += fmt.Sprintf("  - %s %s\n", toneUnsure.icon(), mdProse(flagMeaning(flag)))
	}
	return item
}

func mdPackages(list []report.Dependency) (rows []string) {
	for _, dependency := range list {
		d := dependencyFacts{dependency}
		rows = append(rows, mdRow(mdCode(d.ID()), mdProse(d.How()), mdProse(strings.Join(d.Licenses, ", ")), mdProse(d.stateText())))
	}
	return rows
}

func (f facts) mdStages() (rows []string) {
	for _, job := range f.Runs() {
		for _, s := range job.Stages {
			proof := ""
			if s.Proof != nil {
				proof = string(s.Proof.State) + " " + s.Proof.Remediation
			}
			rows = append(rows, mdRow(mdProse(Qualified(job.Name, s.Name)), mdProse(stageRemark(s).Text), seconds(s.DurationMS), mdProse(proof), mdCode(s.Command)))
		}
	}
	return rows
}

// mdFailing names the first failing tests, with their places. A fold has their messages.
func (f facts) mdFailing() (items []string) {
	if f.Tests == nil {
		return nil
	}
	for _, failure := range f.Tests.Failures[:min(len(f.Tests.Failures), mostLeadItems)] {
		items = append(items, "- "+mdCode(cmp.Or(plain.Line(failure.Name, 300), "?"))+prefixed(" at ", mdCode(report.Place(failure.File, failure.Line)))+"\n")
	}
	if more := max(f.Tests.Failed, len(f.Tests.Failures)) - len(items); more > 0 && len(items) > 0 {
		items = append(items, fmt.Sprintf("- and %d more\n", more))
	}
	return items
}

// mdFailures shows each job's failed tests or, if it names none, its last output.
func (f facts) mdFailures() (items []string) {
	for _, job := range f.Runs() {
		last := lastStage(job)
		where := mdCode(Qualified(job.Name, last.Name))
		if t := job.Tests; t != nil && len(t.Failures) > 0 {
			shown := t.Failures[:min(len(t.Failures), mostFailures)]
			for _, failure := range shown {
				items = append(items, fmt.Sprintf("Failed in %s: %s\n\n%s", where, mdCode(failure.Name), mdFence(failure.Message)))
			}
			if more := max(t.Failed, len(t.Failures)) - len(shown); more > 0 {
				items = append(items, fmt.Sprintf("And %d more.\n\n", more))
			}
		} else if job.Verdict != report.Passed && last.OutputTail != "" {
			items = append(items, fmt.Sprintf("The last output of %s:\n\n%s", where, mdFence(last.OutputTail)))
		}
	}
	return items
}
