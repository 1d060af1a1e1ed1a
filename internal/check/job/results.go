package job

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"cordon/internal/sandbox"
)

// maxResultFiles bounds the files of JUnit XML that one run of the tests may write.
const maxResultFiles = 50_000

func (l *listening) eachResult(ctx context.Context, use func(name string, content io.Reader)) error {
	if len(l.results) == 0 {
		return nil
	}
	ctx, cancel := l.run.transferring(ctx)
	defer cancel()
	files := 0
	return l.run.sandbox.Collect(ctx, path.Join(sandbox.Workspace, l.run.Settings.Workdir), l.results, func(name string, _ int64, content io.Reader) error {
		files++
		if files > maxResultFiles {
			return fmt.Errorf("they are past the limit of %d files", maxResultFiles)
		}
		use(name, content)
		return nil
	})
}

// clearResults removes those that were committed, or that an earlier try left, since these tests did not write them.
func (l *listening) clearResults(ctx context.Context) {
	var old []string
	_ = l.eachResult(ctx, func(name string, _ io.Reader) { old = append(old, name) }) // If the sandbox has gone, the tests say so.
	for names := range slices.Chunk(old, 200) {
		_, _ = l.run.sandbox.Exec(ctx, sandbox.Command{Args: append([]string{"rm", "-f", "--"}, names...), Dir: l.run.Settings.Workdir, Timeout: minTransfer})
	}
}

func (l *listening) readResults(ctx context.Context) {
	locate := sync.OnceValue(l.locator)
	err := l.eachResult(ctx, func(_ string, content io.Reader) { l.ReadJUnit(l.runner, content, locate()) })
	if err != nil {
		l.run.warn("Not all the tests' results were read: %v.", err)
		l.ReadJUnit(l.runner, strings.NewReader(""), nil) // That leaves the run with no end.
	}
}

// locator returns a function that finds the commit's file for a path, or for a class such as com.acme.ShopTest$Inner.
func (l *listening) locator() func(fileOrClass string) string {
	byStem := map[string][]string{}
	for _, f := range l.run.Commit.Files() {
		if stem, _, dotted := strings.Cut(path.Base(f.Path), "."); dotted && len(byStem[stem]) < maxNamesakes {
			byStem[stem] = append(byStem[stem], f.Path)
		}
	}
	return func(name string) string {
		if file := l.run.inCommit(name); file != "" || len(name) > maxClassName {
			return file
		}
		name, _, _ = strings.Cut(name, "$")
		// The last parts may be a class within the file.
		for parts := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '\\' }); len(parts) > 0; parts = parts[:len(parts)-1] {
			for _, file := range byStem[parts[len(parts)-1]] {
				if strings.HasSuffix("/"+strings.TrimSuffix(file, path.Ext(file)), "/"+path.Join(parts...)) {
					return file
				}
			}
		}
		return ""
	}
}

const maxNamesakes, maxClassName = 100, 300
