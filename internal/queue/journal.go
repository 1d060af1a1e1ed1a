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
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/report"
)

// eventsFile holds a check's events, one on each line. The logs are read from it too.
const eventsFile = "events"

// maxOutput bounds the output that is kept of a check, whatever its settings allow.
const maxOutput = 1 << 30

// journal is a check's Observer. It writes to a file, so no reader can slow the check or fill the memory.
type journal struct {
	path string

	mu   sync.Mutex
	file *os.File
	// size is where the last whole event ends. grown is closed, and replaced, when it changes.
	size  int64
	grown chan struct{}
	// full ends the output, and closed every event.
	full, closed bool
	err          error
}

func newJournal(path string) *journal { return &journal{path: path, grown: make(chan struct{})} }

func (j *journal) add(event api.CheckEvent) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed || j.err != nil || (j.full && event.Output != "") {
		return
	} else if event.Output != "" && j.size > maxOutput {
		j.full, event.Output = true, "cordon: the service keeps no more of this check's output\n"
	}
	var line []byte
	if line, j.err = json.Marshal(event); j.err == nil && j.file == nil {
		j.file, j.err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	if j.err == nil {
		_, j.err = j.file.Write(append(line, '\n'))
	}
	if j.err == nil {
		close(j.grown)
		j.size, j.grown = j.size+int64(len(line))+1, make(chan struct{})
	}
}

// close returns why events were lost, if any were.
func (j *journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed = true; j.file != nil {
		j.file, j.err = nil, errors.Join(j.err, j.file.Close())
	}
	return j.err
}

func (j *journal) state() (size int64, grown <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.size, j.grown
}

func (j *journal) Started(job, stage string) io.Writer {
	j.add(api.CheckEvent{Job: job, Started: stage})
	return j
}

func (j *journal) Write(lines []byte) (int, error) {
	j.add(api.CheckEvent{Output: string(lines)})
	return len(lines), nil
}

func (j *journal) Finished(job string, stage report.Stage) {
	j.add(api.CheckEvent{Job: job, Finished: &stage})
}

func (j *journal) Warned(text string) { j.add(api.CheckEvent{Warning: text}) }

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
			err = visit(event)
		}
		if err != nil {
			return err
		}
	}
}

func (q *Queue) openEvents(id string) (*os.File, error) {
	if err := q.exists(id); err != nil {
		return nil, err
	}
	return os.Open(q.path(id, eventsFile))
}

// keepAlive is how long a stream may be silent. Proxies end one that stays so.
const keepAlive = 15 * time.Second

// Follow visits a check's events from its start, and last the one that has Done. The first is empty, and comes at once.
func (q *Queue) Follow(ctx context.Context, id string, output bool, visit func(api.CheckEvent) error) error {
	f, err := q.openEvents(id)
	if err != nil {
		return err
	}
	defer f.Close()
	j := q.job(id)
	var read int64
	for err = visit(api.CheckEvent{}); j != nil && err == nil; {
		size, grown := j.events.state()
		if err := readEvents(f, read, size, output, visit); err != nil {
			return err
		}
		select {
		case <-grown:
		case <-j.done:
			j = nil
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
		return err
	}
	done, err := q.Get(id)
	if err == nil {
		err = readEvents(f, read, math.MaxInt64, output, visit)
	}
	if err != nil {
		return err
	}
	return visit(api.CheckEvent{Done: &done})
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
