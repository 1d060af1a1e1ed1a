package python

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

//go:embed cordon_results.py
var plugin []byte

var (
	ofPytest   = regexp.MustCompile(`(?m)pytest|^(?:async )?def test`)
	ofUnittest = regexp.MustCompile(`unittest|TestCase`)
)

const pytest = "python -m pytest"

// planTests chooses pytest, which runs unittest's tests too, unless nothing points to it.
func (p *project) planTests(ctx context.Context, recipe *ecosystem.Recipe) {
	test, files := &recipe.Test, testFiles(p.Project)
	test.Missing, test.Reconfigured = "no Python file is named like a test", p.reconfigured
	test.Listers = append(test.Listers, listTests)
	// The base's tests choose the runner, if it has any.
	base := p.Project
	base.Head, base.Paths = cmp.Or(p.Base, p.Head), p.BasePaths
	if ofBase := testFiles(base); len(ofBase) > 0 {
		files = ofBase
	} else {
		base = p.Project
	}
	if len(files) == 0 && len(p.pytestSettings()) == 0 {
		return
	}
	test.Command = pytest
	switch {
	case p.Has("manage.py") && !p.wants.has("pytest") && !p.wants.has("pytest-django") && !p.locks("pytest"):
		test.Command, test.From = "python manage.py test", "manage.py"
	case p.onlyUnittest(ctx, base.Head, files):
		test.Command = "python -m unittest discover"
		if dir, _, nested := strings.Cut(files[0], "/"); nested && !p.Has(dir+"/__init__.py") {
			test.Command += " -s " + ecosystem.Quote(path.Dir(files[0]))
		}
	case !p.wants.has("pytest") && !p.exports("pytest"):
		p.wants.requirements = append(p.wants.requirements, "pytest")
	}
	ini, _ := p.Head.ReadFile(ctx, path.Join(p.Dir, "pytest.ini"), maxManifest)
	settings := fmt.Sprint(p.pytestSettings(), string(plain.Decode(ini)))
	for _, name := range slices.Sorted(maps.Keys(pluginOptions)) {
		if pluginOptions[name].MatchString(settings) && !p.wants.has(name) && !p.exports(name) {
			p.wants.requirements = append(p.wants.requirements, name)
		}
	}
}

// pluginOptions match the settings with which pytest does not start, unless it has the plugin.
var pluginOptions = map[string]*regexp.Regexp{
	"pytest-cov": regexp.MustCompile(`--cov\b`), "pytest-asyncio": regexp.MustCompile(`asyncio[-_]mode`),
	"pytest-timeout": regexp.MustCompile(`\btimeout\s*[=:]\s*\d`), "pytest-xdist": regexp.MustCompile(`-n[ =]?(?:auto|logical|\d)|--numprocesses|--dist\b`),
}

// exports reports whether uv's or another flat lockfile will install a package. One that is only locked may be in a group that is not.
func (p *project) exports(name string) bool {
	if p.lock.file != uvLock {
		return p.lock.file == pyLock && p.locks(name)
	}
	all := slices.Concat(p.declared(""), p.grouped("dev"))
	for _, group := range p.wants.groups {
		all = append(all, p.grouped(group)...)
	}
	for _, extra := range p.wants.extras {
		all = append(all, p.declared(extra)...)
	}
	return slices.ContainsFunc(all, func(line string) bool { return strings.HasPrefix(nameOf(line), name) })
}

func (p *project) onlyUnittest(ctx context.Context, tree ecosystem.Tree, files []string) bool {
	if len(files) == 0 || len(p.pytestSettings()) > 0 || p.wants.has("pytest") || p.locks("pytest") {
		return false
	}
	for file := range p.Files() {
		if path.Base(file) == "conftest.py" {
			return false
		}
	}
	return !slices.ContainsFunc(files[:min(len(files), 10)], func(file string) bool {
		text, _ := tree.ReadFile(ctx, path.Join(p.Dir, file), maxManifest)
		text = plain.Decode(text)
		// unittest finds only the files whose names start with test.
		return ofPytest.Match(text) || !ofUnittest.Match(text) || !strings.HasPrefix(path.Base(file), "test")
	})
}

// pytestSettings has those that lie in files of other tools, by the file.
func (p *project) pytestSettings() map[string]any {
	settings := map[string]any{}
	if own := p.manifest.Tool["pytest"]; own != nil {
		settings["pyproject.toml"] = own
	}
	if own := p.setupCfg["tool:pytest"]; own != nil {
		settings["setup.cfg"] = own
	}
	if own := p.tox["pytest"]; own != nil {
		settings["tox.ini"] = own
	}
	if p.Has("pytest.ini") {
		settings["pytest.ini"] = true
	}
	return settings
}

func (p *project) reconfigured(ctx context.Context, before ecosystem.Tree) (changed []string) {
	earlier := &project{Project: ecosystem.Project{Head: before, Dir: p.Dir}}
	_ = earlier.readManifests(ctx) // What cannot be read differs.
	now, then := p.pytestSettings(), earlier.pytestSettings()
	for _, file := range []string{"pyproject.toml", "setup.cfg", "tox.ini"} {
		if !reflect.DeepEqual(now[file], then[file]) {
			changed = append(changed, "pytest in "+path.Join(p.Dir, file))
		}
	}
	return changed
}

// listTests has pytest load the plugin or, for any other command, has Python load it for both runners.
func listTests(_ context.Context, run ecosystem.TestRun) ecosystem.Listing {
	l := ecosystem.Listing{Files: map[string][]byte{"cordon_results.py": plugin}, Lists: map[string]string{"PYTHONPATH": run.Dir + ":"}}
	// Only a Python that has found the module names it to pytest, since a script may replace PYTHONPATH.
	start := "import os, cordon_results\nos.environ['PYTEST_PLUGINS'] = ','.join(filter(None, ['cordon_results', os.getenv('PYTEST_PLUGINS')]))\n"
	if run.Command == pytest {
		l.Lists["PYTEST_PLUGINS"] = "cordon_results,"
	} else {
		l.Files["sitecustomize.py"] = []byte(start + "cordon_results.follow_unittest()\n")
	}
	return l
}
