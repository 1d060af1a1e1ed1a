package queue

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// eventsFile holds a check's events, one on each line. The logs are read from it too.
const eventsFile = "events"

// maxOutput bounds the output that is kept of a check, whatever its settings allow.
const maxOutput = 1 << 30

// Journal is a check's Observer. It writes to a file, so no reader can slow the check or fill the memory.
type Journal struct {
	path string

	mu   sync.Mutex
	file *os.File
	// size is where the last whole event ends. grown is closed, and replaced, when it changes and at close.
	size  int64
	grown chan struct{}
	// full ends the output, and closed every event.
	full, closed bool
	err          error
}

// NewJournal gives the folder an empty journal. One who has the last one open keeps that.
func NewJournal(dir Folder) (*Journal, error) {
	j := &Journal{path: filepath.Join(string(dir), eventsFile), grown: make(chan struct{})}
	return j, errors.Join(os.RemoveAll(j.path), os.WriteFile(j.path, nil, 0o600))
}

// reopenJournal goes on after the last whole event.
func reopenJournal(dir Folder) (*Journal, error) {
	j := &Journal{path: filepath.Join(string(dir), eventsFile), grown: make(chan struct{})}
	f, err := os.OpenFile(j.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for in := bufio.NewReader(f); ; {
		line, err := in.ReadBytes('\n')
		if err != nil || !json.Valid(line) {
			return j, f.Truncate(j.size)
		}
		j.size += int64(len(line))
	}
}

// Open opens the journal's file for reading.
func (j *Journal) Open() (*os.File, error) { return os.Open(j.path) }

func (j *Journal) add(event api.CheckEvent) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed || j.err != nil || (j.full && event.Output != "") {
		return
	} else if event.Output != "" && j.size > maxOutput {
		j.full, event.Output = true, "cordon: the service keeps no more of this check's output\n"
	}
	var line []byte
	if line, j.err = json.Marshal(event); j.err == nil {
		j.err = j.write(line)
	}
}

// addAt takes a line of a worker's journal, if it is the next.
func (j *Journal) addAt(offset int64, line []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.closed:
		return errOver
	case offset != j.size:
		return nil
	case offset > 2*maxOutput:
		return api.Errorf(api.TooLarge, "the service keeps no more of this check's events")
	}
	return j.write(line)
}

// write needs mu. It can be tried again after an error.
func (j *Journal) write(line []byte) (err error) {
	if j.file == nil {
		if j.file, err = os.OpenFile(j.path, os.O_WRONLY, 0); err != nil {
			return err
		}
	}
	if _, err := j.file.WriteAt(append(slices.Clip(line), '\n'), j.size); err != nil {
		return err
	}
	close(j.grown)
	j.size, j.grown = j.size+int64(len(line))+1, make(chan struct{})
	return nil
}

// close returns why events were lost, if any were.
func (j *Journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	close(j.grown)
	if j.closed, j.grown = true, make(chan struct{}); j.file != nil {
		j.file, j.err = nil, errors.Join(j.err, j.file.Close())
	}
	return j.err
}

// State says where the last whole event ends. The channel is closed when that may have changed.
func (j *Journal) State() (size int64, grown <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.size, j.grown
}

// Started implements check.Observer.
func (j *Journal) Started(job, stage string) io.Writer {
	j.add(api.CheckEvent{Job: job, Started: stage})
	return j
}

func (j *Journal) Write(lines []byte) (int, error) {
	j.add(api.CheckEvent{Output: string(lines)})
	return len(lines), nil
}

// Finished implements check.Observer.
func (j *Journal) Finished(job string, stage report.Stage) {
	j.add(api.CheckEvent{Job: job, Finished: &stage})
}

// Warned implements check.Observer.
func (j *Journal) Warned(text string) { j.add(api.CheckEvent{Warning: text}) }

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
	return os.Open(q.path(id, eventsFile))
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
		if found = found || within; within {
			_, err = io.WriteString(w, event.Output)
		}
		return err
	})
	if err == nil && !found {
		return api.Errorf(api.NotFound, "check %s has not begun a stage %.80q in job %.80q", id, stage, job)
	}
	return err
}
