package gomod

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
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
	"sync"

	"golang.org/x/mod/module"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// Limits on what is read to learn the imports.
const (
	maxSourceTop   = 256 << 10
	maxSourceTotal = 256 << 20
	maxRounds      = 50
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
	bytes    int64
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
		if !plain.Within(dir, project.Dir) {
			continue
		}
		// A pattern starts at the deeper of the project's folder and the member's.
		member, _ := above(s.tree, dir, "go.mod")
		start := project.Dir
		if plain.Within(member, start) {
			start = member
		}
		if slices.Contains(l.members, member) && !slices.ContainsFunc(strings.Split(strings.TrimPrefix(dir+"/", start+"/"), "/"), passedOver) {
			s.add(visit{dir, true, true})
		}
	}
	for round := 0; len(s.queue) > 0; round++ {
		if round == maxRounds || s.readQueue(ctx) != nil {
			s.partial = true
			break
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

// archiver is a tree that gives many files for the price of one, as a tar stream.
type archiver interface {
	WritePart(ctx context.Context, w io.Writer, files map[string]bool) error
}

// readQueue reads the folders that are waiting, which may add more.
func (s *scan) readQueue(ctx context.Context) error {
	tree, ok := s.tree.(archiver)
	if !ok {
		return errors.ErrUnsupported
	}
	wanted, visits := map[string]bool{}, map[string][]visit{}
	for _, v := range s.queue {
		for _, file := range s.sources[v.dir] {
			if v.tests || !strings.HasSuffix(file, "_test.go") {
				wanted[file], visits[file] = true, append(visits[file], v)
			}
		}
	}
	s.queue = nil
	r, w := io.Pipe()
	var writer sync.WaitGroup
	writer.Go(func() { _ = w.CloseWithError(tree.WritePart(ctx, w, wanted)) })
	defer writer.Wait()
	defer r.Close()
	for archive := tar.NewReader(r); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.bytes += entry.Size
		if s.bytes > maxSourceTotal {
			return errors.New("too much source")
		}
		s.partial = s.partial || entry.Typeflag == tar.TypeSymlink
		top := make([]byte, min(entry.Size, maxSourceTop))
		if _, err := io.ReadFull(archive, top); err != nil {
			return err
		}
		for _, v := range visits[entry.Name] {
			s.read(entry.Name, top, v)
		}
	}
}

func (s *scan) read(file string, text []byte, v visit) {
	parsed, err := parser.ParseFile(token.NewFileSet(), "", text, parser.ImportsOnly|parser.SkipObjectResolution)
	s.partial = s.partial || (err != nil && len(text) == maxSourceTop)
	if parsed == nil || !parsed.Package.IsValid() || neverBuilt.Match(text[:parsed.Package-1]) {
		return
	}
	guest := build.Context{
		GOOS: "linux", GOARCH: runtime.GOARCH, Compiler: "gc", CgoEnabled: true, ReleaseTags: build.Default.ReleaseTags,
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil },
	}
	untagged, _ := guest.MatchFile(".", path.Base(file))
	untagged, s.hasTests = untagged && v.untagged, s.hasTests || strings.HasSuffix(file, "_test.go")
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
