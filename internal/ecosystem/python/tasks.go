package python

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/workflow"
	"cordon/internal/plain"
)

var (
	// conditional matches a line of tox's that holds only for some environments, or has a substitution.
	conditional = regexp.MustCompile(`^[\w{}!,.-]+:\s|\{`)
	reference   = regexp.MustCompile(`\{\[([\w:.-]+)\](\w+)\}`)
)

// toxLines returns those of a key in [testenv] that hold for every environment, or that name an extra after their own.
func (p *project) toxLines(key string) (all []string) {
	text := reference.ReplaceAllStringFunc(p.tox["testenv"][key], func(text string) string {
		named := reference.FindStringSubmatch(text)
		return p.tox[named[1]][named[2]]
	})
	for _, line := range lines(strings.NewReplacer("{toxinidir}/", "", "{tox_root}/", "").Replace(text)) {
		if factor, extra, _ := strings.Cut(line, ": "); key == "extras" && factor == extra {
			line = extra
		}
		all = append(all, line)
	}
	return all
}

func (p *project) wantTox(ctx context.Context) error {
	env := table[map[string]any](p.manifest.Tool, "tox", "env_run_base")
	if _, err := p.readFile(ctx, "tox.toml", maxManifest, func(text []byte) error {
		var file map[string]any
		err := ecosystem.ParseTOML(text, &file)
		env = table[map[string]any](file, "env_run_base")
		return err
	}); err != nil {
		return err
	}
	values := func(key string) []string {
		all := append(texts(env[key]), p.toxLines(key)...)
		return slices.DeleteFunc(all, conditional.MatchString)
	}
	p.wants.addExtras(strings.Join(values("extras"), ","))
	for _, group := range values("dependency_groups") {
		p.wants.groups = plain.Union(p.wants.groups, []string{normalize(group)})
	}
	// What only a server of git's has is most often a plugin for one job among many.
	return p.wantAll(ctx, slices.DeleteFunc(values("deps"), func(line string) bool { return helpers.MatchString(nameOf(line)) || strings.HasPrefix(line, "git+") }))
}

var (
	noxSession = regexp.MustCompile(`(?s)\ndef (?:tests?|unit\w*|pytest)\(.*?(?:\n(?:@|def )|$)`)
	noxInstall = regexp.MustCompile(`session\.install\(([^)]*)\)`)
	literal    = regexp.MustCompile(`(?:^|[\s,])["']([^"'{}]*)["']`)
)

// wantNox reads the literal arguments of the installs in the session for tests. The file is not run.
func (p *project) wantNox(ctx context.Context) error {
	var session string
	_, err := p.readFile(ctx, "noxfile.py", maxManifest, func(text []byte) error {
		session = noxSession.FindString(string(text))
		return nil
	})
	for _, call := range noxInstall.FindAllStringSubmatch(session, maxIncluded) {
		var words []string
		for _, word := range literal.FindAllStringSubmatch(call[1], -1) {
			words = append(words, word[1])
		}
		err = cmp.Or(err, p.wantArguments(ctx, words, true))
	}
	return err
}

var runsTests = regexp.MustCompile(`(?i)test|\b(?:tox|nox)\b`)

// wantCI takes the installs of the jobs that test.
func (p *project) wantCI(ctx context.Context) (err error) {
	tests := map[[2]string]bool{}
	for _, step := range p.steps {
		job := [2]string{step.File, step.Job}
		tests[job] = tests[job] || runsTests.MatchString(fmt.Sprint(step.Job, step.Commands))
	}
	for _, step := range slices.DeleteFunc(slices.Clone(p.steps), func(s workflow.Step) bool { return !tests[[2]string{s.File, s.Job}] }) {
		for _, words := range step.Commands {
			line := " " + strings.Join(words, " ")
			if _, rest, found := strings.Cut(line, "pip install "); found {
				err = cmp.Or(err, p.wantArguments(ctx, strings.Fields(rest), true))
			} else if strings.Contains(line, " poetry install") && len(p.grouped("dev")) > 0 { // Poetry installs that group unasked.
				p.wants.groups = plain.Union(p.wants.groups, []string{"dev"})
				err = cmp.Or(err, p.wantArguments(ctx, words, false))
			} else if strings.Contains(line, " uv sync") || strings.Contains(line, " uv run") || strings.Contains(line, " poetry install") {
				err = cmp.Or(err, p.wantArguments(ctx, words, false))
			}
		}
	}
	return err
}

// helpers matches the packages that CI installs in order to install or to publish.
var helpers = regexp.MustCompile(`^(?:pip|uv|poetry|pdm|pipenv|hatch|flit|tox.*|nox|build|twine|wheel|virtualenv|coveralls|codecov|pre-commit)$`)

// wantArguments takes those of an installer. With packages, a bare word is one.
func (p *project) wantArguments(ctx context.Context, words []string, packages bool) error {
	w := &p.wants
	for i := 0; i < len(words); i++ {
		flag, value, joined := strings.Cut(words[i], "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		var err error
		switch flag {
		case "-r", "--requirement", "-c", "--constraint":
			if p.Has(path.Clean(value)) {
				err = p.wantAll(ctx, []string{flag + " " + value})
			}
		case "--extra", "--extras", "-E":
			w.addExtras(value)
		case "--group", "--with":
			if len(p.grouped(normalize(value))) > 0 {
				w.groups = plain.Union(w.groups, []string{normalize(value)})
			}
		case "--all-extras":
			if m := p.manifest.Project; m != nil {
				w.addExtras(strings.Join(slices.Sorted(maps.Keys(m.Extras)), ","))
			}
			continue
		case "-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--python", "--only-binary", "--no-binary", "--upgrade-strategy":
		default:
			if word := words[i]; packages && (strings.HasPrefix(word, ".") && folder.MatchString(word) || nameOf(word) != "" && !helpers.MatchString(nameOf(word))) {
				err = p.wantAll(ctx, []string{word})
			}
			joined = true
		}
		if err != nil {
			return err
		} else if !joined {
			i++
		}
	}
	return nil
}
