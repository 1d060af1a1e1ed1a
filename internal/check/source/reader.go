package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// readerIdle is how long the process that reads single files waits for the next.
	readerIdle = 250 * time.Millisecond
	// maxSingle bounds the files that it reads, since it serves one at a time.
	maxSingle = 4 << 20
)

// reader keeps one git process for a run of small reads. A workspace has hundreds of manifests.
type reader struct {
	mu sync.Mutex
	// wants is nil while no process runs, and gone is closed when that one has ended.
	wants chan wanted
	gone  chan struct{}
}

type wanted struct {
	Entry
	content chan []byte
}

// read returns nil if anything is amiss, and leaves it to a process of the caller's own to say what.
func (s *store) read(ctx context.Context, e Entry) []byte {
	if e.Size > maxSingle || e.IsGitlink() {
		return nil
	}
	r := &s.reader
	r.mu.Lock()
	if r.wants == nil {
		r.wants, r.gone = make(chan wanted), make(chan struct{})
		go s.serveReads(r.wants, r.gone)
	}
	wants, gone := r.wants, r.gone
	r.mu.Unlock()

	w := wanted{e, make(chan []byte, 1)}
	for {
		select {
		case wants <- w:
			wants = nil
		case content := <-w.content:
			return content
		case <-gone:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *store) serveReads(wants <-chan wanted, gone chan<- struct{}) {
	questions, ask := io.Pipe()
	end := sync.OnceFunc(func() {
		s.reader.mu.Lock()
		defer s.reader.mu.Unlock()
		s.reader.wants = nil
		close(gone)
		_ = ask.Close()
	})
	defer end()
	_ = s.git().stream(context.Background(), questions, func(r io.Reader) error {
		defer end()
		for in := bufio.NewReader(r); ; {
			select {
			case <-time.After(readerIdle):
				return nil
			case w := <-wants:
				go fmt.Fprintln(ask, w.Object) // If that fails, no answer comes.
				content := make([]byte, w.Size+1)
				if header, _ := in.ReadString('\n'); header != fmt.Sprintf("%s blob %d\n", w.Object, w.Size) {
					return errors.New("it is not that file")
				} else if _, err := io.ReadFull(in, content); err != nil {
					return err
				}
				w.content <- content[:w.Size]
			}
		}
	}, "cat-file", "--batch")
}
