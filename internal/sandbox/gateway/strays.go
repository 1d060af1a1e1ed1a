package gateway

import (
	"bufio"
	"net"
	"regexp"
)

var anyPlaceholder = regexp.MustCompile(Placeholder(`(\w{1,128})`))

// noteStrays logs the placeholders in some text.
func (g *Gateway) noteStrays(text []byte, outcome decision) {
	for _, m := range anyPlaceholder.FindAllSubmatch(text, 4) {
		outcome.reason = "it was sent the placeholder of " + string(m[1]) + ", and not the value"
		g.record(outcome)
	}
}

// watched is a guest's end whose bytes are searched for placeholders.
type watched struct {
	net.Conn
	from *bufio.Reader
	note func([]byte)
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.from.Read(p)
	w.note(p[:n])
	return n, err
}

func (w watched) CloseWrite() error { return w.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// watch leaves the end of a guest that has no secret as it is.
func (g *Gateway) watch(guest net.Conn, outcome decision) net.Conn {
	if g.secrets.Load() == nil {
		return guest
	}
	return watched{guest, bufio.NewReader(guest), func(text []byte) { g.noteStrays(text, outcome) }}
}
