package testout

import (
	"container/list"
	"regexp"
	"strings"
)

const (
	maxStreams = 64
	maxLabel   = 300
)

// A parser follows one output format. Every parser sees every line of its
// stream, so no two may accept the same summary.
type parser interface {
	read(line)
}

// A forgetter is a parser whose runner prints nothing to mark the start of a
// run. It is told to drop what it has gathered when another runner's run ends.
type forgetter interface {
	forget()
}

// A stream is the output of one command, or of several in turn.
type stream struct {
	parsers []parser
	out     *tally
	label   string
}

func newStream(out *tally) *stream {
	if out.printsOnly {
		return &stream{out: out, parsers: []parser{&tap{out: out}, &ava{out: out}}}
	}
	// TAP is first because its summary can end on the next runner's first line.
	return &stream{out: out, parsers: []parser{
		&tap{out: out}, &nodeSpec{out: out}, &vitest{out: out}, &jest{out: out},
		&mocha{out: out}, &ava{out: out}, &goTest{out: out}, &libtest{out: out},
	}}
}

func (s *stream) read(l line) {
	for _, p := range s.parsers {
		before := s.out.summaries
		p.read(l)
		if s.out.summaries == before {
			continue
		}
		for _, other := range s.parsers {
			if f, ok := other.(forgetter); ok && other != p {
				f.forget()
			}
		}
	}
}

// close ends a summary that was waiting for its next line.
func (s *stream) close() { s.read(line{}) }

// streams untangles the scripts that pnpm runs at once. It announces each with
// "packages/a test$ command" and labels its lines "packages/a test: ". Turbo labels them "a:test: ".
type streams struct {
	out      *tally
	plain    *stream
	labelled map[string]*list.Element
	recent   list.List // of *stream, the one quiet the longest first
}

func newStreams(out *tally) *streams {
	return &streams{out: out, plain: newStream(out), labelled: map[string]*list.Element{}}
}

func (ss *streams) read(text string) {
	label, mark, rest := cutLabel(text)
	e := ss.labelled[label]
	if e == nil {
		// Two words and a colon also begin ordinary sentences.
		folder, script, _ := strings.Cut(label, " ")
		if mark != '$' && !turboLabel.MatchString(label) && (!strings.Contains(folder, "/") || !strings.HasPrefix(script, "test")) {
			ss.plain.read(newLine(text))
			return
		}
		e = ss.open(label)
	}
	ss.recent.MoveToBack(e)
	if mark == ':' && rest != "" {
		e.Value.(*stream).read(newLine(rest))
	}
}

func (ss *streams) open(label string) *list.Element {
	if ss.recent.Len() == maxStreams {
		ss.closeOldest()
	}
	s := newStream(ss.out)
	s.label = label
	ss.labelled[label] = ss.recent.PushBack(s)
	return ss.labelled[label]
}

func (ss *streams) closeOldest() {
	s := ss.recent.Remove(ss.recent.Front()).(*stream)
	delete(ss.labelled, s.label)
	s.close()
}

func (ss *streams) close() {
	ss.plain.close()
	for ss.recent.Len() > 0 {
		ss.closeOldest()
	}
}

var turboLabel = regexp.MustCompile(`^[\w@./-]+:test(?::[\w-]+)*$`)

// cutLabel splits "folder script: rest" or "folder script$ rest". The label is
// empty if text has neither form.
func cutLabel(text string) (label string, mark byte, rest string) {
	folder, after, _ := strings.Cut(text, " ")
	if label, ok := strings.CutSuffix(folder, ":"); ok && len(label) <= maxLabel && turboLabel.MatchString(label) {
		return label, ':', after
	}
	script, rest, _ := strings.Cut(after, " ")
	end := len(folder) + len(script)
	if folder == "" || len(script) < 2 || end > maxLabel || text[end] != ':' && text[end] != '$' {
		return "", 0, ""
	}
	return text[:end], text[end], rest
}
