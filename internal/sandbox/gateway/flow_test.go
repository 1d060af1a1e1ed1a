package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"cordon/internal/sandbox/policy"
)

func TestDecisions(t *testing.T) {
	for _, c := range []struct {
		mode                                     policy.Mode
		entry, target, resolved, dialled, logged string
	}{
		{policy.Deny, "", "a.example:7", "", "", "dns a.example:53 x1 " + notAllowed},
		{policy.Deny, "", "192.0.2.1:7", "", "", "tcp 192.0.2.1:7 x1 " + notAllowed},
		{policy.Deny, "", "[2001:db8::1]:7", "", "", "tcp 2001:db8::1:7 x1 " + notAllowed},

		{policy.Allowlist, "a.example:7", "a.example:7", "a.example", "192.0.2.1:7", "tcp a.example:7 x1"},
		{policy.Allowlist, "a.example:8", "a.example:7", "", "", "tcp a.example:7 x1 " + notAllowed},
		{policy.Allowlist, "a.example:7", "b.example:7", "", "", "dns b.example:53 x1 " + notAllowed},
		{policy.Allowlist, "a.example:7", "192.0.2.1:7", "", "", "tcp 192.0.2.1:7 x1 " + notAllowed},
		{policy.Allowlist, "192.0.2.0/24", "192.0.2.1:7", "", "192.0.2.1:7", "tcp 192.0.2.1:7 x1"},
		{policy.Allowlist, "private.example:7", "private.example:7", "private.example", "10.0.0.1:7", "tcp private.example:7 x1"},
		{policy.Allowlist, "*.example:7", "private.example:7", "private.example", "", "tcp private.example:7 x1 " + badAddress},
		{policy.Allowlist, "*.example:7", "mixed.example:7", "mixed.example", "192.0.2.2:7 192.0.2.1:7", "tcp mixed.example:7 x1"},
		{policy.Allowlist, "host.cordon.internal:7", "host.cordon.internal:7", "", "127.0.0.1:7", "tcp host.cordon.internal:7 x1"},
		{policy.Allowlist, "host.cordon.internal:8", "host.cordon.internal:7", "", "", "tcp host.cordon.internal:7 x1 " + notAllowed},
		{policy.Allowlist, "x.cordon.internal:7", "x.cordon.internal:7", "", "", "tcp x.cordon.internal:7 x1 cordon serves nothing there"},

		{policy.Public, "", "a.example:7", "a.example", "192.0.2.1:7", "tcp a.example:7 x1"},
		{policy.Public, "", "[2001:db8::1]:7", "", "[2001:db8::1]:7", "tcp 2001:db8::1:7 x1"},
		{policy.Public, "", "private.example:7", "private.example", "", "tcp private.example:7 x1 " + badAddress},
		{policy.Public, "", "loopback.example:7", "loopback.example", "", "tcp loopback.example:7 x1 " + badAddress},
		{policy.Public, "", "own.example:7", "own.example", "", "tcp own.example:7 x1 " + badAddress},
		{policy.Public, "", "missing.example:7", "missing.example", "", "tcp missing.example:7 x1 the host could not resolve it"},
		{policy.Public, "", "host.cordon.internal:7", "", "", "dns host.cordon.internal:53 x1 " + notAllowed},
		{policy.Public, "", "10.0.0.1:7", "", "", "tcp 10.0.0.1:7 x1 " + notAllowed},
		{policy.Public, "", "203.0.113.9:7", "", "", "tcp 203.0.113.9:7 x1 " + notAllowed},
		{policy.Public, "", "198.18.0.1:7", "", "", "tcp 198.18.0.1:7 x1 " + notAllowed},
		{policy.Public, "", "198.19.0.1:7", "", "", "tcp 198.19.0.1:7 x1 " + notAllowed},
		{policy.Public, "", "[2001:2::1]:7", "", "", "tcp 2001:2::1:7 x1 " + notAllowed},
	} {
		t.Run(string(c.mode)+" "+c.entry+" to "+c.target, func(t *testing.T) {
			r := newRig(t, nil)
			r.serve(echo, "192.0.2.1:7", "[2001:db8::1]:7", "10.0.0.1:7", "127.0.0.1:7", "203.0.113.9:7")
			if c.mode != policy.Deny { // A new gateway denies.
				r.set(c.mode, strings.Fields(c.entry)...)
			}
			if got := r.reaches(c.target); got != (c.dialled != "") {
				t.Errorf("reached is %v", got)
			}
			resolved, dialled := r.hosts.asked()
			same(t, "resolved", resolved, strings.Fields(c.resolved)...)
			same(t, "dialled", dialled, strings.Fields(c.dialled)...)
			same(t, "log", r.logged(), c.logged)
			r.awaitIdle()
		})
	}
}

