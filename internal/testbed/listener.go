package testbed

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// Listener is a host that a guest might try to reach, on every address of the
// closed network. It notes the path of each HTTP request, the text of each
// datagram and the name in each DNS query.
type Listener struct {
	// TCP and UDP are its ports.
	TCP, UDP int

	mu    sync.Mutex
	heard []string
}

// Listen starts a Listener. Only one at a time can be the resolver.
func Listen(t testing.TB, resolver bool) *Listener {
	t.Helper()
	tcp, err := net.Listen("tcp", ":0")
	Must(t, err)
	udp, err := net.ListenPacket("udp", ":0")
	Must(t, err)
	l := &Listener{TCP: tcp.Addr().(*net.TCPAddr).Port, UDP: udp.LocalAddr().(*net.UDPAddr).Port}
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.note(strings.TrimPrefix(r.URL.Path, "/"))
		_, _ = w.Write([]byte("reached\n"))
	})}
	go func() { _ = web.Serve(tcp) }()
	t.Cleanup(func() { _ = web.Close() })
	l.serve(t, udp, func(datagram []byte) []byte {
		l.note(string(datagram))
		return datagram
	})
	if resolver {
		conn, err := net.ListenPacket("udp", ":53")
		Must(t, err)
		l.serve(t, conn, func(datagram []byte) []byte {
			var query dns.Msg
			if query.Unpack(datagram) == nil && len(query.Question) > 0 {
				l.note(query.Question[0].Name)
			}
			reply, _ := new(dns.Msg).SetRcode(&query, dns.RcodeNameError).Pack()
			return reply
		})
	}
	return l
}

func (l *Listener) serve(t testing.TB, conn net.PacketConn, answer func([]byte) []byte) {
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buf := make([]byte, 2048); ; {
			n, from, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(answer(buf[:n]), from)
		}
	}()
}

func (l *Listener) note(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = append(l.heard, what)
}

// Heard returns what has arrived since the last call, sorted and without repeats.
func (l *Listener) Heard() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	heard := l.heard
	l.heard = nil
	slices.Sort(heard)
	return slices.Compact(heard)
}
