package scan

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
)

const (
	// privileged are the events that a stranger can cause, and whose runs have the repository's secrets.
	privileged = "pull_request_target workflow_run issue_comment issues discussion discussion_comment"
	event      = `\bgithub\.event\.(?:[\w*-]+\.)*`
)

var (
	workflowFile = pattern(`(?i)^\.(?:github|gitea|forgejo)/workflows/[^/]+\.ya?ml$|(?:^|/)action\.ya?ml$`)
	expression   = pattern(`(?s)\$\{\{((?:'[^']*'|.)*?)\}\}`)
	indexed      = pattern(`\[(?:'([^']*)'|([\d*]+))\]`)
	// A comparison or a test gives only true or false.
	tested     = pattern(`'[^']*'|\b(?:contains|startswith|endswith)\([^()]*\)|[\w.*-]+[!=]=[\w.*-]*|[!=]=[\w.*-]+`)
	freeText   = pattern(event + `(?:title|body|message|page_name|description|display_title)\b|\btojson\(github(?:\.event(?:\.(?:pull_request|issue|comment|review|discussion|commits|head_commit))?)?\)`)
	chosenName = pattern(`\bgithub\.head_ref\b|` + event + `(?:head\.(?:ref|label)|head_branch|head\.repo\.default_branch|(?:author|committer)\.(?:name|email))\b`)
	fromEnv    = pattern(`\benv\.([\w-]+)`)
	ofHead     = pattern(`pull_request\.(?:head\.|merge_commit_sha)|github\.head_ref|workflow_run\.head_|\bpull/`)
	allSecrets = pattern(`tojson\(secrets\)`)
)

// expressions returns those in a value, each spelled in one way.
func expressions(value string) (all []string, offsets []int) {
	for _, m := range expression().FindAllStringSubmatchIndex(value, -1) {
		text := strings.ToLower(strings.Join(strings.Fields(value[m[2]:m[3]]), ""))
		all, offsets = append(all, indexed().ReplaceAllString(text, ".$1$2")), append(offsets, m[0])
	}
	return all, offsets
}

// workflowChanges reads a workflow of GitHub's, Gitea's or Forgejo's, or an action.
func workflowChanges(name, before, after string) []fact {
	if !workflowFile().MatchString(name) {
		return nil
	}
	was, _ := parse(ecosystem.YAML, before)
	is, err := parse(ecosystem.YAML, after)
	if err != nil {
		return []fact{review("", 1, "cordon cannot tell what this workflow does, because %v", err)}
	}
	facts := since(workflowFacts(was), workflowFacts(is))
	if len(was.under("permissions jobs.*.permissions")) > 0 && len(is) > 0 && len(is.under("permissions jobs.*.permissions")) == 0 {
		facts = append(facts, review("", 1, "the workflow no longer limits its token's permissions"))
	}
	return facts
}

func workflowFacts(all settings) (facts []fact) {
	var open []string
	for _, s := range all.under("on") {
		name := s.value
		if len(s.path) > 1 && !isIndex(s.path[1]) {
			name = s.path[1]
		}
		if !among(name, privileged) || slices.Contains(open, name) {
			continue
		}
		open = append(open, name)
		if among(name, "pull_request_target workflow_run") {
			facts = append(facts, review(name, s.line, "the workflow runs on %s, which gives it the repository's secrets for a stranger's pull request", name))
		}
	}
	granted := map[string]bool{}
	for _, s := range all.under("permissions jobs.*.permissions") {
		scope := strings.Replace(s.path[len(s.path)-1], "permissions", "everything", 1)
		if strings.HasPrefix(strings.ToLower(s.value), "write") && !granted[scope] {
			granted[scope] = true
			facts = append(facts, review(scope, s.line, "the workflow's token may now write %s", quote(scope)))
		}
	}
	for _, s := range all {
		list, _ := expressions(s.value)
		if slices.ContainsFunc(list, allSecrets().MatchString) {
			sends := slices.ContainsFunc(all, func(s setting) bool {
				return len(s.path) > 0 && among(s.path[len(s.path)-1], "run uses") && sender().MatchString(s.value)
			})
			facts = append(facts, review("secrets", s.line, "the workflow takes all of the repository's secrets at once").dangerIf(sends))
			break
		}
	}
	names, jobs := all.under("jobs").by(2)
	shared := variables(all.under("env"))
	for _, name := range names {
		facts = append(facts, job{jobs[name], shared, open}.facts()...)
	}
	_, action := all.under("runs").by(1)
	return append(facts, job{settings: action["runs"]}.facts()...)
}

