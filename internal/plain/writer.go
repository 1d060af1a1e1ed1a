package plain

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"
)

// maxLine is where a line with no end is broken.
const maxLine = 64 << 10

// Writer passes a stream on as Text, in whole lines, so that nothing can be
// smuggled past it in two halves.
type Writer struct {
	to      io.Writer
	pending []byte
}

// NewWriter writes to w.
func NewWriter(w io.Writer) *Writer { return &Writer{to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	if len(w.pending) > maxLine && bytes.IndexByte(p, '\n') < 0 {
		// The last character waits, since only part of it may have come.
		end := len(w.pending) - 1
		for end > len(w.pending)-utf8.UTFMax && !utf8.RuneStart(w.pending[end]) {
			end--
		}
		return len(p), w.emit(end)
	}
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		return len(p), w.emit(len(w.pending) - len(p) + i + 1)
	}
	return len(p), nil
}

// Flush ends the last line.
func (w *Writer) Flush() error { return w.emit(len(w.pending)) }

func (w *Writer) emit(n int) error {
	if n == 0 {
		return nil
	}
	text := Text(string(w.pending[:n]))
	w.pending = append(w.pending[:0], w.pending[n:]...)
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	_, err := io.WriteString(w.to, text)
	return err
}
