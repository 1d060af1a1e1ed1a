// Package db opens the service's SQLite database and brings its schema up to
// date. It trusts the file, which only the user who runs cordon can write.
package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	_ "modernc.org/sqlite" // The driver.
)

// The schema's version is the number of these that have run. One that has been
// released is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Open opens or creates the database. It has one connection, so a caller must
// close its rows before the next query.
func Open(path string) (*sql.DB, error) { return open(path, migrations) }

func open(path string, migrations fs.FS) (*sql.DB, error) {
	// SQLite would make it readable by all, and gives its journals the same mode.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_ = f.Close()
	// A commit survives a crash of the service. A power cut may take the last few.
	pragmas := url.Values{"_pragma": {"busy_timeout(10000)", "journal_mode(wal)", "synchronous(normal)", "foreign_keys(on)", "journal_size_limit(8388608)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: pragmas.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := migrate(db, migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return db, nil
}

func migrate(db *sql.DB, migrations fs.FS) error {
	steps, _ := fs.Glob(migrations, "migrations/*.sql")
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var version int
	if err := tx.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	} else if version > len(steps) {
		return fmt.Errorf("a newer cordon wrote it (version %d, and this one knows %d); upgrade, or set CORDON_HOME to another folder", version, len(steps))
	}
	for _, step := range steps[version:] {
		version++
		text, _ := fs.ReadFile(migrations, step)
		if _, err := tx.Exec(fmt.Sprintf("%s\nPRAGMA user_version = %d", text, version)); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return tx.Commit()
}

// JSON is an argument that is stored as JSON.
type JSON struct{ Of any }

// Value implements driver.Valuer.
func (j JSON) Value() (driver.Value, error) {
	text, err := json.Marshal(j.Of)
	return string(text), err
}

// Documents runs a query of one JSON column. The result is never nil.
func Documents[T any](ctx context.Context, db *sql.DB, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var text []byte
		var document T
		if err := rows.Scan(&text); err != nil {
			return nil, err
		} else if err := json.Unmarshal(text, &document); err != nil {
			return nil, err
		}
		all = append(all, document)
	}
	return all, rows.Err()
}
