package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"go.uber.org/goleak"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"cordon/internal/sandbox/policy"
)

const service = "service" + policy.InternalDomain

// fill takes n slots with idle connections to a port 80.
func (r *rig) fill(name string, n int) (conns []net.Conn) {
	to, _ := r.find(name + ":80")
	for range n {
		conns = append(conns, r.open(to.String()))
	}
	return conns
}

func TestFlowsAreCapped(t *testing.T) {
	r := newRig(t, nil, "a.example", "192.0.2.1")
	r.serve(echo, "192.0.2.1:7")
	conns := r.fill("a.example", maxFlows)
	if r.reaches("192.0.2.1:7") {
		t.Error("a flow past the cap was reached")
	}
	same(t, "log", r.logged(), "tcp 192.0.2.1:7 x1 too many open connections")
	must(t, conns[0].Close())
	eventually(t, "a slot is free", func() bool { return r.slots() < maxFlows })
	if !r.reaches("192.0.2.1:7") {
		t.Error("the free slot was not used")
	}
	for _, conn := range conns[1:] {
		must(t, conn.Close())
	}
	r.awaitIdle()
}

func TestSlotsComeBackFromHalfOpenHandshakes(t *testing.T) {
	r := newRig(t, nil, "a.example", "a.example:7")
	r.serve(echo, "192.0.2.1:7")
	for i, target := range []string{"a.example:7", "a.example:80", "a.example:443"} {
		to, _ := r.find(target)
		r.cable.send(segment(uint16(1+i), to, header.TCPFlagSyn, 0))
		eventually(t, "the handshake has begun", func() bool { return r.sockets() == 1 })
		r.cable.send(segment(uint16(1+i), to, header.TCPFlagRst, 1))
		r.awaitIdle()
		same(t, "log", r.logged(), "tcp "+target+" x1")
	}

	to, _ := r.find("a.example:80")
	for port := range uint16(2 * maxFlows) {
		r.cable.send(segment(1000+port, to, header.TCPFlagSyn, 0))
	}
	r.query("a.example", dns.TypeA) // Its answer shows that the frames before it were read.
	eventually(t, "the handshakes have begun", func() bool { return r.sockets() >= maxFlows })
	if resolved, _ := r.hosts.asked(); len(resolved) != 3+maxFlows {
		t.Errorf("the host resolved %d times", len(resolved))
	}
	r.set(policy.Allowlist, "a.example:7")
	r.awaitIdle()
	if !r.reaches("a.example:7") {
		t.Error("nothing gets through afterwards")
	}
}

func TestSlotsComeBackFromHTTP(t *testing.T) {
	waiting := make(chan struct{})
	handler := func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/wait":
			waiting <- struct{}{}
			<-req.Context().Done()
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 32<<10))
			}
		}
	}
	r := newRig(t, map[string]http.Handler{service: http.HandlerFunc(handler)}, service, "a.example")
	r.serveWeb(handler)
	for _, name := range []string{service, "a.example"} {
		for _, begin := range []func(net.Conn){
			func(conn net.Conn) { same(t, "idle", []string{ask(conn, "GET /", name)}, "200") },
			func(conn net.Conn) { fmt.Fprint(conn, "GET / HT") },
			func(conn net.Conn) {
				fmt.Fprintf(conn, "GET /wait HTTP/1.1\r\nHost: %s\r\n\r\n", name)
				<-waiting
			},
			func(conn net.Conn) {
				fmt.Fprintf(conn, "GET /endless HTTP/1.1\r\nHost: %s\r\n\r\n", name)
				_, err := conn.Read(make([]byte, 1))
				must(t, err)
			},
		} {
			conn := r.open(name + ":80")
			begin(conn)
			must(t, conn.Close())
			r.awaitIdle()

			begin(r.open(name + ":80"))
			r.set(policy.Deny)
			r.awaitIdle()
			r.set(policy.Allowlist, service, "a.example")
		}
	}
}

