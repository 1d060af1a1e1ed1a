package sandboxes

import "fmt"

// halfCap is how much of each end of a command's output an answer has room for.
const halfCap = 512 << 10

// headAndTail keeps both ends of what is written to it.
type headAndTail struct {
	head, tail []byte
	total      int64
}

func (h *headAndTail) Write(p []byte) (int, error) {
	h.total += int64(len(p))
	room := min(len(p), halfCap-len(h.head))
	h.head, h.tail = append(h.head, p[:room]...), append(h.tail, p[room:]...)
	if len(h.tail) > 2*halfCap {
		h.tail = append(h.tail[:0], h.tail[len(h.tail)-halfCap:]...)
	}
	return len(p), nil
}

func (h *headAndTail) cut() bool { return h.total > 2*halfCap }

func (h *headAndTail) String() string {
	if !h.cut() {
		return string(h.head) + string(h.tail)
	}
	return fmt.Sprintf("%s\n[cordon: %d bytes were truncated here]\n%s", h.head, h.total-2*halfCap, h.tail[len(h.tail)-halfCap:])
}
