package volume

import (
	"bufio"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/db"
)

// version is the schema's user_version.
const version = 1

//go:embed schema.sql
var schema string

// page is the unit in which the guest's disk counts. A volume may have an entry for each page of its size.
const page = 4096

// Volume is one volume. Readers see it as it was when they began, and never wait for a writer.
type Volume struct {
	ID, Name string
	MiB      int64
	// Err is why it cannot be used.
	Err error

	dir     string
	created time.Time
	db      *sql.DB
	writing sync.Mutex
	// revision counts the changes since it was opened, from 1.
	revision atomic.Int64
	deleted  atomic.Bool

	mu sync.Mutex
	// users has the IDs of the sandboxes that have it, running or paused. Only writer, if any, may change it.
	users  map[string]bool
	writer string
}

func connect(dir, mode string) *sql.DB {
	handle := db.Connect(filepath.Join(dir, "volume.db"), mode, "synchronous(full)", "journal_size_limit(1048576)")
	handle.SetConnMaxIdleTime(time.Minute)
	return handle
}

func create(dir string, mib int64) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	db := connect(dir, "rwc")
	_, err := db.Exec(schema + fmt.Sprintf(`INSERT INTO volume (size_mib, created_at) VALUES (%d, %d); COMMIT; PRAGMA journal_mode = wal`, mib, time.Now().UnixNano()))
	return errors.Join(err, db.Close())
}

func open(dir, id, name string) *Volume {
	v := &Volume{ID: id, Name: name, dir: dir, db: connect(dir, "rw"), users: map[string]bool{}}
	v.revision.Store(1)
	var found, created int64
	err := v.db.QueryRow(`PRAGMA user_version`).Scan(&found)
	if found > version {
		err = fmt.Errorf("a newer cordon wrote it (version %d, and this one knows %d)", found, version)
	} else if err == nil {
		err = v.db.QueryRow(`SELECT size_mib, created_at FROM volume`).Scan(&v.MiB, &created)
	}
	v.created = time.Unix(0, created).UTC()
	if err != nil {
		v.Err = fmt.Errorf("the volume %s cannot be read: %w", name, err)
	}
	return v
}

func (v *Volume) describe(ctx context.Context) api.Volume {
	v.mu.Lock()
	info := api.Volume{ID: v.ID, Name: v.Name, SizeMiB: v.MiB, CreatedAt: v.created, Writer: v.writer, Sandboxes: append([]string{}, slices.Sorted(maps.Keys(v.users))...)}
	v.mu.Unlock()
	if err := v.view(ctx, func(t *tree) error { return t.scan(`SELECT bytes FROM volume`, nil, &info.UsedBytes) }); err != nil {
		info.Error = err.Error()
	}
	return info
}

// view runs one transaction, which lasts only if use commits it.
func (v *Volume) view(ctx context.Context, use func(*tree) error) error {
	if v.Err != nil {
		return v.Err
	}
	tx, err := v.db.BeginTx(ctx, nil)
	if err == nil {
		defer func() { _ = tx.Rollback() }()
		err = use(&tree{tx: tx, volume: v, statements: map[string]*sql.Stmt{}, folders: map[string]bool{}})
	}
	if err != nil && v.deleted.Load() {
		return v.errDeleted()
	}
	return err
}

// update makes a change whole or not at all, and returns the new revision once it is on the disk.
func (v *Volume) update(ctx context.Context, change func(*tree) error) (revision int64, err error) {
	v.writing.Lock()
	defer v.writing.Unlock()
	err = v.view(ctx, func(t *tree) error {
		var bytes, entries int64
		if err := change(t); err != nil {
			return err
		} else if err := t.scan(`SELECT bytes, entries FROM volume`, nil, &bytes, &entries); err != nil {
			return err
		} else if bytes > v.MiB<<20 || entries > v.mostEntries() {
			return v.Full()
		}
		return t.tx.Commit()
	})
	if err != nil {
		return 0, err
	}
	return v.revision.Add(1), nil
}

func (v *Volume) mostEntries() int64 { return v.MiB << 20 / page }

// Full is the error of a change that would pass the volume's limit.
func (v *Volume) Full() error {
	return api.Errorf(api.DiskFull, "the volume %s is full: it may hold %d MiB in %d entries (size_mib); remove some files", v.Name, v.MiB, v.mostEntries())
}

// spool takes in a whole stream before any of it is used, so that a slow sender
// holds up no other writer. An empty one costs nothing.
type spool struct {
	volume *Volume
	left   int64
	file   *os.File
}

func (s *spool) Write(p []byte) (n int, err error) {
	s.left -= int64(len(p))
	if s.left < 0 {
		return 0, s.volume.Full()
	} else if s.file == nil {
		s.file, err = os.CreateTemp(filepath.Dir(s.volume.dir), unfinished)
		if err != nil {
			return 0, err
		}
		_ = os.Remove(s.file.Name()) // Or the next start will.
	}
	return s.file.Write(p)
}

func (s *spool) reader() io.Reader {
	if s.file == nil {
		return strings.NewReader("")
	}
	return bufio.NewReaderSize(io.NewSectionReader(s.file, 0, 1<<62), 64<<10)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
