package volume

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"cordon/internal/sandbox/wire"
)

const chunkSize = 1 << 20

// tree is a volume within one transaction. Paths are only ever compared, so no link is followed.
type tree struct {
	tx         *sql.Tx
	volume     *Volume
	statements map[string]*sql.Stmt
	// folders are known to be there, and implied weighs those that were made only to hold something else.
	folders map[string]bool
	implied int64
	lastID  int64
	chunk   bytes.Buffer
}

// row is a stored node. The zero row is a missing one.
type row struct {
	wire.Node
	id int64
}

func (t *tree) prepare(query string) (statement *sql.Stmt, err error) {
	statement = t.statements[query]
	if statement == nil {
		statement, err = t.tx.Prepare(query) //nolint:sqlclosecheck // It ends with the transaction.
		t.statements[query] = statement
	}
	return statement, err
}

func (t *tree) exec(query string, args ...any) error {
	statement, err := t.prepare(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

// each scans every row into the same places, and calls visit for it.
func (t *tree) each(query string, args, into []any, visit func() error) error {
	statement, err := t.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		} else if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (t *tree) scan(query string, args []any, into ...any) error {
	return t.each(query, args, into, func() error { return nil })
}

// nodes visits those that a clause selects.
func (t *tree) nodes(clause string, args []any, visit func(row) error) error {
	var r row
	var digest []byte
	into := []any{&r.id, &r.Path, &r.Target, &r.Mode, &r.UID, &r.GID, &r.Modified, &r.Size, &digest}
	return t.each(`SELECT id, path, target, mode, uid, gid, modified, size, sha256 FROM nodes `+clause, args, into, func() error {
		copy(r.Digest[:], digest)
		return visit(r)
	})
}

func (t *tree) get(name string) (found row, err error) {
	err = t.nodes(`WHERE path = ?`, []any{name}, func(r row) error {
		found = r
		return nil
	})
	return found, err
}

// beneath selects all that is in the folder ?1. "0" is the byte after "/".
const beneath = `path > ?1 || '/' AND path < ?1 || '0'`

func (t *tree) remove(old row) error {
	if old.Kind() == wire.KindFolder {
		clear(t.folders)
		if err := t.exec(`DELETE FROM nodes WHERE `+beneath, old.Path); err != nil {
			return err
		}
	}
	return t.exec(`DELETE FROM nodes WHERE id = ?`, old.id)
}

// put stores a node in place of whatever is in its way. A folder keeps what is in it.
func (t *tree) put(n wire.Node, content io.Reader) error {
	if err := t.makeFolder(path.Dir(n.Path), n.Attributes); err != nil {
		return err
	}
	old, err := t.get(n.Path)
	if err == nil && old.Kind() == wire.KindFolder && n.Kind() == wire.KindFolder {
		return t.setAttributes(row{n, old.id})
	} else if err == nil && old.Mode != 0 {
		err = t.remove(old)
	}
	if err == nil && t.lastID == 0 {
		err = t.scan(`SELECT coalesce(max(id), 0) FROM nodes`, nil, &t.lastID)
	}
	t.lastID++
	n.Size, n.Digest = 0, [sha256.Size]byte{}
	if err == nil && n.Kind() == wire.KindFile {
		err = t.fill(&n, content)
	}
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		t.lastID, n.Path, n.Target, n.Mode, n.UID, n.GID, n.Modified, n.Size, n.Digest[:], bytesOf(n), entriesOf(n))
}

// bytesOf counts as the guest's disk does, so that whatever is stored fits there.
func bytesOf(n wire.Node) int64 {
	if len(n.Target) >= 128 {
		return page
	}
	return (n.Size + page - 1) / page * page
}

// entriesOf weighs long names, which would otherwise take room outside the limit.
func entriesOf(n wire.Node) int64 { return 1 + int64(len(n.Path)+len(n.Target))/512 }

func (t *tree) setAttributes(r row) error {
	return t.exec(`UPDATE nodes SET mode = ?, uid = ?, gid = ?, modified = ? WHERE id = ?`, r.Mode, r.UID, r.GID, r.Modified, r.id)
}

func (t *tree) makeFolder(name string, owner wire.Attributes) error {
	if name == wire.Top || t.folders[name] {
		return nil
	}
	old, err := t.get(name)
	if err == nil && old.Kind() != wire.KindFolder {
		folder := wire.Node{Path: name, Attributes: wire.Attributes{Mode: wire.KindFolder | 0o755, UID: owner.UID, GID: owner.GID, Modified: time.Now().UnixNano()}}
		// One short record can imply two thousand folders.
		t.implied += entriesOf(folder)
		if t.implied > t.volume.mostEntries() {
			return t.volume.Full()
		}
		err = t.put(folder, nil)
	}
	t.folders[name] = err == nil
	return err
}

func (t *tree) fill(n *wire.Node, content io.Reader) error {
	for digest := sha256.New(); ; {
		t.chunk.Reset()
		size, err := io.CopyN(&t.chunk, content, chunkSize)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		digest.Write(t.chunk.Bytes())
		if err == nil && size > 0 {
			err = t.exec(`INSERT INTO chunks VALUES (?, ?, ?)`, t.lastID, n.Size, t.chunk.Bytes())
		}
		n.Size += size
		if err != nil || size < chunkSize {
			digest.Sum(n.Digest[:0])
			return err
		}
	}
}

// read fails, though only at its end, on content that is not what was stored.
func (t *tree) read(r row, w io.Writer) error {
	var chunk sql.RawBytes
	digest := sha256.New()
	err := t.each(`SELECT data FROM chunks WHERE node = ? ORDER BY start`, []any{r.id}, []any{&chunk}, func() error {
		digest.Write(chunk)
		_, err := w.Write(chunk)
		return err
	})
	if err == nil && !bytes.Equal(digest.Sum(nil), r.Digest[:]) {
		return fmt.Errorf("%.200q in the volume %s is damaged", r.Path, t.volume.Name)
	}
	return err
}
