package queue

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// records are the rows of the table checks.
type records struct{ db *sql.DB }

// load reads a check as a job. Of a request that held a secret, it has only what the lists show.
func (r records) load(id string) (*job, error) {
	var stored []byte
	j := &job{id: id}
	s, err := scanSummary(r.db.QueryRow(`SELECT `+summaryColumns+`, is_plan, request, repository, submitted, lease FROM checks WHERE id = ?`, id),
		&j.request.Plan, &stored, &j.repository, &j.submitted, &j.lease)
	if err != nil {
		return nil, asNotFound(id, err)
	}
	j.status, j.worker, j.request.Target, j.request.PR, j.secretsLost = s.Status, s.Worker, s.Target, s.PR, len(stored) == 0
	if s.Status == api.CheckRunning && j.lease == "" {
		j.losses = s.Attempts - 1 // The service never gives an attempt back.
	}
	if j.secretsLost {
		return j, nil
	}
	j.request = api.CreateCheck{}
	return j, json.Unmarshal(stored, &j.request)
}

func (r records) insert(j *job, secret, held bool) (err error) {
	req := j.request
	req.Target, _ = source.Redact(req.Target)
	req.Shell = false // Whoever asked for it will not be there after a restart.
	var stored []byte
	if !secret {
		stored, err = json.Marshal(req)
		if err != nil {
			return err
		}
	}
	ref, _ := forge.Parse(req.Target)
	_, err = r.db.Exec(`INSERT INTO checks (id, status, target, pr, head, is_plan, created_at, request, repository, submitted, held)
		VALUES (?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		j.id, plain.Text(req.Target), cmp.Or(req.PR, ref.Number), plain.Text(req.Head), req.Plan, time.Now().UnixMilli(), stored, j.repository, j.submitted, held)
	return err
}

// update sets a check's status, and more columns.
func (r records) update(id string, status api.CheckStatus, columns string, values ...any) error {
	_, err := r.db.Exec(`UPDATE checks SET `+columns+`, status = ? WHERE id = ?`, append(values, status, id)...)
	return err
}

// Release lets a submitted check be removed like any other. It may come before the check's end, twice, or for no check.
func (r records) Release(id string) error {
	_, err := r.db.Exec(`UPDATE checks SET held = 0 WHERE id = ?`, id)
	return err
}

// A result is an outcome as its row has it.
type result struct {
	document []byte
	head     string
	verdict  report.Verdict
	advice   report.Advice
	findings []api.FindingCount
	failure  api.Error
}

func resultOf(outcome api.Outcome) (r result, err error) {
	switch {
	case outcome.Report != nil:
		r.head, r.verdict, r.advice = outcome.Report.Source.Head, outcome.Report.Verdict, outcome.Report.Advised()
		r.findings = countFindings(outcome.Report.Findings)
		r.document, err = json.Marshal(outcome.Report)
	case outcome.Plan != nil:
		r.head = outcome.Plan.Source.Head
		r.document, err = json.Marshal(outcome.Plan)
	default:
		r.failure = api.Error{Code: outcome.Error.Code, Message: plain.Line(outcome.Error.Message, 2000)}
	}
	r.head = plain.Line(r.head, 64)
	return r, err
}

// countFindings leaves out a kind that is none of cordon's, since a worker may have sent the report.
func countFindings(findings []report.Finding) (counts []api.FindingCount) {
	for _, level := range []report.Level{report.LevelDanger, report.LevelReview} {
		for _, kind := range report.Kinds {
			others := func(f report.Finding) bool { return f.Kind != kind || f.Level != level }
			if n := len(slices.DeleteFunc(slices.Clone(findings), others)); n > 0 {
				counts = append(counts, api.FindingCount{Kind: kind, Level: level, Count: n})
			}
		}
	}
	return counts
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

const summaryColumns = `id, status, target, pr, head, verdict, advice, error_code, error_message, attempts, worker, created_at, started_at, finished_at, findings`

// scanSummary reads summaryColumns, and then more.
func scanSummary(row interface{ Scan(...any) error }, more ...any) (s api.CheckSummary, err error) {
	var failure api.Error
	var created int64
	var started, finished *int64
	var findings []byte
	err = row.Scan(append([]any{&s.ID, &s.Status, &s.Target, &s.PR, &s.Head, &s.Verdict, &s.Advice, &failure.Code, &failure.Message,
		&s.Attempts, &s.Worker, &created, &started, &finished, &findings}, more...)...)
	if err == nil {
		err = json.Unmarshal(findings, &s.Findings)
	}
	s.CreatedAt, s.StartedAt, s.FinishedAt = *timeOf(&created), timeOf(started), timeOf(finished)
	if failure.Code != "" {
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
func (r records) exists(id string) error {
	return asNotFound(id, r.db.QueryRow(`SELECT id FROM checks WHERE id = ?`, id).Scan(new(string)))
}

// Get describes a check.
func (r records) Get(id string) (c api.Check, err error) {
	var isPlan bool
	var result []byte
	c.CheckSummary, err = scanSummary(r.db.QueryRow(`SELECT `+summaryColumns+`, is_plan, result FROM checks WHERE id = ?`, id), &isPlan, &result)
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
