package sandboxes

import (
	"context"
	"database/sql"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/db"
)

// What is kept of sandboxes that have been deleted, and of each one's commands.
const (
	keptFor       = 7 * 24 * time.Hour
	keptSandboxes = 1000
	keptCommands  = 1000
)

// records is what outlives the service.
type records struct{ db *sql.DB }

// put stores a sandbox and, once it has ended, its network log.
func (r records) put(info api.Sandbox, requests *api.List[api.Request]) error {
	var deletedAt, log any
	if info.DeletedAt != nil {
		deletedAt = info.DeletedAt.UnixMilli()
	}
	if requests != nil {
		log = db.JSON{Of: requests}
	}
	_, err := r.db.Exec(`INSERT INTO sandboxes VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT DO UPDATE SET deleted_at = ?2, document = ?3, requests = CASE WHEN ?2 IS NULL THEN ?4 ELSE coalesce(?4, requests) END`, info.ID, deletedAt, db.JSON{Of: info}, log)
	return err
}

func (r records) endAll(reason string) error {
	now := time.Now().UTC()
	_, err := r.db.Exec(`UPDATE sandboxes SET deleted_at = ?, document = json_set(document, '$.status', ?, '$.reason', ?, '$.deleted_at', ?)
		WHERE deleted_at IS NULL`, now.UnixMilli(), api.Deleted, reason, now.Format(time.RFC3339Nano))
	return err
}

func (r records) prune() error {
	_, err := r.db.Exec(`DELETE FROM sandboxes WHERE deleted_at < max(?, coalesce(
		(SELECT deleted_at FROM sandboxes WHERE deleted_at IS NOT NULL ORDER BY deleted_at DESC LIMIT 1 OFFSET ?), 0))`,
		time.Now().Add(-keptFor).UnixMilli(), keptSandboxes-1)
	return err
}

func (r records) deleted(ctx context.Context) ([]api.Sandbox, error) {
	return db.Documents[api.Sandbox](ctx, r.db, `SELECT document FROM sandboxes WHERE deleted_at IS NOT NULL ORDER BY deleted_at DESC LIMIT ?`, keptSandboxes)
}

// last returns the sandbox that had an ID, or the latest that had a name.
func (r records) last(ctx context.Context, ref string) (api.Sandbox, error) {
	found, err := db.Documents[api.Sandbox](ctx, r.db, `SELECT document FROM sandboxes WHERE id = ?1 OR document ->> 'name' = ?1 ORDER BY rowid DESC LIMIT 1`, ref)
	return only(found, err, api.Errorf(api.NotFound, "there is no sandbox %.200q", ref))
}

func (r records) requests(ctx context.Context, id string) (api.List[api.Request], error) {
	found, err := db.Documents[api.List[api.Request]](ctx, r.db, `SELECT requests FROM sandboxes WHERE id = ? AND requests IS NOT NULL`, id)
	return only(found, err, api.Errorf(api.NotFound, "the network log of %s was lost when the service was killed", id))
}

func only[T any](found []T, err, missing error) (one T, _ error) {
	if err != nil {
		return one, err
	} else if len(found) == 0 {
		return one, missing
	}
	return found[0], nil
}

func (r records) putCommand(sandbox string, command api.Command) error {
	_, err := r.db.Exec(`INSERT OR REPLACE INTO commands VALUES (?, ?, ?)`, sandbox, command.ID, db.JSON{Of: command})
	if err == nil && command.ID > keptCommands {
		_, err = r.db.Exec(`DELETE FROM commands WHERE sandbox = ? AND id <= ?`, sandbox, command.ID-keptCommands)
	}
	return err
}

// endCommand is for one that did not outlast a pause. Any outcome that was recorded stays.
func (r records) endCommand(sandbox string, id int) error {
	_, err := r.db.Exec(`UPDATE commands SET document = json_set(document, '$.running', json('false')) WHERE sandbox = ? AND id = ?`, sandbox, id)
	return err
}

func (r records) commands(ctx context.Context, sandbox string) ([]api.Command, error) {
	return db.Documents[api.Command](ctx, r.db, `SELECT document FROM commands WHERE sandbox = ? ORDER BY id`, sandbox)
}
