package sandbox

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

func TestEgress(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s, host := create(t, config), testbed.Listen(t, false)
		hosts := map[string]string{
			"name": testbed.PublicName, "other-name": testbed.OtherName, "address": testbed.PublicIPv4,
			"own-name": testbed.OwnName, "own-address": testbed.OwnIPv4, "own-ipv6": "[" + testbed.OwnIPv6 + "]",
			"loopback": policy.HostLoopback, "gateway": "198.18.0.1",
		}
		line := "curl -s"
		for label, name := range hosts {
			line += fmt.Sprintf(" 'http://%s:%d/%s'", name, host.TCP, label)
		}
		entry := func(label string) string { return fmt.Sprintf("%s:%d", hosts[label], host.TCP) }
		for _, c := range []struct {
			policy policy.Policy
			want   []string
		}{
			{policy.Policy{}, nil},
			{policy.Policy{Mode: policy.Public}, []string{"address", "name", "other-name"}},
			{policy.Policy{Mode: policy.Allowlist, Allow: []string{entry("name")}}, []string{"name"}},
			{policy.Policy{Mode: policy.Allowlist, Allow: []string{testbed.PublicName}}, nil},
			{policy.Policy{Mode: policy.Allowlist, Allow: []string{fmt.Sprintf("*.test:%d", host.TCP)}}, []string{"name", "other-name"}},
			{
				policy.Policy{Mode: policy.Allowlist, Allow: []string{entry("own-name"), entry("own-address"), entry("own-ipv6"), entry("loopback")}},
				[]string{"loopback", "own-address", "own-ipv6", "own-name"},
			},
			{policy.Policy{Mode: policy.Deny}, nil},
		} {
			testbed.Must(t, s.SetEgress(c.policy))
			run(t, s, "%s", line)
			if diff := cmp.Diff(c.want, host.Heard()); diff != "" {
				t.Errorf("%+v: (-want +arrived)\n%s", c.policy, diff)
			}
		}
	})
}

func TestLoopbackWorksOffline(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		want(t, create(t, config), `node -e '
			const listen = host => new Promise(ok => { const s = net.createServer(c => c.end()).listen(0, host, () => ok(s.address().port)) })
			const connect = (port, host) => new Promise((ok, no) => net.connect(port, host, ok).on("error", no))
			;(async () => {
				const any = await listen("::")
				for (const host of ["127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost", os.hostname()]) await connect(any, host)
				await connect(await listen("localhost"), "localhost")
				await connect(await listen("::1"), "localhost")
				console.log("connected"); process.exit()
			})()'`, "connected")
	})
}

// leaky is a filter that is broken on purpose, for names or for bare addresses.
type leaky struct{ names bool }

func (l leaky) MayReach(string, uint16) bool { return l.names }
func (l leaky) Allows(f policy.Flow) bool    { return l.names == (f.Name != "") }

// deadLink is an engine whose guests' frames go nowhere.
type deadLink struct{ engine.Engine }

type unplugged struct{ engine.Machine }

type silence struct{ io.ReadWriteCloser }

func (e deadLink) Start(ctx context.Context, spec engine.Spec) (engine.Machine, error) {
	m, err := e.Engine.Start(ctx, spec)
	return unplugged{m}, err
}
func (m unplugged) Link() io.ReadWriteCloser { return silence{m.Machine.Link()} }
func (silence) Read([]byte) (int, error)     { return 0, io.EOF }

func wantProof(t *testing.T, s *Sandbox, want report.Proof) {
	t.Helper()
	got := s.Prove(t.Context())
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(got, "Detail", "Remediation")); diff != "" {
		t.Errorf("proof (-want +got)\n%s", diff)
	}
	if got.Detail == "" || (got.Remediation == "") != (got.State == report.Filtered) {
		t.Errorf("detail %q and remediation %q for %s", got.Detail, got.Remediation, got.State)
	}
}

func TestProof(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		filtered := report.Proof{State: report.Filtered, ControlArrived: true, NameRefused: true, AddressRefused: true}
		wantProof(t, s, filtered)
		testbed.Must(t, s.SetEgress(policy.Policy{Mode: policy.Allowlist, Allow: []string{testbed.PublicName}}))
		wantProof(t, s, filtered)
		if decisions, _ := s.DrainNetwork(); len(decisions) > 0 {
			t.Errorf("the probe was logged as the guest's doing: %+v", decisions)
		}

		testbed.Must(t, s.SetEgress(policy.Policy{Mode: policy.Public}))
		wantProof(t, s, report.Proof{State: report.Open, ControlArrived: true})
		s.gateway.SetRules(leaky{names: true})
		wantProof(t, s, report.Proof{State: report.Open, ControlArrived: true, AddressRefused: true})
		s.gateway.SetRules(leaky{names: false})
		wantProof(t, s, report.Proof{State: report.Open, ControlArrived: true, NameRefused: true})

		s.machine.Destroy()
		wantProof(t, s, report.Proof{State: report.ProofInconclusive})
	})
}

func TestProofOnADeadLink(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		config.Engine = deadLink{config.Engine}
		s := create(t, config)
		want(t, s, "echo alive", "alive")
		wantProof(t, s, report.Proof{State: report.ProofInconclusive})
	})
}
