// Package watch is the log in which gVisor's kernel tells cordon who opened a
// watched file. It is a file in memory whose size is sealed, so the kernel never
// waits for cordon, and cordon, which does not trust the kernel, reads a bounded amount.
package watch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// The log is a count of the events that did not fit, then an Event in JSON on each line, then zeros.
const (
	Size       = 256 << 10
	HeaderSize = 8
)

// MaxText bounds each string of an Event, in bytes.
const MaxText = 300

// SinkName is the name under which the kernel's part is registered.
const SinkName = "cordon"

// Event is a line of the log.
type Event struct {
	// File is an index into the watched paths.
	File int
	// Created says that the watch on the file begins. Any other event is a read.
	Created          bool
	PID              int32
	Process, Package string
}

// Clip cuts a string to MaxText, and lets go of the rest.
func Clip(s string) string { return strings.Clone(s[:min(len(s), MaxText)]) }

// Config is the file for runsc's --pod-init-config. fd is the log's descriptor in runsc.
func Config(paths []string, fd int) []byte {
	// Every read starts with an open, and opens are far fewer.
	opens := []int{unix.SYS_OPENAT, unix.SYS_OPENAT2}
	if runtime.GOARCH == "amd64" {
		opens = append(opens, 2, 85) // open and creat
	}
	type object = map[string]any
	points := []object{{"name": "sentry/clone"}, {"name": "sentry/execve"}}
	for _, number := range opens {
		points = append(points, object{"name": fmt.Sprintf("syscall/sysno/%d/exit", number)})
	}
	config, _ := json.Marshal(object{"trace_session": object{
		"name": "Default", "points": points, "sinks": []object{{"name": SinkName, "config": object{"paths": paths, "fd": fd}}},
	}})
	return config
}

// Log is cordon's end. It implements engine.Watcher.
type Log struct {
	// File is for the kernel.
	File  *os.File
	paths []string

	mu sync.Mutex
	// at and dropped say how much has been read, and news has what of it was not yet drained.
	at, dropped int
	news        engine.Reads
}

// NewLog makes an empty log.
func NewLog(paths []string) (*Log, error) {
	file, err := engine.MemoryFile("watch", Size)
	if err != nil {
		return nil, err
	}
	return &Log{File: file, paths: paths, at: HeaderSize, news: engine.Reads{Unwatched: slices.Clone(paths)}}, nil
}

// DrainReads implements engine.Watcher.
func (l *Log) DrainReads() engine.Reads {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read()
	news := l.news
	l.news = engine.Reads{Unwatched: slices.Clone(news.Unwatched)}
	return news
}

// Close keeps what has not been drained.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read()
	_ = l.File.Close()
}

func (l *Log) read() {
	var header [HeaderSize]byte
	var written []byte
	_, err := l.File.ReadAt(header[:], 0)
	if err == nil {
		// Only up to the zeros, since most logs are all but empty. A full one has none.
		written, err = bufio.NewReader(io.NewSectionReader(l.File, int64(l.at), int64(Size-l.at))).ReadBytes(0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		if !errors.Is(err, os.ErrClosed) {
			l.news.Dropped++
		}
		return
	}
	dropped := max(l.dropped, int(min(binary.LittleEndian.Uint64(header[:]), 1<<30)))
	l.news.Dropped, l.dropped = l.news.Dropped+dropped-l.dropped, dropped
	for line := range bytes.Lines(written[:bytes.LastIndexByte(written, '\n')+1]) {
		l.at += len(line)
		var e Event
		switch {
		case json.Unmarshal(line, &e) != nil || e.File < 0 || e.File >= len(l.paths):
			l.news.Dropped++
		case e.Created:
			l.news.Unwatched = slices.DeleteFunc(l.news.Unwatched, func(path string) bool { return path == l.paths[e.File] })
		default:
			l.news.List = append(l.news.List, engine.Read{Path: l.paths[e.File], Process: Clip(e.Process), Package: Clip(e.Package)})
		}
	}
}
