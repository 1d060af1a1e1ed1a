package webhook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"cordon/internal/api"
	"cordon/internal/forge"
	"cordon/internal/service/db"
)

// keepFor is how long a delivery is remembered, and a request after its last event.
const keepFor = 30 * 24 * time.Hour

// A pull is a row of hook_pulls.
type pull struct {
	id                               int64
	project, saidHead                string
	saidClosed                       bool
	number                           int
	events, shadows, wakes, failures int
	progress
}

// progress is written only in its pull's turn. Its format is part of the schema.
type progress struct {
	// Events and Shadows are the pull's counts that have been acted on.
	Events  int `json:"events"`
	Shadows int `json:"shadows,omitempty"`
	// LookAt is when to ask the forge again, and Doubts how often it has disagreed with the last event.
	LookAt time.Time `json:"look_at,omitzero"`
	Doubts int       `json:"doubts,omitempty"`
	// Refusals counts the turns in a row that the forge has turned down.
	Refusals int `json:"refusals,omitempty"`
	// Heads are oldest first. All but the last are Dropped.
	Heads []*head `json:"heads"`
}

// A head is a commit that a request has offered to a branch.
type head struct {
	Commit string `json:"commit"`
	Branch string `json:"branch"`
	// Dropped says why it is no longer wanted.
	Dropped string `json:"dropped,omitempty"`
	// Check follows Retries others that could not fetch it, and waits for NotBefore.
	Check     string    `json:"check"`
	Retries   int       `json:"retries,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// The forge has the Pending status, the Final one, and the Comment. Unsure means that it may have more.
	Pending bool `json:"pending,omitempty"`
	Final   bool `json:"final,omitempty"`
	Comment bool `json:"comment,omitempty"`
	Unsure  bool `json:"unsure,omitempty"`
	// Judged means that the final status is a pass or a failure, which another check would only repeat.
	Judged bool `json:"judged,omitempty"`
	// Done means that the check has been released too.
	Done bool `json:"done,omitempty"`
}

// current is nil if the request is closed.
func (p *progress) current() *head {
	if n := len(p.Heads); n > 0 && p.Heads[n-1].Dropped == "" {
		return p.Heads[n-1]
	}
	return nil
}

// record stores an event, unless it has been delivered before. It outlasts a power cut, since GitHub sends nothing twice by itself.
func (h *Hooks) record(kind forge.Kind, e event, body []byte) (fresh bool, err error) {
	ctx, now := context.Background(), time.Now().UnixMilli()
	conn, err := h.config.DB.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `PRAGMA synchronous = full`); err != nil {
		return false, err
	}
	defer func() { _, _ = conn.ExecContext(ctx, `PRAGMA synchronous = normal`) }()
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	if e.delivery != "" {
		digest := sha256.Sum256(append([]byte(e.delivery+"\n"), body...))
		result, err := tx.Exec(`INSERT INTO hook_deliveries VALUES (?, ?) ON CONFLICT DO NOTHING`, digest[:], now)
		if err != nil {
			return false, err
		} else if n, err := result.RowsAffected(); n == 0 {
			return false, err
		}
	}
	if !forge.IsCommit(e.head) {
		e.head = ""
	}
	if _, err := tx.Exec(`INSERT INTO hook_pulls (forge, project, number, events, said_head, said_closed, received_at, due_at) VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?6)
		ON CONFLICT DO UPDATE SET project = ?2, events = events + 1, said_head = ?4, said_closed = ?5, received_at = ?6, `+wakeAt("?6"),
		kind.String(), e.project, e.number, e.head, e.closed, now); err != nil {
		return false, err
	}
	return true, tx.Commit()
}

// wakeAt is the SQL that makes a pull due, and keeps its place if it already is.
func wakeAt(now string) string {
	return "wakes = wakes + 1, due_at = min(coalesce(due_at, " + now + "), " + now + ")"
}

func (h *Hooks) load(id int64) (p pull, _ error) {
	var text []byte
	err := h.config.DB.QueryRow(`SELECT id, project, number, said_head, said_closed, events, shadows, wakes, failures, progress FROM hook_pulls WHERE id = ?`, id).
		Scan(&p.id, &p.project, &p.number, &p.saidHead, &p.saidClosed, &p.events, &p.shadows, &p.wakes, &p.failures, &text)
	if err != nil {
		return p, err
	}
	return p, json.Unmarshal(text, &p.progress)
}

func (t *turn) save() error {
	var commit string
	if now := t.current(); now != nil {
		commit = now.Commit
	}
	_, err := t.config.DB.Exec(`UPDATE hook_pulls SET head = ?, progress = ? WHERE id = ?`, commit, db.JSON{Of: t.progress}, t.id)
	return err
}

// schedule ends a turn. A zero time means that nothing is left to do.
func (t *turn) schedule(at time.Time) error {
	var due *int64
	if !at.IsZero() {
		due = new(at.UnixMilli() + 1)
	}
	_, err := t.config.DB.Exec(`UPDATE hook_pulls SET failures = ?, due_at = iif(wakes = ?, ?, ?) WHERE id = ?`, t.failures, t.wakes, due, time.Now().UnixMilli(), t.id)
	return err
}

// sameHead picks the project's other open requests that have a commit as their head.
const sameHead = `head = ?1 AND forge = ?2 AND project = ?3 AND id != ?4`

type otherPull struct {
	ID   int64
	Head head
}

func (t *turn) sharing(commit string) ([]otherPull, error) {
	return db.Documents[otherPull](t.stopping, t.config.DB, `SELECT json_object('ID', id, 'Head', progress -> '$.heads[#-1]')
		FROM hook_pulls INDEXED BY hook_pulls_by_head WHERE `+sameHead, commit, t.ref.Kind.String(), t.project, t.id)
}

const anyPull = 0

// yield asks one of them, or anyPull, to set the commit's status again, and says whether there is one.
func (t *turn) yield(commit string, to int64) (bool, error) {
	result, err := t.config.DB.Exec(`UPDATE hook_pulls INDEXED BY hook_pulls_by_head SET shadows = shadows + 1, `+wakeAt("?5")+` WHERE `+sameHead+` AND ?6 IN (0, id)`,
		commit, t.ref.Kind.String(), t.project, t.id, time.Now().UnixMilli(), to)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (h *Hooks) prune(now time.Time) {
	before := now.Add(-keepFor).UnixMilli()
	_, err := h.config.DB.Exec(`DELETE FROM hook_deliveries WHERE received_at < ?`, before)
	if err == nil {
		err = h.forget("its last event was 30 days ago", `received_at < ?`, before)
	}
	if err != nil && h.stopping.Err() == nil {
		h.config.Log.Error("cannot remove old events", "error", err)
	}
}

// forget removes the pulls that a condition picks, and first lets go of their checks.
func (h *Hooks) forget(why, where string, args ...any) error {
	unfinished, err := db.Documents[progress](h.stopping, h.config.DB, `SELECT progress FROM hook_pulls WHERE due_at IS NOT NULL AND `+where, args...)
	if err != nil {
		return err
	}
	for _, p := range unfinished {
		for _, left := range p.Heads {
			if left.Done {
				continue
			}
			h.config.Log.Warn("gave up on a pull request", "check", left.Check, "head", left.Commit, "reason", why)
			_, err = h.config.Checks.Cancel(h.stopping, left.Check)
			if api.Is(err, api.NotFound) {
				err = nil
			}
			err = errors.Join(err, h.config.Checks.Release(left.Check))
			if err != nil {
				return err
			}
		}
	}
	_, err = h.config.DB.Exec(`DELETE FROM hook_pulls WHERE `+where, args...)
	return err
}
