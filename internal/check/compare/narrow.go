package compare

import (
	"bufio"
	"context"
	"io"
	"path"
	"regexp"

	"cordon/internal/check/source"
)

// maxNarrowed bounds the names that go on a runner's command line.
const maxNarrowed = 100

var (
	// suiteName is that of a file that holds tests and nothing for others, and that no runner takes for an option.
	suiteName = regexp.MustCompile(`^\w[\w.-]*\.(?:test|spec)\.[cm]?[jt]sx?$`)
	// suiteImport is the end of a quoted path to such a file.
	suiteImport = regexp.MustCompile("\\.(?:test|spec)(?:\\.[cm]?[jt]sx?)?['\"`]")
	scriptFile  = regexp.MustCompile(`\.[cm]?[jt]sx?$`)
)

// A Tree is the part of a commit that Narrow reads.
type Tree interface {
	Files() []source.Entry
	WritePart(ctx context.Context, w io.Writer, paths map[string]bool) error
}

// Narrow returns the base names of the only test files that a mixture need run, since the base or the
// head has run the others with the same code. It returns nil if the change may reach further:
// through a helper, a fixture or a config, or because a test file imports another.
func (c Changes) Narrow(ctx context.Context, mixture Tree) (names []string) {
	for _, change := range c.Tests {
		if names = append(names, path.Base(change.Path)); len(names) > maxNarrowed || !suiteName.MatchString(path.Base(change.Path)) {
			return nil
		}
	}
	scripts := map[string]bool{}
	for _, f := range mixture.Files() {
		if scriptFile.MatchString(f.Path) && IsTest(f.Path, c.workdir) && !runnerConfig.MatchString(path.Base(f.Path)) {
			scripts[f.Path] = true
		}
	}
	text, w := io.Pipe()
	written := make(chan error)
	go func() {
		err := mixture.WritePart(ctx, w, scripts)
		_ = w.Close()
		written <- err
	}()
	imports := suiteImport.MatchReader(bufio.NewReader(text))
	if _ = text.Close(); <-written != nil || imports {
		return nil
	}
	return names
}
