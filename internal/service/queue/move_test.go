package queue

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/api"
	"cordon/internal/host/store"
	"cordon/internal/service/backup"
	"cordon/internal/service/db"
)

// inUserFolders opens a queue with no CORDON_HOME. It has a check that is done, and one that runs on an upload.
func inUserFolders(t *testing.T) (b *bench, done, running string) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	home, err := store.Open("")
	must(t, err)
	must(t, os.MkdirAll(home.ServiceFolder(), 0o700))
	database, err := db.Open(filepath.Join(home.ServiceFolder(), "state.db"))
	must(t, err)
	b = benchOn(t, home, database, nil)
	done = b.add(api.CreateCheck{})
	j := <-b.started
	fmt.Fprintln(j.events.Started("", "test"), "said")
	for _, name := range []string{"kept", "not \xff text"} {
		_, err = j.dir.keep("", name, strings.NewReader("kept"))
		must(t, err)
	}
	b.end(j)
	up, err := b.Upload(strings.NewReader("commits"))
	must(t, err)
	running = b.add(api.CreateCheck{Upload: up.ID})
	<-b.started
	b.Close()
	return b, done, running
}

func (b *bench) isWhole(done, running string) {
	b.t.Helper()
	var got strings.Builder
	must(b.t, b.Log(done, "", "test", &got))
	for _, path := range []string{b.path(done, "out/artifacts/kept"), b.path(done, "out/artifacts/not \xff text"), b.path(running, uploadFile)} {
		content, err := os.ReadFile(path)
		must(b.t, err)
		got.Write(content)
	}
	equal(b.t, "the log, the artifacts and the upload", got.String(), "said\nkeptkeptcommits")
}

func TestChecksOutliveTheCache(t *testing.T) {
	b, done, running := inUserFolders(t)
	must(t, os.RemoveAll(b.config.Base.Store.Home()))
	b.open(b.config)
	b.isWhole(done, running)

	// With its files gone all the same, a check still has its report.
	must(t, os.RemoveAll(b.dir))
	b.restart()
	refused(t, b.Log(done, "", "test", io.Discard), api.NotFound, "has not begun")
	var last api.CheckEvent
	must(t, b.Follow(t.Context(), done, true, func(e api.CheckEvent) error { last = e; return nil }))
	equal(t, "its end", last.Done.ID, done)
}

func TestChecksAreMovedOutOfTheCache(t *testing.T) {
	for name, failures := range map[string][]error{
		"one file system":           nil,
		"two":                       {syscall.EXDEV, syscall.EXDEV},
		"interrupted after a move":  {nil, syscall.EIO},
		"interrupted during a copy": {syscall.EXDEV, syscall.EIO, syscall.EXDEV, syscall.EXDEV},
	} {
		t.Run(name, func(t *testing.T) {
			b, done, running := inUserFolders(t)
			home := b.config.Base.Store
			must(t, os.Rename(b.dir, home.CachedChecksFolder()))
			backsUp := func() {
				t.Helper()
				copied := filepath.Join(t.TempDir(), "copy")
				must(t, backup.Make(t.Context(), home, copied))
				equal(t, "the backup's upload", diskUse(filepath.Join(copied, "checks-v1", running, uploadFile)), int64(len("commits")))
			}
			backsUp()

			t.Cleanup(func() { rename = os.Rename })
			rename = func(from, to string) (err error) {
				if len(failures) > 0 {
					err, failures = failures[0], failures[1:]
				}
				if err == nil {
					return os.Rename(from, to)
				}
				return err
			}
			if strings.HasPrefix(name, "interrupted") {
				if _, err := Open(b.config); err == nil || backup.Make(t.Context(), home, filepath.Join(t.TempDir(), "half")) == nil {
					t.Fatal("half of the files passed for all")
				}
			}
			if name == "interrupted during a copy" {
				must(t, os.MkdirAll(b.path(done), 0o700))
				must(t, os.WriteFile(b.path(done, eventsFile), []byte(`{"sta`), 0o600))
			}
			b.open(b.config)
			b.isWhole(done, running)
			left, _ := filepath.Glob(home.CachedChecksFolder() + "*")
			equal(t, "left in the cache", len(left), 0)
			backsUp()
		})
	}
}
