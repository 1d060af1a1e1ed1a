package gateway

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// headStart is how long a guest has to speak before its host is dialled, in case that is meant to speak first.
// A slower guest costs the host an empty connection, and is served the same.
const headStart = 250 * time.Millisecond

// serveSecretHost opens TLS, and treats anything else as it would for any host.
func (g *Gateway) serveSecretHost(f *flow, conn net.Conn, outcome decision, mine []Secret) {
	if conn == nil {
		g.record(outcome)
		return
	}
	defer conn.Close()
	guest := g.watch(conn, outcome).(watched)
	named := f.port == 443 && f.name != ""
	if named {
		guest.await(greetingTimeout)
	} else {
		guest.await(headStart)
	}
	switch {
	case guest.spokeTLS():
	case named:
		g.serveTLS(f, guest, outcome)
		return
	default:
		g.record(outcome)
		host, err := g.dial(f)
		if err != nil {
			f.abort()
			return
		}
		defer host.Close()
		if err := awaitEither(guest, host); err != nil {
			f.abort()
			return
		} else if !guest.spokeTLS() {
			f.splice(guest, host)
			return
		}
		_ = host.Close()
	}
	g.openTLS(f, guest, outcome, mine)
}

// await returns once the guest has sent a byte, which stays unread.
func (w watched) await(patience time.Duration) {
	_ = w.SetReadDeadline(time.Now().Add(patience))
	_, _ = w.from.Peek(1)
	_ = w.SetReadDeadline(time.Time{})
}

func (w watched) spokeTLS() bool {
	const handshake = 22
	first, _ := w.from.Peek(min(1, w.from.Buffered()))
	return len(first) == 1 && first[0] == handshake
}

// awaitEither returns once one end has sent a byte or closed. The guest's byte stays unread, and the host's is passed on.
func awaitEither(guest watched, host net.Conn) error {
	setDeadlines := func(t time.Time) { _, _ = guest.SetReadDeadline(t), host.SetReadDeadline(t) }
	var both sync.WaitGroup
	var failures [2]error
	for i, hear := range []func() error{
		func() error { _, err := guest.from.Peek(1); return err },
		func() error { _, err := io.CopyN(guest, host, 1); return err },
	} {
		both.Go(func() {
			if err := hear(); !errors.Is(err, io.EOF) && !os.IsTimeout(err) {
				failures[i] = err
			}
			setDeadlines(time.Now())
		})
	}
	both.Wait()
	setDeadlines(time.Time{})
	return errors.Join(failures[:]...)
}
