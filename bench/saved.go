//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/api"
)

// nodeServer builds an index, as a server does at its start, and answers from it.
const nodeServer = `const index = new Map(Array.from({length: 200000}, (_, i) => ['key' + i, {i}]))
require('http').createServer((_, res) => res.end('has ' + index.size)).listen(8000)`

// askServer fails unless the server answers. It waits for one that is starting.
func (s *service) askServer(id string) error {
	said, err := s.run(id, api.Exec{TimeoutMS: 30000, Cmd: `until { exec 3<>/dev/tcp/127.0.0.1/8000; } 2>/dev/null; do sleep 0.01; done
		printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3`})
	if err == nil && !strings.HasSuffix(said, "has 200000") {
		err = errors.New("the server said: " + tail(said))
	}
	return err
}

// startServer creates a sandbox, and returns once the server in it has answered.
func (s *service) startServer() (string, error) {
	box, err := s.Create(s.bench.ctx, reaching())
	if err == nil {
		_, err = s.Start(s.bench.ctx, box.ID, api.Exec{Args: []string{"node", "-e", nodeServer}})
	}
	if err == nil {
		err = s.askServer(box.ID)
	}
	return box.ID, err
}

// withServer is a side whose every run gets a new sandbox with a warm server, on an idle service.
func (b *bench) withServer(name string, run func(s *service, id string) (time.Duration, error)) *side {
	return &side{name: name, repeat: 3, prepare: func() (trial, error) {
		s, err := b.serve(0)
		if err != nil {
			return nil, err
		}
		return warmed(func() (sample, error) {
			id, err := s.startServer()
			if err == nil {
				_, err = settle(s.pid)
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

func (b *bench) savingRows() []row {
	pause := b.withServer("cordon", func(s *service, id string) (time.Duration, error) {
		start := time.Now()
		err := preserved(s.Pause(b.ctx, id, api.Pause{}))
		return time.Since(start), err
	})
	resume := b.withServer("cordon", func(s *service, id string) (time.Duration, error) {
		if err := preserved(s.Pause(b.ctx, id, api.Pause{})); err != nil {
			return 0, err
		}
		start := time.Now()
		err := errors.Join(preserved(s.Resume(b.ctx, id, api.Resume{})), s.askServer(id))
		return time.Since(start), err
	})
	fork := b.withServer("cordon", func(s *service, id string) (time.Duration, error) {
		start := time.Now()
		twin, err := s.Fork(b.ctx, id, api.Fork{})
		took := time.Since(start)
		return took, errors.Join(preserved(twin, err), s.askServer(twin.ID))
	})
	cold := b.withServer("create and start", func(s *service, _ string) (time.Duration, error) {
		start := time.Now()
		_, err := s.startServer()
		return time.Since(start), err
	})
	allowance := b.withServer("2 writes and a start", func(s *service, id string) (time.Duration, error) {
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
		{name: "resume", title: "Resume, to a Node server's answer", subject: resume, against: cold, target: target{atMost, 0.5}},
		{name: "pause", title: "Pause, with that server", subject: pause, against: allowance, target: target{atMost, 1}},
		{name: "fork", title: "Fork, with that server", subject: fork, against: allowance, target: target{atMost, 1}},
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
