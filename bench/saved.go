//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/api"
)

// server is a Node server that builds an index of so many entries at its start, and answers from it.
type server int

const nodeServer = `const index = new Map(Array.from({length: %d}, (_, i) => ['key' + i, {i}]))
require('http').createServer((_, res) => res.end('has ' + index.size)).listen(8000)`

// askServer fails unless the server answers. It waits for one that is starting.
func (s *service) askServer(id string, entries server) error {
	said, err := s.run(id, api.Exec{TimeoutMS: 30000, Cmd: `until { exec 3<>/dev/tcp/127.0.0.1/8000; } 2>/dev/null; do sleep 0.01; done
		printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3`})
	if err == nil && !strings.HasSuffix(said, fmt.Sprint("has ", entries)) {
		err = errors.New("the server said: " + tail(said))
	}
	return err
}

// startServer creates a sandbox, and returns once the server in it has answered.
func (s *service) startServer(entries server) (string, error) {
	box, err := s.Create(s.bench.ctx, reaching())
	if err == nil {
		_, err = s.Start(s.bench.ctx, box.ID, api.Exec{Args: []string{"node", "-e", fmt.Sprintf(nodeServer, entries)}})
	}
	if err == nil {
		err = s.askServer(box.ID, entries)
	}
	return box.ID, err
}

// withServer is a side whose every run gets a new sandbox with a warm server, on an idle service.
func (b *bench) withServer(name string, entries server, run func(s *service, id string) (time.Duration, error)) *side {
	return &side{name: name, repeat: 3, prepare: func() (trial, error) {
		s, err := b.serve(0)
		if err != nil {
			return nil, err
		}
		return warmed(func() (sample, error) {
			id, err := s.startServer(entries)
			if err == nil {
				_, err = awaitIdle(s.pid)
			}
			if err != nil {
				return sample{}, err
			}
			took, err := run(s, id)
			all, listing := s.List(b.ctx, "")
			for _, box := range all {
				_, deleting := s.Delete(b.ctx, box.ID)
				err = errors.Join(err, deleting)
			}
			return timed(took), errors.Join(err, listing)
		})
	}}
}

func preserved(box api.Sandbox, err error) error {
	if err == nil && !box.ProcessesPreserved {
		err = errors.New("the processes were not preserved")
	}
	return err
}

func (b *bench) savingRows(suffix, what string, entries server) []row {
	pause := b.withServer("cordon", entries, func(s *service, id string) (time.Duration, error) {
		start := time.Now()
		err := preserved(s.Pause(b.ctx, id, api.Pause{}))
		return time.Since(start), err
	})
	resume := b.withServer("cordon", entries, func(s *service, id string) (time.Duration, error) {
		if err := preserved(s.Pause(b.ctx, id, api.Pause{})); err != nil {
			return 0, err
		}
		start := time.Now()
		err := errors.Join(preserved(s.Resume(b.ctx, id, api.Resume{})), s.askServer(id, entries))
		return time.Since(start), err
	})
	fork := b.withServer("cordon", entries, func(s *service, id string) (time.Duration, error) {
		start := time.Now()
		twin, err := s.Fork(b.ctx, id, api.Fork{})
		took := time.Since(start)
		return took, errors.Join(preserved(twin, err), s.askServer(twin.ID, entries))
	})
	cold := b.withServer("create and start", entries, func(s *service, _ string) (time.Duration, error) {
		start := time.Now()
		_, err := s.startServer(entries)
		return time.Since(start), err
	})
	allowance := b.withServer("2 writes and a start", entries, func(s *service, id string) (time.Duration, error) {
		paused, err := s.Pause(b.ctx, id, api.Pause{})
		if err != nil {
			return 0, err
		}
		writing, err := b.write(paused.SavedBytes)
		start := time.Now()
		_, starting := s.start(reaching())
		return 2*writing + time.Since(start), errors.Join(err, starting)
	})
	return []row{
		{name: "resume" + suffix, title: "Resume, to the answer of " + what, subject: resume, against: cold, target: target{atMost, 0.5}},
		{name: "pause" + suffix, title: "Pause, with " + what, subject: pause, against: allowance, target: target{atMost, 1}},
		{name: "fork" + suffix, title: "Fork, with " + what, subject: fork, against: allowance, target: target{atMost, 1}},
	}
}

// write times the writing of so many bytes to the disk that the service uses.
func (b *bench) write(size int64) (time.Duration, error) {
	block := make([]byte, 1<<20)
	_, _ = rand.Read(block)
	content := bytes.Repeat(block, int(size>>20)+1)[:size]
	start := time.Now()
	f, err := os.Create(filepath.Join(b.scratch, "written"))
	if err != nil {
		return 0, err
	}
	_, err = f.Write(content)
	err = errors.Join(err, f.Sync(), f.Close())
	took := time.Since(start)
	return took, errors.Join(err, os.Remove(f.Name()))
}
