package queue

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/api"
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
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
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
	line, j.err = json.Marshal(event)
	if j.err == nil {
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
		j.file, err = os.OpenFile(j.path, os.O_WRONLY, 0)
		if err != nil {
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
	j.closed, j.grown = true, make(chan struct{})
	if j.file != nil {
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
