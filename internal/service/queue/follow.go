package queue

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// readEvents visits the events between two offsets. One that a crash cut short is left out.
func readEvents(f *os.File, from, to int64, output bool, visit func(api.CheckEvent) error) error {
	for in := bufio.NewReaderSize(io.NewSectionReader(f, from, to-from), 64<<10); ; {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil && !output && bytes.HasPrefix(line, []byte(`{"output":`)) {
			continue
		}
		var event api.CheckEvent
		if err == nil {
			err = json.Unmarshal(line, &event)
		}
		if err == nil {
			// A worker's lines are stored as they came, since it counts their bytes.
			report.MapStrings(&event, plain.Text)
			err = visit(event)
		}
		if err != nil {
			return err
		}
	}
}

// openEvents takes mu, under which a journal is replaced.
func (q *Queue) openEvents(id string) (*os.File, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.exists(id); err != nil {
		return nil, err
	}
	f, err := os.Open(q.path(id, eventsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return os.Open(os.DevNull) // The report is still worth having.
	}
	return f, err
}

// keepAlive is how long a stream may be silent. Proxies end one that stays so.
const keepAlive = 15 * time.Second

// Follow visits a check's events from its start, and last the one that has Done. The first is empty, and comes at once.
// When another worker takes the check over, there is a warning, and the events start again.
func (q *Queue) Follow(ctx context.Context, id string, output bool, visit func(api.CheckEvent) error) (err error) {
	for again := true; again && err == nil; {
		again, err = q.followAttempt(ctx, id, output, visit)
	}
	return err
}

// latest is the journal of a check's latest attempt, or nil for no job.
func (q *Queue) latest(j *job) *Journal {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j == nil {
		return nil
	}
	return j.events
}

func (q *Queue) followAttempt(ctx context.Context, id string, output bool, visit func(api.CheckEvent) error) (again bool, _ error) {
	j := q.job(id)
	events := q.latest(j)
	f, err := q.openEvents(id)
	if err != nil {
		return false, err
	}
	defer f.Close()
	var read int64
	err = visit(api.CheckEvent{})
	for running := true; j != nil && err == nil; {
		size, grown := events.State()
		if replaced := q.latest(j) != events; replaced && read > 0 {
			return true, visit(api.CheckEvent{Warning: "The check's worker stopped, so it starts again."})
		} else if replaced {
			return true, nil
		} else if !running {
			break
		}
		if err := readEvents(f, read, size, output, visit); err != nil {
			return false, err
		}
		select {
		case <-grown:
		case <-j.done:
			running = false
		case <-time.After(keepAlive):
			err = visit(api.CheckEvent{})
		case <-q.stopping.Done():
			err = errStopping
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		read = size
	}
	if err != nil {
		return false, err
	}
	done, err := q.Get(id)
	if err == nil {
		err = readEvents(f, read, math.MaxInt64, output, visit)
	}
	if err != nil {
		return false, err
	}
	return false, visit(api.CheckEvent{Done: &done})
}

// Log writes what a stage has printed so far. If the stage has begun, w gets a write, be it empty.
func (q *Queue) Log(id, job, stage string, w io.Writer) error {
	f, err := q.openEvents(id)
	if err != nil {
		return err
	}
	defer f.Close()
	var found, within bool
	err = readEvents(f, 0, math.MaxInt64, true, func(event api.CheckEvent) (err error) {
		if event.Started != "" {
			within = event.Job == job && event.Started == stage
		}
		found = found || within
		if within {
			_, err = io.WriteString(w, event.Output)
		}
		return err
	})
	if err == nil && !found {
		return api.Errorf(api.NotFound, "check %s has not begun a stage %.80q in job %.80q", id, stage, job)
	}
	return err
}
