package python

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/workflow"
)

// Limits on the files that are read whole.
const (
	maxManifest = 4 << 20
	maxLockfile = 64 << 20
)

// project is what a folder's files say.
type project struct {
	ecosystem.Project
	manifest pyproject
	// setupCfg and tox hold the sections of those files. setupPy is that file's text.
	setupCfg, tox sections
	setupPy       string
	lock          lockfile
	steps         []workflow.Step
	wants         wants
	// wantsFrom says what named those of the tests.
	wantsFrom string
	pipenv    map[string]any
	// backends has the requirements for building the project.
	backends []string
}

type pyproject struct {
	Build *struct {
		Requires []string
		Backend  string `toml:"build-backend"`
	} `toml:"build-system"`
	Project *struct {
		Name         string
		Python       string `toml:"requires-python"`
		Dependencies []string
		Extras       map[string][]string `toml:"optional-dependencies"`
		Dynamic      []string
	}
	// A group's entry is a requirement, or a table that includes another group.
	Groups map[string][]any `toml:"dependency-groups"`
	Tool   map[string]any
}

// table returns what lies at a path of keys in decoded TOML, or the zero value.
func table[T any](value any, keys ...string) T {
	for _, key := range keys {
		m, _ := value.(map[string]any)
		value = m[key]
	}
	found, _ := value.(T)
	return found
}

// texts returns the strings of a value that is one, or a list.
func texts(value any) (all []string) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// sections is an INI file as Python's configparser reads it.
type sections map[string]map[string]string

func parseINI(text []byte) (sections, error) {
	file, err := ini.LoadSources(ini.LoadOptions{
		AllowPythonMultilineValues: true, IgnoreInlineComment: true, IgnoreContinuation: true, SkipUnrecognizableLines: true,
		PreserveSurroundedQuote: true, InsensitiveKeys: true, ReaderBufferSize: len(text) + 1,
	}, blankLines.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil))
	if err != nil {
		return nil, err
	}
	all := sections{}
	for _, section := range file.Sections() {
		all[section.Name()] = section.KeysHash()
	}
	return all, nil
}

// blankLines matches those that configparser allows within a value, comments included.
var blankLines = regexp.MustCompile(`(?m)^[ \t]*(?:[#;].*)?\n`)

// lines returns the entries of a value that has one to a line.
func lines(value string) (all []string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		if line != "" {
			all = append(all, line)
		}
	}
	return all
}

// readFile hands parse a file of the project's folder, and reports whether there is one.
func (p *project) readFile(ctx context.Context, name string, limit int64, parse func(text []byte) error) (bool, error) {
	return ecosystem.Read(ctx, p.Head, path.Join(p.Dir, name), limit, parse)
}

func read(ctx context.Context, of ecosystem.Project) (*project, error) {
	p := &project{Project: of, steps: workflow.Steps(ctx, of)}
	if err := p.readManifests(ctx); err != nil {
		return nil, err
	}
	if err := p.readLock(ctx); err != nil {
		return nil, err
	}
	return p, p.gather(ctx)
}

func (p *project) readManifests(ctx context.Context) error {
	for name, parse := range map[string]func([]byte) error{
		"pyproject.toml": func(text []byte) error { return ecosystem.ParseTOML(text, &p.manifest) },
		"Pipfile":        func(text []byte) error { return ecosystem.ParseTOML(text, &p.pipenv) },
		"setup.cfg":      func(text []byte) (err error) { p.setupCfg, err = parseINI(text); return err },
		"tox.ini":        func(text []byte) (err error) { p.tox, err = parseINI(text); return err },
		"setup.py":       func(text []byte) error { p.setupPy = string(text); return nil },
	} {
		if _, err := p.readFile(ctx, name, maxManifest, parse); err != nil {
			return err
		}
	}
	if text := table[string](p.manifest.Tool, "tox", "legacy_tox_ini"); p.tox == nil && text != "" {
		p.tox, _ = parseINI([]byte(text)) // It only ever suggests what to install.
	}
	return nil
}

// name is the project's own, or is empty.
func (p *project) name() string {
	if m := p.manifest.Project; m != nil {
		return normalize(m.Name)
	}
	return normalize(cmp.Or(table[string](p.manifest.Tool, "poetry", "name"), p.setupCfg["metadata"]["name"]))
}

// isPackage reports whether the project itself is to be installed.
func (p *project) isPackage() bool {
	tool := p.manifest.Tool
	switch {
	case table[any](tool, "uv", "package") == false, table[any](tool, "poetry", "package-mode") == false, table[any](tool, "pdm", "distribution") == false:
		return false
	case p.Has("setup.py") || p.wants.itself || slices.ContainsFunc(p.lock.packages, func(l locked) bool { return l.Source["editable"] == "." }):
		return true
	case p.manifest.Build != nil:
		return p.name() != ""
	}
	// With no build system, uv takes a project for an application. pip would try, and can only find a package under src.
	return p.name() != "" && p.lock.file != uvLock && (p.Has("src/"+strings.ReplaceAll(p.name(), "-", "_")+"/__init__.py") || p.setupCfg["options"] != nil)
}

// isDynamic reports whether only the project's build backend can say what it depends on.
func (p *project) isDynamic() bool {
	if m := p.manifest.Project; m != nil {
		return table[any](p.manifest.Tool, "poetry") == nil && (slices.Contains(m.Dynamic, "dependencies") || slices.Contains(m.Dynamic, "optional-dependencies"))
	}
	return strings.Contains(p.setupPy, "_require") || strings.Contains(p.setupPy, "**") || strings.Contains(p.setupPy, "pbr") || strings.HasPrefix(p.setupCfg["options"]["install_requires"], "file:")
}
