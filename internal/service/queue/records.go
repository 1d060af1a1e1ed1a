package queue

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// storedRequest is the column request.
type storedRequest struct {
	api.CreateCheck
	Unattended bool `json:"unattended,omitempty"`
}

// restore follows the scan of the job's other columns.
func (j *job) restore(text []byte) error {
	var stored storedRequest
	err := json.Unmarshal(text, &stored)
	if err == nil {
		j.request, j.unattended = stored.CreateCheck, stored.Unattended || j.submitted
	}
	return err
}

func (q *Queue) insert(j *job, secret, held bool) (err error) {
	req := j.request
	req.Target, _ = source.Redact(req.Target)
	req.Shell = false // Whoever asked for it will not be there after a restart.
	var stored []byte
	if !secret {
		if stored, err = json.Marshal(storedRequest{req, j.unattended}); err != nil {
			return err
		}
	}
	ref, _ := forge.Parse(req.Target)
	_, err = q.config.DB.Exec(`INSERT INTO checks (id, status, target, pr, head, is_plan, created_at, request, repository, submitted, held)
		VALUES (?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		j.id, plain.Text(req.Target), cmp.Or(req.PR, ref.Number), plain.Text(req.Head), req.Plan, time.Now().UnixMilli(), stored, j.repository, j.submitted, held)
	return err
}

// claim marks a check as running.
func (q *Queue) claim(j *job, worker, lease string) error {
	_, err := q.config.DB.Exec(`UPDATE checks SET status = 'running', attempts = attempts + 1, started_at = ?, worker = ?, lease = ? WHERE id = ?`,
		time.Now().UnixMilli(), worker, lease, j.id)
	return err
}

// settle marks a check as done, and drops what only its run needed.
func (q *Queue) settle(id string, end api.Outcome) (err error) {
	var result []byte
	var verdict report.Verdict
	var from report.Source
	var failure api.Error
	switch {
	case end.Report != nil:
		verdict, from = end.Report.Verdict, end.Report.Source
		result, err = json.Marshal(end.Report)
	case end.Plan != nil:
		from = end.Plan.Source
		result, err = json.Marshal(end.Plan)
	default:
		failure = *end.Error
	}
	if err != nil {
		return err
	}
	if err := os.Remove(q.path(id, uploadFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err = q.config.DB.Exec(`UPDATE checks SET status = 'done', finished_at = ?, head = coalesce(nullif(?, ''), head), verdict = ?,
		error_code = ?, error_message = ?, bytes = ?, result = ? WHERE id = ?`,
		time.Now().UnixMilli(), plain.Line(from.Head, 64), verdict, failure.Code, plain.Line(failure.Message, 2000), int64(len(result))+diskUse(q.path(id)), result, id)
	if err == nil {
		q.config.Log.Info("check done", "check", id, "verdict", verdict, "error", failure.Code)
	}
	return err
}

func diskUse(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

const summaryColumns = `id, status, target, pr, head, verdict, error_code, error_message, attempts, worker, created_at, started_at, finished_at`

// scanSummary reads summaryColumns, and then more.
func scanSummary(row interface{ Scan(...any) error }, more ...any) (s api.CheckSummary, err error) {
	var failure api.Error
	var created int64
	var started, finished *int64
	err = row.Scan(append([]any{&s.ID, &s.Status, &s.Target, &s.PR, &s.Head, &s.Verdict, &failure.Code, &failure.Message,
		&s.Attempts, &s.Worker, &created, &started, &finished}, more...)...)
	if s.CreatedAt, s.StartedAt, s.FinishedAt = *timeOf(&created), timeOf(started), timeOf(finished); failure.Code != "" {
		s.Error = &failure
	}
	return s, err
}

func timeOf(ms *int64) *time.Time {
	if ms == nil {
		return nil
	}
	return new(time.UnixMilli(*ms).UTC())
}

func asNotFound(id string, err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return api.Errorf(api.NotFound, "there is no check %.80q; it may have been removed for its age", id)
	}
	return err
}

// exists must pass before a caller's ID is used in a path.
func (q *Queue) exists(id string) error {
	return asNotFound(id, q.config.DB.QueryRow(`SELECT id FROM checks WHERE id = ?`, id).Scan(new(string)))
}

// Get describes a check.
func (q *Queue) Get(id string) (c api.Check, err error) {
	var isPlan bool
	var result []byte
	c.CheckSummary, err = scanSummary(q.config.DB.QueryRow(`SELECT `+summaryColumns+`, is_plan, result FROM checks WHERE id = ?`, id), &isPlan, &result)
	switch {
	case err != nil || len(result) == 0:
		return c, asNotFound(id, err)
	case isPlan:
		err = json.Unmarshal(result, &c.Plan)
	default:
		err = json.Unmarshal(result, &c.Report)
	}
	return c, err
}

// List returns up to limit checks, newest first. An empty cursor means the first page.
func (q *Queue) List(filter api.CheckFilter, cursor string, limit int) (_ api.CheckPage, err error) {
	page := listing{CheckPage: api.CheckPage{Items: []api.CheckSummary{}}}
	before := int64(math.MaxInt64)
	if cursor != "" {
		if before, err = strconv.ParseInt(cursor, 10, 64); err != nil {
			return page.CheckPage, badField("cursor", "give the next of an earlier page")
		}
	}
	for err == nil && before > 0 && page.Next == "" {
		var from int64
		// No index serves these, so they are read a stretch at a time, and other queries get the connection in between.
		if filter.Verdict != "" || filter.Target != "" {
			err = q.config.DB.QueryRow(`SELECT coalesce(max(seq) - ?, 0) FROM checks WHERE seq < ?`, stretch, before).Scan(&from)
		}
		if err == nil {
			err = q.extend(&page, filter, from, before, limit)
		}
		before = from
	}
	return page.CheckPage, err
}

const stretch = 1000

// listing is a page in the making. last is the seq of its last item.
type listing struct {
	api.CheckPage
	last int64
}

// extend adds the matching checks of a stretch to a page, and sets Next if one more matches than fits.
func (q *Queue) extend(page *listing, filter api.CheckFilter, from, before int64, limit int) error {
	only := `status = ?2` // In this form, the index serves it.
	if filter.Status == "" {
		only = `?2 = ''`
	}
	rows, err := q.config.DB.Query(`SELECT `+summaryColumns+`, seq FROM checks WHERE seq < ?1 AND seq >= ?6 AND `+only+`
		AND ?4 IN ('', verdict) AND (?5 = '' OR instr(lower(target), lower(?5))) ORDER BY seq DESC LIMIT ?3`,
		before, filter.Status, limit+1, filter.Verdict, filter.Target, from)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if len(page.Items) == limit {
			page.Next = strconv.FormatInt(page.last, 10)
			break
		}
		s, err := scanSummary(rows, &page.last)
		if err != nil {
			return err
		}
		page.Items = append(page.Items, s)
	}
	return rows.Err()
}

// ids runs a statement whose rows are IDs.
func (q *Queue) ids(statement string, args ...any) (ids []string, err error) {
	rows, err := q.config.DB.Query(statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}
