package testout

import (
	"path"
	"regexp"
	"strings"
)

var (
	// stackPlace matches a file and a line, as stacks and TAP's diagnostics give them.
	stackPlace = regexp.MustCompile(`([\w@+./-]+\.(?:[cm]?[jt]sx?|go)):(\d+)`)
	// goPlace matches the start of what a Go test logs, and of the compiler's errors.
	goPlace = regexp.MustCompile(`^([\w@+./-]+\.go):(\d+):`)
	// foreignCode matches the paths of dependencies and of toolchains.
	foreignCode = regexp.MustCompile(`node_modules/|/pkg/mod/|/src/(?:runtime|testing|internal)/|^internal/|^testing/`)
)

// locate takes the first place in the project's own code that a failure's text names.
func (m *message) locate(text string) {
	if m == nil || m.file != "" || !strings.Contains(text, ":") {
		return
	}
	if match := stackPlace.FindStringSubmatch(text); match != nil && !foreignCode.MatchString(match[1]) {
		m.file = strings.Clone(clip(strings.TrimPrefix(match[1], "//"), maxName))
		m.line, _, _ = cutNumber(match[2])
	}
}

// addPlaced adds a line of Go's, which names a file of the package in folder by its base name alone.
func (m *message) addPlaced(l line, folder string) {
	if m == nil {
		return
	}
	if match := goPlace.FindStringSubmatch(l.text); match != nil && m.file == "" {
		m.file = clip(path.Join(folder, match[1]), maxName)
		m.line, _, _ = cutNumber(match[2])
	} else if strings.HasPrefix(l.text, "\t/") || strings.HasPrefix(l.text, "/") {
		m.locate(l.text)
	}
	m.add(l)
}

// folderOf returns the folder of a Go package, or its import path if no module of the project has it.
func (l Layout) folderOf(pkg string) string {
	for module := pkg; module != "." && module != "/"; module = path.Dir(module) {
		if folder, ok := l.Modules[module]; ok {
			return path.Join(folder, pkg[len(module):])
		}
	}
	return pkg
}