func TestEachFlowChecksTheAddressThatItDials(t *testing.T) {
	r := newRig(t, nil, "*.example:7")
	r.serve(echo, "192.0.2.1:7", "10.0.0.1:7")
	var rebound atomic.Bool
	r.hosts.resolveWith(func(context.Context, string) []string {
		if rebound.Swap(true) {
			return []string{"10.0.0.1"}
		}
		return []string{"192.0.2.1"}
	})
	if before, after := r.reaches("a.example:7"), r.reaches("a.example:7"); !before || after {
		t.Errorf("reached: %v before the name moved, %v after", before, after)
	}
	_, dialled := r.hosts.asked()
	same(t, "dialled", dialled, "192.0.2.1:7")
}

func TestAClosedPortIsRefused(t *testing.T) {
	r := newRig(t, nil, "192.0.2.1")
	r.serve(echo, "192.0.2.1:7")
	if _, err := r.dial("192.0.2.1:8"); err == nil || !r.reaches("192.0.2.1:7") {
		t.Errorf("the closed port gave %v, or the open one was not reached", err)
	}
	r.awaitIdle()
}

func bulk() []byte {
	data := make([]byte, 8*window)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// pair opens a flow, and returns both of its ends.
func (r *rig) pair(target, addr string) (guest, host halfCloser) {
	listener := r.listen(addr)
	guest = r.open(target)
	conn, err := listener.Accept()
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return guest, conn.(*net.TCPConn)
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func TestBulkDataFollowsAHalfClose(t *testing.T) {
	r, data := newRig(t, nil, "192.0.2.1"), bulk()
	for _, guestFirst := range []bool{true, false} {
		to, from := r.pair("192.0.2.1:7", "192.0.2.1:7")
		if guestFirst {
			from, to = to, from
		}
		for range 2 {
			sent := make(chan error)
			go func() {
				_, err := from.Write(data)
				sent <- errors.Join(err, from.CloseWrite())
			}()
			got, err := io.ReadAll(to)
			if err = errors.Join(err, <-sent); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%T got %d of %d bytes: %v", to, len(got), len(data), err)
			}
			from, to = to, from
		}
		r.awaitIdle()
	}
}

func TestSetRulesClosesOnlyWhatItForbids(t *testing.T) {
	r := newRig(t, nil, "a.example:7", "b.example:8")
	r.serve(echo, "192.0.2.1:7")
	kept := r.open("a.example:7")
	stale, _ := r.find("b.example:8")
	guest, host := r.pair("b.example:8", "192.0.2.1:8")
	_, err := io.WriteString(guest, "x")
	must(t, err)
	_, err = host.Read(make([]byte, 1))
	must(t, err)

	r.set(policy.Allowlist, "*.example:7")
	if n := r.sockets(); n > 1 {
		t.Errorf("%d sockets are open as SetRules returns", n)
	}
	_, _ = io.WriteString(guest, "late")
	// A reset, so that neither end takes what it has for the whole.
	if got, err := io.ReadAll(host); len(got) > 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the host read %q, %v", got, err)
	}
	if echoes(guest) || !echoes(kept) {
		t.Error("the wrong flow was closed")
	}
	r.hosts.asked()
	if _, err := r.dial(stale.String()); err == nil {
		t.Error("an address from before the change still works")
	}
	resolved, _ := r.hosts.asked()
	same(t, "resolved", resolved)
}

func TestSetRulesCatchesAFlowThatIsResolving(t *testing.T) {
	r := newRig(t, nil, "a.example:7")
	r.serve(echo, "192.0.2.1:7")
	if !r.reaches("a.example:7") {
		t.Fatal("the control was not reached")
	}
	r.hosts.resolveWith(func(ctx context.Context, name string) []string {
		r.SetRules(policy.Rules{})
		return zone(ctx, name)
	})
	if r.reaches("a.example:7") {
		t.Error("it was admitted under the old rules")
	}
}
