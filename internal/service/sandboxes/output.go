package sandboxes

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
)

const (
	// keptOutput bounds what a sandbox's output costs, with chunkCost for each write.
	keptOutput = 1 << 20
	chunkCost  = 64
	// maxLine is where a line with no end is broken.
	maxLine = 256 << 10
	// shortestSecret keeps values such as "1" and "true" from being masked wherever they appear.
	shortestSecret = 8
)

// output keeps what a sandbox's commands printed last. It may hold secrets, so it
// never goes to disk. Lines are made only for a reader, since most output has none.
type output struct {
	mu     sync.Mutex
	chunks []chunk
	// dropped counts the chunks before the first, and size is the cost of the rest.
	dropped, size int
	// grew, if not nil, is closed at the next write.
	grew chan struct{}
}

type chunk struct {
	from *source
	at   time.Time
	data []byte
	// continues is set if an earlier chunk has the start of its first line.
	continues bool
}

// source is one stream of one command.
type source struct {
	command int
	name    string
	mask    *strings.Replacer
	// midLine is guarded by the output's lock.
	midLine bool
}

const system = "system"

// masker hides the variables' values, each line of them apart.
func masker(envs ...map[string]string) *strings.Replacer {
	var secrets, pairs []string
	for _, env := range envs {
		for _, value := range env {
			secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

type outputWriter struct {
	*output
	from *source
}

func (o *output) writer(from *source) io.Writer { return outputWriter{o, from} }

func (o *output) say(command int, text string) {
	_, _ = io.WriteString(o.writer(&source{command: command, name: system, mask: masker()}), text+"\n")
}

func (o outputWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.chunks, o.size = append(o.chunks, chunk{o.from, time.Now().UTC(), bytes.Clone(p), o.from.midLine}), o.size+len(p)+chunkCost
	o.from.midLine = p[len(p)-1] != '\n'
	for o.size > keptOutput && len(o.chunks) > 1 {
		o.size -= len(o.chunks[0].data) + chunkCost
		o.chunks[0] = chunk{}
		o.chunks, o.dropped = o.chunks[1:], o.dropped+1
	}
	if o.grew != nil {
		close(o.grew)
	}
	o.grew = nil
	return len(p), nil
}

// since returns the chunks from a position on, the position after them, and a sign of more.
func (o *output) since(position int) (chunks []chunk, next int, grew <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.grew == nil {
		o.grew = make(chan struct{})
	}
	return slices.Clone(o.chunks[max(0, position-o.dropped):]), o.dropped + len(o.chunks), o.grew
}

// Output visits the lines that commands printed lately and, with follow, each
// further one until the sandbox ends. It calls caughtUp before it waits.
func (s *Commands) Output(ctx context.Context, ref string, follow bool, visit func(api.Output), caughtUp func()) error {
	b, err := s.index.find(ctx, ref)
	if err != nil {
		return err
	}
	lines := lineMaker{visit: visit, begun: map[*source]chunk{}}
	for position := 0; ctx.Err() == nil; {
		chunks, next, grew := b.output.since(position)
		if next-position > len(chunks) {
			clear(lines.begun)
			visit(api.Output{Time: chunks[0].at, Source: system, Text: "earlier output was dropped"})
		}
		for _, c := range chunks {
			lines.add(c)
		}
		position = next
		if !follow {
			lines.flush(func(*source) bool { return true })
			break
		}
		caughtUp()
		select {
		case <-grew:
		case <-b.gone:
			follow = false
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

type lineMaker struct {
	visit func(api.Output)
	// begun holds each source's unfinished line.
	begun map[*source]chunk
}

func (m lineMaker) add(c chunk) {
	if c.from.name == system {
		m.flush(func(from *source) bool { return from.command == c.from.command })
	}
	if _, begun := m.begun[c.from]; c.continues && !begun {
		// The line's start was dropped, and its rest could be the rest of a secret.
		_, c.data, _ = bytes.Cut(c.data, []byte("\n"))
	}
	for part := range bytes.Lines(c.data) {
		line := chunk{from: c.from, at: c.at, data: append(m.begun[c.from].data, part...)}
		m.begun[c.from] = line
		if part[len(part)-1] == '\n' {
			m.emit(line)
		} else if len(line.data) > maxLine {
			m.emit(line)
			m.begun[c.from] = chunk{from: c.from, at: c.at}
		}
	}
}

func (m lineMaker) flush(ended func(*source) bool) {
	for _, line := range slices.SortedFunc(maps.Values(m.begun), func(a, b chunk) int { return a.at.Compare(b.at) }) {
		if ended(line.from) {
			m.emit(line)
		}
	}
}

func (m lineMaker) emit(line chunk) {
	delete(m.begun, line.from)
	if len(line.data) == 0 {
		return
	}
	text := line.from.mask.Replace(strings.TrimRight(string(line.data), "\r\n"))
	m.visit(api.Output{Time: line.at, Command: line.from.command, Source: line.from.name, Text: text})
}
