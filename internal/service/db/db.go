// Package db opens the service's SQLite database.
// It trusts the file, which only the user who runs cordon can write.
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
	"path/filepath"

	_ "modernc.org/sqlite" // The driver.
)

// version is the schema's user_version, and oldest is that of the first release.
const version, oldest = 6, 5

var (
	// schema is the oldest version's. Each migration is named for the version that it leads to.
	//
	//go:embed schema.sql
	schema string
	//go:embed migrations
	migrations embed.FS
)

// UserData returns the path within a service's folder of one of its volumes, snapshots or paused sandboxes, or "".
func UserData(folder string) string {
	for _, pattern := range []string{"volumes/vol*", "saved/snapshots/*", "saved/paused/*"} {
		if found, _ := fs.Glob(os.DirFS(folder), pattern); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

// Open opens the database, or creates it for a service that has stored nothing.
// It has one connection, so a caller must close its rows before the next query.
func Open(path string) (*sql.DB, error) {
	var lost error
	if found := UserData(filepath.Dir(path)); found != "" {
		lost = fmt.Errorf("it is missing or empty, but %s is beside it, so the service's keys and records have been lost; restore a backup, "+
			"or move the folders saved and volumes away, start and stop the service, and move them back", found)
	}
	// SQLite would delete the journal of an empty file, which may be all that is left of it.
	if info, err := os.Stat(path); lost != nil && (err != nil || info.Size() == 0) {
		return nil, fmt.Errorf("opening %s: %w", path, lost)
	}
	// SQLite would make it readable by all, and gives its journals the same mode.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_ = f.Close()
	// A commit survives a crash of the service. A power cut may take the last few.
	db := Connect(path, "rw", "journal_mode(wal)", "synchronous(normal)", "foreign_keys(on)", "journal_size_limit(8388608)")
	db.SetMaxOpenConns(1)
	var found int
	err = db.QueryRow("PRAGMA user_version").Scan(&found)
	switch {
	case err != nil, found == version:
	case found > version:
		err = fmt.Errorf("a newer cordon wrote it (version %d, and this one knows %d); upgrade, or set CORDON_HOME to another folder", found, version)
	case found >= oldest:
		err = migrate(db, "", found)
	case found > 0:
		err = fmt.Errorf("no release of cordon wrote it (version %d); set CORDON_HOME to another folder", found)
	case lost != nil:
		err = lost
	default:
		err = migrate(db, schema, oldest)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return db, nil
}

// migrate runs some statements, and then the migrations past a version, all or none.
func migrate(db *sql.DB, statements string, from int) error {
	for next := from + 1; next <= version; next++ {
		text, err := migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", next))
		if err != nil {
			return err
		}
		statements += string(text)
	}
	_, err := db.Exec(fmt.Sprintf("BEGIN; %s PRAGMA user_version = %d; COMMIT", statements, version))
	return err
}

// Connect returns a handle on any SQLite file, and does not look at its schema. mode is ro, rw or rwc.
func Connect(path, mode string, pragmas ...string) *sql.DB {
	db, _ := sql.Open("sqlite", Address(path, mode, pragmas...)) // It fails only for want of the driver.
	return db
}

// Address is the URL that Connect opens.
func Address(path, mode string, pragmas ...string) string {
	options := url.Values{"mode": {mode}, "_pragma": append([]string{"busy_timeout(10000)"}, pragmas...)}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String()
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