// Data that the guest has not read stays in the host's memory, even once both
// ends have closed.
func TestUnreadDataKeepsItsSlot(t *testing.T) {
	r := newRig(t, nil, "192.0.2.1")
	if err := r.guest.SetTransportProtocolOption(tcp.ProtocolNumber, &tcpip.TCPReceiveBufferSizeRangeOption{Min: 4096, Default: 32 << 10, Max: 32 << 10}); err != nil {
		t.Fatal(err)
	}
	data := bulk()[:window/2]
	closed := make(chan struct{})
	r.serve(func(conn net.Conn) {
		_, _ = io.Copy(io.Discard, conn)
		_, _ = conn.Write(data)
		closed <- struct{}{}
	}, "192.0.2.1:7")
	for _, reads := range []bool{true, false} {
		conn := r.open("192.0.2.1:7")
		must(t, conn.CloseWrite())
		<-closed
		eventually(t, "the gateway has closed its end", func() bool {
			for _, endpoint := range r.stack.RegisteredEndpoints() {
				if socket, ok := endpoint.(*tcp.Endpoint); ok {
					return socket.EndpointState() == tcp.StateLastAck
				}
			}
			return false
		})
		r.query("a.example", dns.TypeA)
		if r.slots() != 1 {
			t.Error("the flow no longer counts")
		}
		if !reads {
			r.set(policy.Deny)
		}
		if got, err := io.ReadAll(conn); reads != (err == nil) || reads != (len(got) == len(data)) {
			t.Errorf("with reading allowed %v, got %d bytes, %v", reads, len(got), err)
		}
		r.awaitIdle()
	}
}

func TestLogCountsAndIsBounded(t *testing.T) {
	r := newRig(t, nil, "192.0.2.1")
	r.serve(echo, "192.0.2.1:7")
	for range 2 {
		r.query("A.example", dns.TypeA)
		r.query("a.example", dns.TypeAAAA)
		r.reaches("192.0.2.1:7")
		r.reaches("192.0.2.2:7")
	}
	r.query("b.example", dns.TypeAAAA)
	same(t, "log", r.logged(), "dns a.example:53 x2 "+notAllowed, "tcp 192.0.2.1:7 x2", "tcp 192.0.2.2:7 x2 "+notAllowed, "dns b.example:53 x1 "+notAllowed)

	r.record(decision{host: strings.Repeat("x", 1000)})
	for i := range MaxDecisions + 2 {
		r.query(fmt.Sprintf("n%d.example", i), dns.TypeA)
	}
	r.query("n0.example", dns.TypeA)
	if all, dropped := r.Drain(); len(all) != MaxDecisions || dropped != 3 || len(all[0].Host) != 255 || all[1].Count != 2 {
		t.Errorf("kept %d and dropped %d, from %+v", len(all), dropped, all[:2])
	}
	if all, dropped := r.Drain(); len(all)+dropped > 0 {
		t.Errorf("a second Drain gave %d, %d", len(all), dropped)
	}
}

func TestCloseEndsFlowsInEveryState(t *testing.T) {
	before := goleak.IgnoreCurrent()
	for range 10 {
		t.Run("", func(t *testing.T) {
			begun := make(chan struct{})
			r := newRig(t, map[string]http.Handler{service: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				begun <- struct{}{}
				<-t.Context().Done() // Outlasts Close.
			})}, service, "*.example", "192.0.2.1")
			r.hosts.resolveWith(func(ctx context.Context, name string) []string {
				if name == "slow.example" {
					begun <- struct{}{}
					<-ctx.Done()
				}
				return zone(ctx, name)
			})
			_, host := r.pair("192.0.2.1:7", "192.0.2.1:7")
			r.open("a.example:80")
			r.open("a.example:443")
			fmt.Fprintf(r.open(service+":80"), "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", service)
			slow, _ := r.find("slow.example:80")
			r.cable.send(segment(1, slow, header.TCPFlagSyn, 0))
			<-begun
			<-begun
			to, _ := r.find("a.example:80")
			for port := range uint16(50) {
				r.cable.send(segment(1000+port, to, header.TCPFlagSyn, 0))
			}

			r.Close()
			if slots, sockets := r.slots(), r.sockets(); slots+sockets > 0 || r.cable.closed.Err() == nil {
				t.Errorf("Close left %d flows and %d sockets, or the link", slots, sockets)
			}
			if _, err := host.Read(make([]byte, 1)); err == nil {
				t.Error("the host's end is open")
			}
		})
	}
	goleak.VerifyNone(t, before)
}