var sender = pattern(`\b(?:curl|wget|nc|base64|upload-artifact)\b`)

// variables has the expressions in each, joined.
func variables(env settings) map[string]string {
	all := map[string]string{}
	for _, s := range env {
		list, _ := expressions(s.value)
		all[s.path[len(s.path)-1]] += strings.Join(list, " ") + " "
	}
	return all
}

type job struct {
	settings
	// shared has the workflow's variables, and open its privileged events.
	shared map[string]string
	open   []string
}

func (j job) facts() (facts []fact) {
	for _, s := range j.under("runs-on strategy.matrix") {
		if strings.Contains(strings.ToLower(s.value), "self-hosted") || slices.Equal(s.path, []string{"runs-on", "group"}) {
			facts = append(facts, review("runner", s.line, "a job runs on a self-hosted runner, and so on one of the project's own machines"))
			break
		}
	}
	// What a condition or an approval lets through cannot be told from the file.
	unguarded := len(j.open) > 0 && len(j.under("if needs environment")) == 0
	own := variables(j.under("env"))
	names, steps := j.under("steps").by(2)
	checkout := -1
	for _, name := range names {
		step := steps[name]
		env := variables(step.under("env"))
		resolve := func(text string) string {
			return fromEnv().ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(env[name[4:]], own[name[4:]], j.shared[name[4:]]) })
		}
		scripts := step.under("run with.script")
		for _, s := range scripts {
			facts = append(facts, injections(s, resolve, unguarded && step.under("if") == nil)...)
			if list, _ := expressions(s.value); slices.ContainsFunc(list, func(e string) bool { return strings.HasPrefix(e, "secrets.") && e != "secrets.github_token" }) && sender().MatchString(s.value) {
				facts = append(facts, review(s.value, s.line, "a step puts a secret into a command that encodes or sends data"))
			}
		}
		if line := checksOutHead(step, resolve); line > 0 && len(j.open) > 0 && checkout < 0 {
			checkout = len(facts)
			facts = append(facts, review("checkout", line, "a job that has the repository's secrets, on %s, checks out the pull request's code", strings.Join(j.open, " and ")))
		}
		if checkout >= 0 && unguarded && slices.Contains(j.open, "pull_request_target") && runsCheckout(step) {
			facts[checkout] = facts[checkout].dangerIf(true)
		}
	}
	return facts
}

// injections finds a stranger's text where it becomes part of a script.
func injections(script setting, resolve func(string) string, grave bool) (facts []fact) {
	list, offsets := expressions(script.value)
	lines := indexLines(script.value)
	for i, text := range list {
		text = tested().ReplaceAllString(resolve(text), "")
		if field := cmp.Or(freeText().FindString(text), chosenName().FindString(text)); field != "" {
			facts = append(facts, review(field, script.line+lines.at(offsets[i])-1, "a script has %s written into it, so whoever chooses that text can run commands", quote(field)).
				dangerIf(grave && freeText().MatchString(text)))
		}
	}
	return facts
}

// checksOutHead returns the line at which a step does so, or 0.
func checksOutHead(step settings, resolve func(string) string) int {
	for _, s := range step.under("with.ref with.repository run") {
		list, _ := expressions(s.value)
		names := ofHead().MatchString(resolve(strings.Join(list, " ")) + " " + s.value)
		if s.path[0] == "with" && names && strings.Contains(strings.ToLower(step.under("uses").joined()), "checkout") {
			return s.line
		}
		for _, words := range readShell(expression().ReplaceAllString(s.value, "x")).calls {
			if slices.Contains(words, "checkout") && (words[0] == "gh" || words[0] == "git" && names) {
				return s.line
			}
		}
	}
	return 0
}

// builders run what a checkout tells them to.
const builders = "npm pnpm yarn bun make cargo go mvn gradle pip uv poetry tox nox pytest bundle rake composer dotnet jest vitest"

func runsCheckout(step settings) bool {
	script := readShell(expression().ReplaceAllString(step.under("run").joined(), "x"))
	return strings.HasPrefix(step.under("uses").joined(), "./") ||
		slices.ContainsFunc(script.calls, func(words []string) bool {
			return among(words[0], builders) || among(words[0], interpreters) || strings.HasPrefix(words[0], "./")
		})
}
