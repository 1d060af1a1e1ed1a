package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// sarifMostResults is the number past which GitHub rejects the whole file.
const sarifMostResults = 25_000

type sarifObject = map[string]any

// In SARIF brackets make a link, and braces a placeholder.
var sarifEscapes = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `{`, `{{`, `}`, `}}`)

// sarifMessage is inert as Markdown too, since GitHub quotes it in a pull request.
func sarifMessage(text string) sarifObject {
	return sarifObject{"text": sarifEscapes.Replace(mdProse(text))}
}

// sarifRun gathers the results, and the rules that they name.
type sarifRun struct {
	rules, results []sarifObject
	known          map[string]bool
	dropped        int
	// prints counts the results with each fingerprint.
	prints map[string]int
}

// sarifRule is an advisory, a flag or a lead.
type sarifRule struct{ id, summary, severity string }

// SARIF writes the findings and the audit as SARIF 2.1.0. It holds the advisories that
// the base has too, since code scanning takes an alert that is left out for one that was fixed.
func SARIF(w io.Writer, r *report.Report) error {
	f := facts{r}
	run := &sarifRun{rules: []sarifObject{}, results: []sarifObject{}, known: map[string]bool{}, prints: map[string]int{}}
	for _, found := range r.Findings {
		run.addFinding(found, f)
	}
	for _, l := range f.Leads() {
		if l.Alarming() && f.Advised() == "" {
			run.addLead(l, f.manifest())
		}
	}
	inherited := slices.DeleteFunc(f.Inherited(), func(d report.Dependency) bool { return len(d.Flags) > 0 })
	for _, found := range slices.Concat(r.SuspectDependencies(), inherited) {
		d, file := dependencyFacts{found}, f.sarifFile(found.File)
		for _, a := range d.Advisories {
			text := fmt.Sprintf("Package %s is %s, and has advisory %s (%s).", d.ID(), d.How(), a.ID, advisoryRank(a))
			if a.Fixed != "" {
				text += " It is fixed in " + a.Fixed + "."
			}
			run.add(d, file, sarifRule{a.ID, cmp.Or(a.Summary, a.ID), advisoryRank(a)}, text, d.Introduced() && !f.accepted(d.Name, a.ID))
		}
		for _, flag := range d.Flags {
			text := fmt.Sprintf("Package %s needs a look. %s", d.ID(), flagMeaning(flag))
			run.add(d, file, sarifRule{string(flag), flagMeaning(flag), "medium"}, text, !f.accepted(d.Name, ""))
		}
	}
	notices := []sarifObject{}
	notify := func(level, text string) {
		notices = append(notices, sarifObject{"level": level, "message": sarifMessage(text)})
	}
	if f.Advised() != "" {
		notify("note", strings.TrimSpace(f.Advice().Text+". "+f.Meaning()+" "+f.Why()))
	}
	if gap := f.AuditGap(); gap != "" {
		notify("error", gap)
	} else if r.Audit.Unchecked > 0 {
		notify("warning", "The audit left out "+report.Count(r.Audit.Unchecked, "package.", "packages."))
	}
	for _, gap := range f.decoyGaps() {
		notify("warning", "The decoys were not fully watched. "+gap)
	}
	if c := r.Compare; c != nil && c.State != report.Told && c.State != report.NotNeeded {
		notify("warning", f.comparison().Text)
	}
	if run.dropped > 0 {
		notify("error", fmt.Sprintf("There was no room for %d more results.", run.dropped))
	}
	complete := f.AuditGap() == "" && run.dropped == 0
	// Code scanning throws away the results of a run that is not successful.
	successful := complete || r.Source.Head != "" || len(run.results) > 0
	whole := sarifObject{
		"tool":        sarifObject{"driver": sarifObject{"name": "cordon", "rules": run.rules}},
		"invocations": []sarifObject{{"executionSuccessful": successful, "toolExecutionNotifications": notices}},
		"properties":  sarifObject{"advice": f.Advised(), "verdict": strings.ToLower(verdictRemark(r.Verdict).Text)},
		"results":     run.results,
	}
	if !complete {
		// Code scanning closes only alerts of the run's own category.
		whole["automationDetails"] = sarifObject{"id": "cordon-incomplete/"}
	}
	return JSON(w, sarifObject{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": []sarifObject{whole}})
}

func (run *sarifRun) add(d dependencyFacts, file string, rule sarifRule, text string, introduced bool) {
	if len(run.results) == sarifMostResults {
		run.dropped++
		return
	}
	id := cmp.Or(url.QueryEscape(plain.Line(rule.id, 60)), "unnamed")
	if !run.known[id] {
		run.known[id], run.rules = true, append(run.rules, rule.describe(id))
	}
	level := "error"
	if !introduced {
		level = "note"
	} else if rule.severity == "medium" || rule.severity == "low" {
		level = "warning"
	}
	run.result(id, level, sarifMessage(text), file, d.Name, 0)
}

// ofDependencies lists the kinds whose results have the advisory or the flag for their rule.
var ofDependencies = []report.Kind{report.KindMalware, report.KindAdvisory, report.KindTamperedLockfile, report.KindInstallScript}

// accepted reports whether the settings accept all the findings about a package's advisory or, if that is empty, its flags.
func (f facts) accepted(pkg, advisory string) (accepted bool) {
	for _, found := range f.Findings {
		flagged := found.Kind == report.KindTamperedLockfile || found.Kind == report.KindInstallScript
		if found.Package != pkg || flagged != (advisory == "") || !strings.Contains(found.Message, advisory) {
			continue
		}
		if !found.Accepted {
			return false
		}
		accepted = true
	}
	return accepted
}

func (run *sarifRun) addFinding(found report.Finding, f facts) {
	if found.Level == report.LevelInfo || slices.Contains(ofDependencies, found.Kind) || len(run.results) == sarifMostResults {
		return
	}
	id := cmp.Or(url.QueryEscape(plain.Line(string(found.Kind), 60)), "unnamed")
	if !run.known[id] {
		described := sarifRule{id, kindTitle(found.Kind), "critical"}.describe(id)
		if found.Kind != report.KindDecoy {
			delete(described, "properties")
		} // It is no security alert.
		run.known[id], run.rules = true, append(run.rules, described)
	}
	file, level := f.manifest(), "error"
	if found.File != "" {
		file = f.sarifFile(found.File)
	}
	if found.Level == report.LevelReview {
		level = "warning"
	}
	run.result(id, level, sarifObject{"text": sarifEscapes.Replace(cmp.Or(mdSentence(found.Message), kindTitle(found.Kind)))}, file, cmp.Or(found.Package, digits.ReplaceAllString(found.Message, "")), found.Line)
}

// addLead makes one result of a whole list, so that a deleted file of tests is one alert.
func (run *sarifRun) addLead(l lead, file string) {
	rule, level := sarifRule{l.Key, "Against the base: " + compareWords[l.Key].short, ""}, "warning"
	text := l.line(mostLeadItems, phrase.markdown) + "."
	if l.Key == decoyKey {
		rule, text = sarifRule{l.Key, l.Title, "critical"}, text+" "+tripwire
	}
	if l.Tone == toneBad {
		level = "error"
	}
	described := rule.describe(l.Key)
	if l.Key != decoyKey {
		delete(described, "properties") // It is no security alert.
	}
	run.known[l.Key], run.rules = true, append(run.rules, described)
	run.result(l.Key, level, sarifObject{"text": sarifEscapes.Replace(text)}, file, "", 0)
}

// manifest is where a result goes that is about no one file.
func (f facts) manifest() string {
	if len(f.Dependencies) > 0 {
		return f.sarifFile(f.Dependencies[0].File)
	}
	return f.sarifFile("")
}

// result takes the line 0 for the whole file. Code scanning follows an alert by a hash of its line's text, which
// the upload adds. With no line there is none, so the subject stands in, and must not change with a version or a count.
func (run *sarifRun) result(id, level string, message sarifObject, file, subject string, line int) {
	place := sarifObject{"artifactLocation": sarifObject{"uri": file}}
	result := sarifObject{"ruleId": id, "level": level, "message": message, "locations": []sarifObject{{"physicalLocation": place}}}
	if line > 0 {
		place["region"] = sarifObject{"startLine": line}
	} else {
		hash := fmt.Sprintf("%.8x", sha256.Sum256([]byte(id+" "+file+" "+subject)))
		run.prints[hash]++
		result["partialFingerprints"] = sarifObject{"primaryLocationLineHash": fmt.Sprintf("%s:%d", hash, run.prints[hash])}
	}
	run.results = append(run.results, result)
}

var digits = regexp.MustCompile(`\d+`)

func (rule sarifRule) describe(id string) sarifObject {
	// A report has a rank and no score, so each gets one from its band. An unrated
	// advisory counts as high, lest a threshold hide it.
	score := cmp.Or(map[string]string{"malware": "10.0", "critical": "9.5", "medium": "5.5", "low": "2.0"}[rule.severity], "8.0")
	// Short enough for GitHub's 1,024 characters, however it is escaped.
	summary := sarifMessage(cmp.Or(plain.Line(rule.summary, 200), id))
	described := sarifObject{
		"id": id, "shortDescription": summary, "fullDescription": summary, "help": summary,
		"properties": sarifObject{"tags": []string{"security"}, "security-severity": score},
	}
	if page := advisoryPage(rule.id); page != "" {
		described["helpUri"] = page
		described["help"] = sarifObject{"text": "See " + page}
	}
	return described
}

// sarifFile is a relative URI within the repository. With no lockfile it is the
// manifest's, and with neither the settings', since a result must have one.
func (f facts) sarifFile(lockfile string) string {
	file := cmp.Or(path.Clean("/" + lockfile)[1:], path.Clean("/" + f.Manifest)[1:], "cordon.yaml")
	return strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(file))
}
