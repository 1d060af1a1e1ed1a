package python

import (
	"context"
	"errors"
	"regexp"
	"slices"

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
