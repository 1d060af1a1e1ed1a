package job

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"

	"cordon/internal/check/decoy"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// tailSize is how much of a stage's output the report keeps.
const tailSize = 16 << 10

// output takes a stage's output in constant memory.
type output struct {
	// left is how much more may be printed. Past that, overflow is called.
	left     int64
	overflow context.CancelCauseFunc

	// mu lets end be called on a service that is still printing.
	mu   sync.Mutex
	tail []byte
	cut  bool
	// observer, tests and decoys may be nil.
	observer *plain.Writer
	tests    *listening
	decoys   *decoy.Scanner
}

func newOutput(observer io.Writer, limit int64) *output {
	o := &output{left: limit}
	if observer != nil {
		o.observer = plain.NewWriter(observer)
	}

	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.left -= int64(len(p))
	if o.left < 0 {
		err := &sandbox.LimitError{Limit: report.LimitOutput}
		o.overflow(err)
		return 0, err
	}
	o.tail = append(o.tail, p...)
	if len(o.tail) > tailSize {
		o.tail, o.cut = append(o.tail[:0], o.tail[len(o.tail)-tailSize:]...), true
	}
	// Whoever watches is told of its own errors; the check goes on without it.
	if o.observer != nil {
		_, _ = o.observer.Write(p)
	}
	if o.tests != nil {
		_, _ = o.tests.Write(p)
	}
	if o.decoys != nil {
		o.decoys.Scan(p)
	}
	return len(p), nil
}

// end returns the last of the output as plain text, from the start of a line if it can.
func (o *output) end() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.observer != nil {
		_ = o.observer.Flush()
	}
	tail := o.tail
	if _, rest, ok := bytes.Cut(tail, []byte("\n")); o.cut && ok && len(rest) > 0 {
		tail = rest
	}
	return strings.Trim(plain.Text(string(tail)), "\n")
}
