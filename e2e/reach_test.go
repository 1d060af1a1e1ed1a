package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/api"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

// reached lists the hosts at which a sandbox gets through to a port.
func (d *daemon) reached(key, id string, port int, hosts ...string) string {
	d.t.Helper()
	line := fmt.Sprintf("for h in %s; do curl -sm 20 $h:%d >/dev/null && echo $h; done | xargs", strings.Join(hosts, " "), port)
	return strings.TrimSpace(fieldOf(d.t, d.wantAs(200, key, "POST /v1/sandboxes/"+id+"/exec", object{"cmd": line}.String()), "stdout"))
}

func TestOnlyAKeyWithTheScopeReachesThePrivateNetwork(t *testing.T) {
	w, host := world(t), testbed.Listen(t, false)
	registry := testbed.NewImageRegistry(t)
	ref, _ := registry.Push("inside:1", testbed.Image(t, v1.Config{}, testbed.Layer(t, testbed.HostPrograms(t, "/bin", "bash")...)))
	files{".docker/config.json": testbed.Login(registry.Host, testbed.ImagePassword)}.Write(t, w.Dir)
	d := startDaemon(w, &http.Transport{})
	plain, scoped := d.newKey("plain", api.ScopeSandboxes), d.newKey("scoped", api.ScopeSandboxes, api.ScopePrivateNetwork)
	reached := func(key, id string) string {
		return d.reached(key, id, host.TCP, policy.HostLoopback, testbed.OwnName, testbed.PublicName)
	}
	forbidden := func(route, body string, headers ...string) {
		t.Helper()
		testbed.Contains(t, d.wantAs(403, plain, route, body, headers...), "private-network")
	}
	// Nothing shows that one of these names leads to the host.
	byName := object{"mode": "allowlist", "allow": []string{testbed.OwnName + ":*", testbed.PublicName + ":*"}}
	outright := object{"mode": "public", "allow": []string{policy.HostLoopback + ":*"}}
	const both = testbed.OwnName + " " + testbed.PublicName

	forbidden("POST /v1/sandboxes", object{"egress": outright}.String())
	forbidden("POST /v1/sandboxes", `{"egress": {"mode": "allowlist", "allow": ["@npm"]}}`)
	forbidden("POST /sandboxes", `{"network": {"allowOut": ["10.0.0.0/8"]}}`)
	testbed.Contains(t, d.callTool(plain, "sandbox_create", object{"egress": outright}.String()), "private-network")
	testbed.Contains(t, d.wantAs(400, plain, "POST /v1/sandboxes", object{"template": ref}.String()), "private-network")
	d.wantAs(201, scoped, "POST /v1/sandboxes", object{"template": ref}.String())

	id := fieldOf(t, d.wantAs(201, plain, "POST /v1/sandboxes", object{"name": "box", "egress": byName}.String()), "id")
	equal(t, "as the plain key made it", reached(plain, id), testbed.PublicName)
	forbidden("POST /v1/sandboxes/box/egress", outright.String())
	forbidden("PUT /sandboxes/box/network", `{"allowOut": ["10.0.0.0/8"]}`)

	d.wantAs(200, scoped, "POST /v1/sandboxes/box/egress", byName.String())
	equal(t, "with the scope", reached(scoped, id), both)
	d.wantAs(201, scoped, "POST /v1/sandboxes/box/commands", `{"cmd": "sleep 600"}`)
	token := fieldOf(t, d.wantAs(200, plain, "POST /sandboxes/"+id+"/connect", `{}`), "envdAccessToken")
	forbidden("POST /v1/sandboxes/box/exec", `{"cmd": "true"}`)
	forbidden("PUT /v1/sandboxes/box/files?path=script", "true")
	forbidden("POST /v1/sandboxes/box/commands/3/stdin", "true")
	forbidden("POST /process.Process/List", "{}", "E2b-Sandbox-Id", id, "X-Access-Token", token)
	forbidden("POST /files?path=/tmp/script", "true", "E2b-Sandbox-Id", id, "X-Access-Token", token, "Content-Type", "application/octet-stream")

	d.wantAs(200, plain, "POST /v1/sandboxes/box/pause", "")
	d.wantAs(201, plain, "POST /v1/sandboxes/box/snapshots", `{"name": "snap"}`)
	for _, start := range [][2]string{{"POST /v1/sandboxes", `{"template": "snap"}`}, {"POST /v1/sandboxes/box/fork", ""}} {
		for key, want := range map[string]string{plain: testbed.PublicName, scoped: both} {
			made := fieldOf(t, d.wantAs(201, key, start[0], start[1]), "id")
			equal(t, start[0], reached(key, made), want)
			d.wantAs(200, key, "DELETE /v1/sandboxes/"+made, "")
		}
	}
	testbed.Contains(t, d.wantAs(200, plain, "POST /v1/sandboxes/box/resume", ""), `"public_only":true`)
	equal(t, "resumed by the plain key", reached(plain, id), testbed.PublicName)

	d.wantAs(200, d.key, "POST /v1/sandboxes/box/egress", outright.String())
	d.wantAs(200, plain, "POST /v1/sandboxes/box/pause", "")
	d.wantAs(201, plain, "POST /v1/sandboxes/box/snapshots", `{"name": "snap", "replace": true}`)
	forbidden("POST /v1/sandboxes", `{"template": "snap"}`)
	forbidden("POST /v1/sandboxes/box/fork", "")
	forbidden("POST /v1/sandboxes/box/resume", "")
	forbidden("POST /sandboxes/box/connect", "")
	d.wantAs(200, scoped, "POST /v1/sandboxes/box/resume", "")
	equal(t, "resumed with the scope", reached(scoped, id), policy.HostLoopback+" "+testbed.PublicName)
}

