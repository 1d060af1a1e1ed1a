package rest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/host/hostnet"
	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

func allowing(entries ...string) api.Egress {
	return api.Egress{Mode: policy.Allowlist, Allow: entries}
}

func TestNewPolicyClosesFlows(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	listener := sure(net.Listen("tcp", ":0"))
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	id := r.create(api.CreateSandbox{Egress: new(allowing(testbed.PublicName+":*", testbed.OtherName+":1024-65535"))})
	open := func(host string) (live, net.Conn) {
		c := r.stream(ctx, id, shell(fmt.Sprintf("exec 3<>/dev/tcp/%s/%d && echo open && cat <&3 2>/dev/null; echo closed", host, port)))
		if line := c.line(); line != "open" {
			t.Fatal(host, line)
		}
		conn := sure(listener.Accept())
		t.Cleanup(func() { _ = conn.Close() })
		return c, conn
	}
	kept, keptConn := open(testbed.PublicName)
	cut, cutConn := open(testbed.OtherName)

	narrow := allowing(fmt.Sprint(testbed.PublicName, ":", port))
	same(t, "the policy", sure(r.SetEgress(ctx, id, narrow)).Egress, narrow.Policy())
	_, _ = io.WriteString(cutConn, "too late\n")
	sure(io.WriteString(keptConn, "still open\n"))
	same(t, "the flows", []string{cut.line(), kept.line()}, []string{"closed", "still open"})

	same(t, "a new flow", r.sh(id, fmt.Sprintf(": <>/dev/tcp/%s/%d || echo refused", testbed.PublicIPv4, port)), "refused")
	before := sure(r.Requests(ctx, id)).Items
	for host, allowed := range map[string]bool{testbed.PublicName: true, testbed.PublicIPv4: false} {
		if !slices.ContainsFunc(before, func(q api.Request) bool { return q.Host == host && int(q.Port) == port && q.Allowed == allowed }) {
			t.Errorf("no %s in %+v", host, before)
		}
	}
	sure(r.Delete(ctx, id))
	same(t, "the log after deletion", sure(r.Requests(ctx, id)).Items, before)
}

func TestLockAndProof(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := r.create(api.CreateSandbox{})
	open := sure(r.Verify(ctx, id))
	same(t, "the proof of public", []any{open.State, open.SandboxID, open.Remediation != ""}, []any{report.Open, id, true})

	sure(r.SetEgress(ctx, id, api.Egress{Mode: policy.Deny}))
	sure(r.SetEgress(ctx, id, api.Egress{Mode: policy.Allowlist, Allow: []string{"*.test:1-1000"}, Lock: true}))
	for _, wider := range []api.Egress{{Mode: policy.Public}, allowing("a.example"), allowing("a.test:1001"), allowing("a.test:*"), allowing(testbed.PublicIPv4)} {
		refused(t, errOf(r.SetEgress(ctx, id, wider)), api.Conflict, "locked")
	}
	same(t, "the policy after refusals", sure(r.Get(ctx, id)).Egress.Allow, []string{"*.test:1-1000"})
	same(t, "locked after narrowing", sure(r.SetEgress(ctx, id, allowing("a.test"))).EgressLocked, true)
	sure(r.SetEgress(ctx, id, api.Egress{Mode: policy.Deny}))
	refused(t, errOf(r.SetEgress(ctx, id, allowing("a.test"))), api.Conflict, "locked")

	for _, of := range []string{id, ""} {
		p := sure(r.Verify(ctx, of))
		same(t, "the proof of "+of, []any{p.State, p.ControlArrived, p.NameRefused, p.AddressRefused, p.LeakedSandbox}, []any{report.Filtered, true, true, true, ""})
	}
	same(t, "sandboxes left", r.server.Sandboxes.Count(), 1)
}

func TestOwnPortIsOutOfReach(t *testing.T) {
	t.Parallel()
	control := testbed.Listen(t, false)
	r := newRig(t, func(o *sandboxes.Options) {
		names := map[string]string{"ipv6.test": testbed.OwnIPv6, "mapped.test": "::ffff:127.0.0.2", "loopback6.test": "::1"}
		o.Network = hostnet.Guarded{Network: withNames{names: names}, Port: o.Network.(hostnet.Guarded).Port}
	})
	hosts := []string{policy.HostLoopback, testbed.OwnName, testbed.OwnIPv4, testbed.PublicIPv4, testbed.PublicName, "ipv6.test", "mapped.test", "loopback6.test"}
	egress := api.Egress{Mode: policy.Public}
	for _, host := range hosts {
		egress.Allow = append(egress.Allow, host+":*")
	}
	id := r.create(api.CreateSandbox{Egress: &egress})
	for _, host := range hosts {
		const get = `(exec 3<>/dev/tcp/%s/%d && printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3 && head -c 12 <&3) || echo -n refused; echo;`
		same(t, host, strings.Split(r.sh(id, fmt.Sprintf(get+get, host, control.TCP, host, r.port)), "\n"), []string{"HTTP/1.0 200", "refused"})
	}
	same(t, "refusals in the log", strings.Count(r.raw("GET /v1/sandboxes/"+id+"/requests", "").body, hostnet.ErrOwnPort.Error()), len(hosts))
}

// withNames is the closed network with a few more names.
type withNames struct {
	hostnet.System
	names map[string]string
}

func (n withNames) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	return n.System.Resolve(ctx, cmp.Or(n.names[name], name))
}
