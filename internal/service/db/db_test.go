package db

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/testbed"
)

func TestOnlyTheKnownVersionOpens(t *testing.T) {
	for found, why := range map[int]string{version: "<nil>", version + 1: "newer cordon", oldest - 1: "no release"} {
		path := filepath.Join(t.TempDir(), "a ?#% b.db")
		db, err := Open(path)
		testbed.Must(t, err)
		_, err = db.Exec(fmt.Sprint("PRAGMA user_version = ", found))
		testbed.Must(t, errors.Join(err, db.Close()))
		db, err = Open(path)
		testbed.Contains(t, fmt.Sprint(err), why)
		if err == nil {
			testbed.Must(t, db.Close())
		}
	}
}

func TestALostDatabaseIsRefused(t *testing.T) {
	losses := map[string]func(path string) error{
		"missing": os.Remove,
		"empty":   func(path string) error { return os.Truncate(path, 0) },
		"without a schema": func(path string) error {
			_ = os.Remove(path)
			blank := Connect(path, "rwc", "journal_mode(wal)")
			return errors.Join(blank.Ping(), blank.Close())
		},
	}
	for beside, refused := range map[string]bool{"volumes/vol1-a": true, "saved/snapshots/a": true, "saved/paused/a": true, "saved/work/a": false, "volumes/unfinished.a": false} {
		for loss, lose := range losses {
			dir := filepath.Join(t.TempDir(), "[a]")
			path := filepath.Join(dir, "state.db")
			open := func() error {
				db, err := Open(path)
				if err != nil {
					return err
				}
				return db.Close()
			}
			testbed.Must(t, errors.Join(os.Mkdir(dir, 0o700), open(), os.MkdirAll(filepath.Join(dir, beside), 0o700), open(), lose(path)))
			for range 2 { // A refusal must leave nothing that lets the next start through.
				if err := open(); (err != nil) != refused {
					t.Errorf("%s beside %s: %v", loss, beside, err)
				} else if refused {
					testbed.Contains(t, err.Error(), beside, "restore a backup")
				}
			}
		}
	}
}