func TestASnapshotHandsDownItsPolicyAndLock(t *testing.T) {
	w, host := world(t), testbed.Listen(t, false)
	d, c := startDaemon(w, &http.Transport{}), newConsole(w)
	c.sh("cordon create -n parent -m 256M; cordon egress --lock parent deny; cordon pause --files-only parent; cordon snapshot create snap --from parent; cordon rm parent").Want(0)
	post := func(route string) func(string) {
		return func(more string) { d.wantAs(201, d.key, route, more) }
	}
	for _, face := range []struct {
		create       func(string)
		bare, opened string
	}{
		{post("POST /v1/sandboxes"), `{"template": "snap"}`, `{"template": "snap", "egress": {"mode": "public"}}`},
		{post("POST /sandboxes"), `{"templateID": "snap", "allow_internet_access": true}`, `{"templateID": "snap", "network": {"allowOut": ["0.0.0.0/0"]}}`},
		{func(args string) { d.callTool(d.key, "sandbox_create", args) }, `{"template": "snap"}`, `{"template": "snap", "egress": {"mode": "public"}}`},
		{func(args string) { c.sh("cordon create " + args).Want(0) }, "--from-snapshot snap", "--net public snap"},
	} {
		for request, want := range map[string][]any{face.bare: {policy.Deny, true, ""}, face.opened: {policy.Public, false, testbed.PublicName}} {
			face.create(request)
			made, err := d.List(t.Context(), "")
			testbed.Must(t, err)
			box := made[0]
			equal(t, request, []any{box.Egress.Mode, box.EgressLocked, d.reached(d.key, box.ID, host.TCP, testbed.PublicName)}, want)
			d.wantAs(map[bool]int{true: 409, false: 200}[box.EgressLocked], d.key, "POST /v1/sandboxes/"+box.ID+"/egress", `{"mode": "public"}`)
			d.wantAs(200, d.key, "DELETE /v1/sandboxes/"+box.ID, "")
		}
	}
}
