package gomod

import (
	"bytes"
	"context"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/module"

	"cordon/internal/ecosystem"
)

// Limits on what is read to learn the imports.
const (
	maxSourceSize  = 16 << 20
	maxSourceTotal = 256 << 20
	maxSources     = 20_000
	maxImports     = 20_000
	maxImportPath  = 500
)

// imports is what the packages under test take from outside the repository.
type imports struct {
	// external is true for a package that a build with no tags needs, and false for one that tags may add.
	external map[string]bool
	// partial says that some file was not read.
	hasTests, partial bool
}

// list returns the paths that keep accepts, a line each.
func (i *imports) list(keep func(name string) bool) []byte {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(i.external)) {
		if keep(name) {
			text = append(append(text, name...), '\n')
		}
	}
	return text
}

// visit is a folder to read. untagged says that a build with no tags reaches it.
type visit struct {
	dir             string
	tests, untagged bool
}

// scan follows imports through a commit's own packages.
type scan struct {
	imports
	*layout
	tree     ecosystem.Tree
	vendored bool
	paths    []string
	sources  map[string][]string
	queue    []visit
	seen     map[visit]bool
	// files and bytes count what has been read.
	files, bytes int
}

// readImports only parses the tops of files, and leaves their mistakes to the tests.
func (l *layout) readImports(ctx context.Context, project ecosystem.Project, vendored bool) (*imports, error) {
	s := &scan{imports: imports{external: map[string]bool{}}, layout: l, tree: project.Head, paths: project.Paths, vendored: vendored, sources: map[string][]string{}, seen: map[visit]bool{}}
	for _, file := range project.Paths {
		if strings.HasSuffix(file, ".go") && !passedOver(path.Base(file)) {
			s.sources[path.Dir(file)] = append(s.sources[path.Dir(file)], file)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(s.sources)) {
		if !within(dir, project.Dir) {
			continue
		}
		// A pattern starts at the deeper of the project's folder and the member's.
		member, _ := above(s.tree, dir, "go.mod")
		start := project.Dir
		if within(member, start) {
			start = member
		}
		if slices.Contains(l.members, member) && !slices.ContainsFunc(strings.Split(strings.TrimPrefix(dir+"/", start+"/"), "/"), passedOver) {
			s.add(visit{dir, true, true})
		}
	}
	for i := 0; i < len(s.queue) && ctx.Err() == nil; i++ {
		for _, file := range s.sources[s.queue[i].dir] {
			s.read(ctx, file, s.queue[i])
		}
	}
	return &s.imports, ctx.Err()
}

// passedOver reports whether "./..." skips a file or folder of that name.
func passedOver(name string) bool {
	return name == "testdata" || name == "vendor" || strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
}

func (s *scan) add(v visit) {
	if !s.seen[v] && !s.seen[visit{v.dir, true, true}] {
		s.seen[v], s.queue = true, append(s.queue, v)
	}
}

var neverBuilt = regexp.MustCompile(`(?m)^//(go:build| \+build) (ignore|tools)\s*$`)

func (s *scan) read(ctx context.Context, file string, v visit) {
	isTest := strings.HasSuffix(file, "_test.go")
	if isTest && !v.tests {
		return
	}
	if s.files++; s.files > maxSources || s.bytes > maxSourceTotal {
		s.partial = true
		return
	}
	text, err := s.tree.ReadFile(ctx, file, maxSourceSize)
	if s.bytes += len(text); err != nil {
		s.partial = true
		return
	}
	parsed, _ := parser.ParseFile(token.NewFileSet(), "", text, parser.ImportsOnly|parser.SkipObjectResolution)
	if parsed == nil || !parsed.Package.IsValid() || neverBuilt.Match(text[:parsed.Package-1]) {
		return
	}
	guest := build.Context{
		GOOS: "linux", GOARCH: runtime.GOARCH, Compiler: "gc", CgoEnabled: true, ReleaseTags: build.Default.ReleaseTags,
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil },
	}
	untagged, _ := guest.MatchFile(".", path.Base(file))
	untagged, s.hasTests = untagged && v.untagged, s.hasTests || isTest
	for _, spec := range parsed.Imports {
		name, _ := strconv.Unquote(spec.Path.Value)
		s.follow(name, untagged)
	}
}

func (s *scan) follow(name string, untagged bool) {
	if name == "C" {
		s.external["syscall"], name = s.external["syscall"] || untagged, "runtime/cgo"
	}
	if !plainImport(name) {
		return
	}
	for prefix := name; prefix != "."; prefix = path.Dir(prefix) {
		home, ok := s.homes[prefix]
		if !ok {
			continue
		}
		dir := path.Join(home, name[len(prefix):])
		if nearest, _ := above(s.tree, dir, "go.mod"); nearest == home && s.sources[dir] != nil {
			s.add(visit{dir, false, untagged})
			return
		}
		// It may be another module's, or lie behind a link.
		for ; dir != home && !s.partial; dir = path.Dir(dir) {
			_, s.partial = slices.BinarySearch(s.paths, dir)
		}
	}
	if dir := path.Join(s.root, "vendor", name); s.vendored && s.sources[dir] != nil {
		s.add(visit{dir, false, untagged})
	} else if len(s.external) < maxImports {
		s.external[name] = s.external[name] || untagged
	} else {
		s.partial = true
	}
}

// plainImport reports whether the go command, xargs and a Go file all take the name for one package.
func plainImport(name string) bool {
	return len(name) <= maxImportPath && module.CheckImportPath(name) == nil && name[0] != '-' && name[0] != '.' && !strings.Contains(name, "...") &&
		!slices.Contains([]string{"all", "std", "cmd", "tool", "work", "main"}, name)
}
