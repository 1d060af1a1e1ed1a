package python

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// The names that projects give to what their tests need, and then to what a developer does.
var testNames, devNames = []string{"test", "tests", "testing"}, []string{"dev", "develop", "development"}

// requirementsFiles lists the usual places of the requirements for one of some names.
func requirementsFiles(names []string) (files []string) {
	for _, name := range names {
		files = append(files, "requirements-"+name+".txt", "requirements_"+name+".txt", "requirements."+name+".txt", name+"-requirements.txt",
			name+"_requirements.txt", "requirements/"+name+".txt", name+"/requirements.txt")
	}
	return files
}

// gather works out what the tests need. Where the project names nothing for its tests, it goes by tox
// or nox, then by the base's CI, and last by what a developer installs.
func (p *project) gather(ctx context.Context) error {
	w := &p.wants
	size := func() int { return len(w.requirements) + len(w.extras) + len(w.groups) }
	for _, source := range []struct {
		from string
		want func(context.Context) error
	}{
		{"the names that are usual for tests", func(ctx context.Context) error { return errors.Join(p.wantNamed(ctx, testNames), p.wantTox(ctx)) }},
		{"noxfile.py", p.wantNox}, {"the base's workflows", p.wantCI},
		{"the names that are usual for development", func(ctx context.Context) error { return p.wantNamed(ctx, devNames) }},
	} {
		if err := source.want(ctx); err != nil {
			return err
		} else if size() > 0 {
			p.wantsFrom = source.from
			break
		}
	}
	for _, name := range []string{"requirements.txt", "requirements/base.txt"} {
		// Beside a manifest that names dependencies, it is often for the documentation.
		if p.Has(name) && p.lock.file == "" && (len(p.declared("")) == 0 || size() == 0) {
			if err := p.wantFile(ctx, name, &w.requirements); err != nil {
				return err
			}
		}
	}
	if p.lock.file == uvLock {
		return nil
	}
	return p.expand(ctx)
}

// expand adds what the manifest declares: the dependencies, and those of each extra and group, which may name more.
func (p *project) expand(ctx context.Context) error {
	w := &p.wants
	err := p.wantAll(ctx, p.declared(""))
	for i := 0; i < min(len(w.groups), maxIncluded) && err == nil; i++ {
		for name, entries := range p.manifest.Groups {
			for _, entry := range entries {
				if included := table[string](entry, "include-group"); included != "" && normalize(name) == w.groups[i] {
					w.groups = plain.Union(w.groups, []string{normalize(included)})
				}
			}
		}
		err = p.wantAll(ctx, p.grouped(w.groups[i]))
	}
	for i := 0; i < min(len(w.extras), maxIncluded) && err == nil; i++ {
		err = p.wantAll(ctx, p.declared(w.extras[i]))
	}
	return err
}

// declared returns the requirements of an extra or, if that is empty, of the project itself.
func (p *project) declared(extra string) (all []string) {
	if m := p.manifest.Project; m != nil && extra == "" {
		all = m.Dependencies
	} else if m != nil {
		all = byName(m.Extras, extra)
	}
	if extra == "" {
		return slices.Concat(all, lines(p.setupCfg["options"]["install_requires"]), poetry(table[map[string]any](p.manifest.Tool, "poetry", "dependencies")), p.pipfile("packages"))
	}
	return slices.Concat(all, lines(byName(p.setupCfg["options.extras_require"], extra)), texts(byName(table[map[string]any](p.manifest.Tool, "poetry", "extras"), extra)))
}

// grouped returns the requirements of a dependency group, in any manager's spelling.
func (p *project) grouped(group string) []string {
	tool := p.manifest.Tool
	all := slices.Concat(texts(byName(p.manifest.Groups, group)), poetry(table[map[string]any](tool, "poetry", "group", group, "dependencies")),
		texts(table[any](tool, "pdm", "dev-dependencies", group)), texts(table[any](tool, "hatch", "envs", group, "dependencies")))
	if group == "dev" {
		all = slices.Concat(all, poetry(table[map[string]any](tool, "poetry", "dev-dependencies")), texts(table[any](tool, "uv", "dev-dependencies")),
			texts(table[any](tool, "hatch", "envs", "default", "dependencies")), p.pipfile("dev-packages"))
	}
	return all
}

func (p *project) pipfile(section string) []string {
	return poetry(table[map[string]any](p.pipenv, section))
}

// byName looks a key up in any spelling.
func byName[T any](m map[string]T, name string) (value T) {
	for key, found := range m {
		if normalize(key) == name {
			return found
		}
	}
	return value
}

func (p *project) wantNamed(ctx context.Context, names []string) error {
	w := &p.wants
	for _, name := range names {
		if len(p.declared(name)) > 0 || p.isDynamic() && regexp.MustCompile(`["']`+name+`["']\s*[:\]]|\b`+name+`=\[`).MatchString(p.setupPy) {
			w.addExtras(name)
		}
		if len(p.grouped(name))+len(byName(p.manifest.Groups, name)) > 0 {
			w.groups = append(w.groups, name)
		}
	}
	for _, file := range requirementsFiles(names) {
		if !p.Has(file) {
			continue
		}
		if err := p.wantFile(ctx, file, &w.requirements); err != nil {
			return err
		}
	}
	return nil
}

// conditional matches a line of tox's that holds only for some environments, or has a substitution.
var conditional = regexp.MustCompile(`^[\w{}!,.-]+:\s|\{`)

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
		all := append(texts(env[key]), lines(strings.NewReplacer("{toxinidir}/", "", "{tox_root}/", "").Replace(p.tox["testenv"][key]))...)
		return slices.DeleteFunc(all, conditional.MatchString)
	}
	p.wants.addExtras(strings.Join(values("extras"), ","))
	for _, group := range values("dependency_groups") {
		p.wants.groups = plain.Union(p.wants.groups, []string{normalize(group)})
	}
	return p.wantAll(ctx, values("deps"))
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

func (p *project) wantCI(ctx context.Context) (err error) {
	for _, step := range p.steps {
		for _, words := range step.Commands {
			line := " " + strings.Join(words, " ")
			if _, rest, found := strings.Cut(line, "pip install "); found {
				err = cmp.Or(err, p.wantArguments(ctx, strings.Fields(rest), true))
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
