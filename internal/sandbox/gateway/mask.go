package gateway

import (
	"io"
	"slices"
	"strings"
)

// shortest is the length below which a value is not masked, and the start of one is not held back.
const shortest = 4

// mask covers values with as many stars, so that every length in a protocol still holds.
type mask struct {
	values []string
	*strings.Replacer
}

func newMask(values []string) mask {
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortest })
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, strings.Repeat("*", len(value)))
	}
	return mask{values, strings.NewReplacer(pairs...)}
}

func (m mask) cover(text string) string { return m.Replace(text) }

// begun is the length of the longest end of text that a value starts with.
func (m mask) begun(text string) (most int) {
	for _, value := range m.values {
		for n := min(len(value)-1, len(text)); n > most; n-- {
			if strings.HasSuffix(text, value[:n]) {
				most = n
			}
		}
	}
	return most
}

func (m mask) over(r io.Reader) io.Reader { return &maskedReader{mask: m, from: r} }

// maskedReader holds back only what may be the start of a value, so a stream still flows.
type maskedReader struct {
	mask
	from io.Reader
	// tail may be the start of a value. Its first sent bytes have been passed on, being too few to wait for.
	tail, ready string
	sent        int
	err         error
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.ready == "" && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		text := r.cover(r.tail + string(p[:n]))
		start := len(text) - r.begun(text)
		end := max(start, r.sent)
		if len(text)-start < shortest || r.err != nil {
			end = len(text)
		}
		r.ready, r.tail, r.sent = text[r.sent:end], text[start:], end-start
	}
	if r.ready == "" {
		return 0, r.err
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
