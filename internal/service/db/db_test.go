package db

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"cordon/internal/testbed"
)

func TestMigrations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a ?#% b.db")
	release := func(steps ...string) ([]int, error) {
		files := fstest.MapFS{}
		for i, step := range steps {
			files["migrations/"+string(rune('1'+i))+".sql"] = &fstest.MapFile{Data: []byte(step)}
		}
		db, err := open(path, files)
		if err != nil {
			return nil, err
		}
		defer db.Close()
		return Documents[int](t.Context(), db, "SELECT n FROM t ORDER BY n")
	}
	const first, second = "CREATE TABLE t (n); INSERT INTO t VALUES (1);", "INSERT INTO t VALUES (2);"
	_, err := release(first)
	testbed.Must(t, err)
	if _, err := release(first, second, "NOT SQL;"); err == nil {
		t.Error("a broken migration passed")
	}
	if rows, err := release(first); err != nil || len(rows) != 1 {
		t.Errorf("after a broken migration: %v, %v", rows, err)
	}
	for range 2 {
		if rows, err := release(first, second); err != nil || len(rows) != 2 {
			t.Errorf("after an upgrade: %v, %v", rows, err)
		}
	}
	if _, err := release(first); err == nil || !strings.Contains(err.Error(), "newer cordon") {
		t.Errorf("after a downgrade: %v", err)
	}
}
