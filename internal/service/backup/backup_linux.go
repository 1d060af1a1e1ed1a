// Package backup copies what a service must not lose, while it runs. It trusts the
// service's folders, and changes nothing in them.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/host/store"
	"cordon/internal/service/db"
)

// Make creates a folder that works as a CORDON_HOME. It appears whole or not at all.
func Make(ctx context.Context, from *store.Store, to string) error {
	service, checks := from.ServiceFolder(), from.ChecksFolder()
	records := filepath.Join(service, "state.db")
	if _, err := os.Stat(records); err != nil {
		return fmt.Errorf("found no service's records (%w); run this as its user, and with its CORDON_HOME", err)
	} else if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s is there already; name a new folder", to)
	}
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(to), filepath.Base(to)+".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	dir, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer dir.Close()
	c := copier{copies: map[identity]string{}}
	c.draft, err = dir.Stat()
	if err != nil {
		return err
	}
	// No service may have started since an upgrade, or one may have been interrupted while it moved these.
	if cached, err := os.Stat(from.CachedChecksFolder()); err == nil {
		if current, err := os.Stat(checks); err == nil && !os.SameFile(cached, current) {
			return fmt.Errorf("the checks' files are being moved to %s; start the service, and then back it up", checks)
		}
		checks = from.CachedChecksFolder()
	}
	// The records go first, so that every check which they call done has all its files.
	for _, folder := range []string{service, checks} {
		c.own = folder == service
		if err := c.copy(ctx, folder, filepath.Join(draft, filepath.Base(folder))); err != nil {
			return err
		}
	}
	// A check that was removed meanwhile has lost them. And a backup cannot know which keys
	// will have been revoked when it is restored, so each waits to be enabled.
	const amend = `ATTACH ? AS live; DELETE FROM main.checks WHERE id NOT IN (SELECT id FROM live.checks);
		UPDATE main.keys SET document = json_set(document, '$.disabled', json('true'))`
	copied := filepath.Join(draft, filepath.Base(service), "state.db")
	if err := execute(ctx, copied, "rw", amend, db.Address(records, "ro")); err != nil {
		return err
	} else if err := unix.Syncfs(int(dir.Fd())); err != nil {
		return err
	}
	return os.Rename(draft, to)
}

// execute migrates nothing, since a backup may be for the way back from an upgrade.
func execute(ctx context.Context, path, mode, statements string, args ...any) error {
	handle := db.Connect(path, mode)
	_, err := handle.ExecContext(ctx, statements, args...)
	if err := errors.Join(err, handle.Close()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// identity tells a file from a later one with its inode.
type identity struct {
	device, inode uint64
	changed       syscall.Timespec
}

type copier struct {
	draft fs.FileInfo
	// own says that cordon chose the files' names. A pull request's artifact is never opened as a database.
	own bool
	// copies has the files with several names, as snapshots share theirs.
	copies map[identity]string
}

// transient reports whether a path is of use only to the service that made it. So is the
// main key, which may have been replaced, for a leak, by the time of a restore.
func transient(path string) bool {
	for _, end := range []string{"lock", "api-key", "service.log", "saved/work", "saved/steps", "state.db-wal", "state.db-shm"} {
		if strings.HasSuffix(path, "/service-v1/"+end) {
			return true
		}
	}
	return strings.HasSuffix(path, "/volume.db-wal") || strings.HasSuffix(path, "/volume.db-shm") || strings.Contains(path, "/service-v1/volumes/unfinished.")
}

// copy passes over what has gone. A snapshot or a volume goes, or is replaced, by a rename
// of its folder, so one that is the same folder afterwards was whole all the while.
func (c copier) copy(ctx context.Context, from, to string) error {
	for ctx.Err() == nil {
		before, err := os.Stat(from)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		err = c.copyOnce(ctx, from, to, before)
		if after, _ := os.Stat(from); os.SameFile(before, after) {
			return err
		} else if err := os.RemoveAll(to); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (c copier) copyOnce(ctx context.Context, from, to string, info fs.FileInfo) error {
	switch {
	case os.SameFile(info, c.draft):
		return fmt.Errorf("a backup cannot lie in what it copies; name a folder outside %s", filepath.Dir(from))
	case c.own && transient(to):
		return nil
	case info.IsDir():
		entries, err := os.ReadDir(from)
		err = errors.Join(err, os.Mkdir(to, 0o700), os.Chmod(to, info.Mode().Perm()))
		for i := 0; i < len(entries) && err == nil; i++ {
			err = c.copy(ctx, filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name()))
		}
		return err
	case !info.Mode().IsRegular():
		return nil // The socket.
	case c.own && strings.HasSuffix(from, ".db"):
		if err := execute(ctx, from, "ro", `VACUUM INTO ?`, to); err != nil {
			return err
		}
		return os.Chmod(to, 0o600)
	}
	if stat := info.Sys().(*syscall.Stat_t); stat.Nlink > 1 {
		id := identity{stat.Dev, stat.Ino, stat.Mtim}
		if os.Link(c.copies[id], to) == nil {
			return nil
		}
		c.copies[id] = to
	}
	return store.CopyFile(from, to, info.Mode().Perm())
}
