package compare

import (
	"bufio"
	"context"
	"io"
	"path"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
)

// maxNarrowed bounds the names that go on a runner's command line.
const maxNarrowed = 100

// A Tree is the part of a commit that Narrow reads.
type Tree interface {
	Files() []source.Entry
	WritePart(ctx context.Context, w io.Writer, paths map[string]bool) error
}

// Narrow returns the base names of the only test files that a mixture need run, since the base or the
// head has run the others with the same code. It returns nil if the change may reach further:
// through a helper, a fixture or a config, or because a test file imports another.
func (c Changes) Narrow(ctx context.Context, mixture Tree, suites *ecosystem.Suites) (names []string) {
	if suites == nil {
		return nil
	}
	for _, change := range c.Tests {
		names = append(names, path.Base(change.Path))
		if len(names) > maxNarrowed || !suites.Name.MatchString(path.Base(change.Path)) {
			return nil
		}
	}
	scripts := map[string]bool{}
	for _, f := range mixture.Files() {
		if _, config := ecosystem.IsRunnerConfig(catalog.All, f.Path); !config && suites.Source.MatchString(f.Path) && IsTest(f.Path, c.workdir) {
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
	imports := suites.Import.MatchReader(bufio.NewReader(text))
	_ = text.Close()
	if <-written != nil || imports {
		return nil
	}
	return names
}
