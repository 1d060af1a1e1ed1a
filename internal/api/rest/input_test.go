package rest

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/api/input"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

func TestEveryRouteButHealthNeedsTheKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	routes := operations(r.server.api.OpenAPI())
	routes["GET /openapi.json"], routes["GET /no/such/route"] = nil, nil
	for route := range routes {
		want := http.StatusUnauthorized
		if route == "GET /healthz" {
			want = http.StatusOK
		}
		for _, given := range []string{"", "Bearer", "Bearer wrong", "Bearer " + rigKey + "x", "Basic " + rigKey, rigKey} {
			same(t, route+" with "+given, r.send(given, regexp.MustCompile(`{\w+}`).ReplaceAllString(route, "1"), "").status, want)
		}
	}
	same(t, "the control", r.send("bearer "+rigKey, "GET /v1/sandboxes", "").body, `{"items":[]}`+"\n")
	same(t, "no route", r.raw("GET /no/such/route", "").status, http.StatusNotFound)
	same(t, "the methods", r.raw("PUT /v1/sandboxes", "").header.Get("Allow"), "GET, POST")
}

func TestBadRequestsNameTheField(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	same(t, "a body as an editor saves it", r.raw("POST /v1/sandboxes", "\ufeff{\r\n\"name\": \"sbx-1\"}\r\n").status, http.StatusCreated)
	const create, in, secret = "POST /v1/sandboxes", "/v1/sandboxes/sbx-1", "s3cret"
	const exec = "POST " + in + "/exec"
	nested := func(depth int) string { return strings.Repeat("[", depth) + `"s3cret"` + strings.Repeat("]", depth) }
	for _, c := range [][3]string{
		{create, `[]`, "body"},
		{create, `{} {}`, "body"},
		{create, `{"vcpu": "two"}`, "vcpu"},
		{create, `{"vcpu": 1.5}`, "vcpu"},
		{create, `{"vcpu": 1e30}`, "vcpu"},
		{create, `{"timeout_s": -1}`, "timeout_s"},
		{create, `{"timeout_s": 1, "TIMEOUT_S": -1}`, "TIMEOUT_S"},
		{create, `{"timeout_s": 1, "no_deadline": true}`, "timeout_s"},
		{create, `{"memory_mib": 16777216, "name": "sbx-1", "replace": true}`, "memory_mib"},
		{create, `{"template": "Not An Image", "name": "sbx-1", "replace": true}`, "template"},
		{create, `{"egres": {"mode": "deny"}}`, "egres"},
		{create, `{"egress": {}}`, "egress"},
		{create, `{"egress": {"mode": "open"}}`, "egress.mode"},
		{create, `{"egress": {"mode": "allowlist", "allow": ["a.test:9-1"]}}`, "egress.allow"},
		{create, `{"name": "a/b"}`, "name"},
		{create, `{"name": "sbxaaaaaaaaaaaaaaaaa"}`, "name"},
		{create, `{"labels": {"a=b": ""}}`, "labels"},
		{create, `{"engine": "other"}`, "engine"},
		{create, `{"user": "nobody-here"}`, "user"},
		{create, `{"env": {"A": "s3cret`, "env"},
		{create, `{"env": {"A": s3cret}}`, "env"},
		{create, `{"env": {"A": ["s3cret"]}}`, "env.A"},
		{create, `{"env": {"A=s3cret": ""}}`, "env"},
		{create, `{"env": {"A=s3cret": 1}}`, "env.A"},
		{create, `{"env": {"A": ` + nested(9000) + `}}`, "env.A"},
		{create, `{"env": {"A": ` + nested(100000) + `}}`, "env"},
		{exec, ``, "cmd"},
		{exec, `{"cmd": "true", "args": ["true"]}`, "cmd"},
		{exec, `{"cmd": "true", "env": {"A": "s3cret\u0000"}}`, "env.A"},
		{exec, `{"cmd": "true", "env": {"A": "` + strings.Repeat(secret, 30000) + `"}}`, "env.A"},
		{exec, `{"cmd": "true", "cwd": "/missing"}`, "cwd"},
		{exec, `{"cmd": "true", "user": "nobody-here"}`, "user"},
		{exec, `{"cmd": "true", "rlimits": {"other": {"soft": 1, "hard": 1}}}`, "rlimits"},
		{"POST " + in + "/egress", `{"mode": "deny", "allow": ["a.test"]}`, "allow"},
		{"GET " + in + "/files", ``, "path"},
		{"PUT " + in + "/files?path=a%00", ``, "path"},
		{"PUT " + in + "/files?path=a%ff", ``, "path"},
		{"GET /v1/sandboxes?status=other", ``, "status"},
		{"GET /v1/sandboxes?labl=a", ``, "labl"},
	} {
		got := r.raw(c[0], c[1])
		if got.status != http.StatusBadRequest || !strings.Contains(got.body, `"message":"`+c[2]+":") || strings.Contains(got.body, secret) {
			t.Errorf("%s %.80s: %d %.300s, want 400 for %s", c[0], c[1], got.status, got.body, c[2])
		}
	}
	got := r.raw(exec, `{"cmd": "true", "stdin": "`+strings.Repeat("x", input.MaxBody)+`"}`)
	same(t, "an oversized body", got.status, http.StatusRequestEntityTooLarge)
	testbed.Contains(t, got.body, "stdin: ")
	same(t, "the control", r.sh("sbx-1", "echo unharmed"), "unharmed")
	same(t, "sandboxes", r.server.Sandboxes.Count(), 1)
}

func TestFullHostAsksToRetry(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *sandboxes.Options) { o.Capacity = sandboxes.Capacity{MaxSandboxes: 2, MaxMemoryMiB: 768} })
	full := func(body, setting string) {
		got := r.raw("POST /v1/sandboxes", body)
		same(t, setting, []any{got.status, got.header.Get("Retry-After")}, []any{http.StatusTooManyRequests, "5"})
		testbed.Contains(t, got.body, setting)
	}
	first := r.create(api.CreateSandbox{MemoryMiB: 256})
	full(`{"memory_mib": 513}`, "--max-memory")
	r.create(api.CreateSandbox{MemoryMiB: 256, Name: "second"})
	full(`{"memory_mib": 64}`, "--max-sandboxes")
	refused(t, errOf(r.Verify(t.Context(), "")), api.Full, "full")
	r.create(api.CreateSandbox{MemoryMiB: 256, Name: "second", Replace: true})
	sure(r.Delete(t.Context(), first))
	r.create(api.CreateSandbox{MemoryMiB: 512})
}
