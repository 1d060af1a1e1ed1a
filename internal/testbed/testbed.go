// Package testbed sets up the real parts that tests run on: cordon's programs,
// git repositories, a registry, and a network with no way out. Only tests import it.
package testbed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"
)

// Must stops the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skipIfShort is the only reason for which a test is skipped. Without -short, whatever is missing fails.
func skipIfShort(t testing.TB, need string) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need " + need)
	}
}

// Root returns the folder of go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working folder: %v", err)
	return ""
}

var build struct {
	once sync.Once
	err  error
}

// Programs returns the folder of cordon's programs, brought up to date. No sandbox
// starts without them, so this is where -short leaves out every test that needs one.
func Programs(t testing.TB) string {
	t.Helper()
	skipIfShort(t, "cordon's programs")
	root := Root(t)
	build.once.Do(func() {
		if os.Getenv("TESTBED_BUILT") != "" {
			return
		}
		// Packages are tested at the same time.
		lock := flock.New(filepath.Join(root, "Makefile"))
		build.err = lock.Lock()
		if build.err != nil {
			return
		}
		defer lock.Close()
		if output, err := exec.Command("make", "-C", root, "build").CombinedOutput(); err != nil {
			build.err = fmt.Errorf("make build: %w\n%s", err, output)
		}
	})
	Must(t, build.err)
	return filepath.Join(root, "bin")
}

// Files maps paths to contents.
type Files map[string]string

// Write creates the files under dir. One that starts with "#!" is executable.
func (files Files) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range files {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		if len(content) > 2 && content[:2] == "#!" {
			mode = 0o755
		}
		Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)))
	}
}

// Equal fails the test unless the values are the same.
func Equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Eventually waits until something holds. Its limit only turns a hang into a failure.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > 3*time.Minute {
			t.Fatal("never came true:", what)
		}
	}
}

// Text returns the content of a file.
func Text(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(text)
}
