package rest

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"cordon/internal/api"
	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/service/keys"
)

// workPrefix starts the routes that workers call.
const workPrefix = "/v1/work/"

// scopesOf lists the scopes of which a key needs one for a route, as the mux spells it.
// What is not stated here is for the main key alone.
func scopesOf(pattern string) []api.Scope {
	const read, checks, sandboxes, worker = api.ScopeRead, api.ScopeChecks, api.ScopeSandboxes, api.ScopeWorker
	switch pattern {
	// MCP's tools call the other routes, with the same key.
	case "GET /v1/key", "GET /openapi.json", "/mcp":
		return []api.Scope{read, checks, sandboxes, worker, api.ScopePrivateNetwork}
	case "GET /metrics":
		return []api.Scope{read}
	case "GET /v1/checks", "GET /v1/checks/{id}", "GET /v1/checks/{id}/events", "GET /v1/checks/{id}/logs/{stage}",
		"GET /v1/checks/{id}/artifact", "GET /v1/checks/{id}/artifacts", "GET /v1/checks/{id}/artifacts.zip", "GET /v1/checks/{id}/report.html", "GET /v1/workers":
		return []api.Scope{read, checks}
	case "POST /v1/checks", "POST /v1/checks/{id}/cancel", "POST /v1/checks/{id}/rerun", "POST /v1/uploads":
		return []api.Scope{checks}
	case "POST /v1/actions/call":
		return []api.Scope{checks, sandboxes}
	// Not a sandbox's files, commands or output, where its owner's secrets are.
	case "GET /v1/sandboxes", "GET /v1/sandboxes/{id}", "GET /v1/sandboxes/{id}/requests",
		"GET /v1/templates", "GET /v1/templates/{name}",
		"GET /v1/snapshots", "GET /v1/snapshots/{name}", "GET /v1/volumes", "GET /v1/volumes/{name}", "GET /v1/storage":
		return []api.Scope{read, sandboxes}
	case "POST /v1/sandboxes", "POST /v1/volumes", "DELETE /v1/volumes/{name}", "DELETE /v1/snapshots/{name}",
		"POST /v1/templates", "POST /v1/template-files", "DELETE /v1/templates/{name}",
		"POST /v1/snapshots/{name}/verify", "POST /v1/egress/verify", "POST " + inferPath:
		return []api.Scope{sandboxes}
	}
	switch _, path, _ := strings.Cut(pattern, " "); {
	case strings.HasPrefix(path, "/v1/sandboxes/{id}"):
		return []api.Scope{sandboxes}
	case strings.HasPrefix(cmp.Or(path, pattern), workPrefix):
		return []api.Scope{worker}
	}
	return []api.Scope{api.ScopeAdmin}
}

// stateScopes puts a route's scopes in the OpenAPI document.
func stateScopes(_ *huma.OpenAPI, op *huma.Operation) {
	if op.Security == nil {
		for _, scope := range scopesOf(op.Method + " " + op.Path) {
			op.Security = append(op.Security, map[string][]string{"key": {string(scope)}})
		}
	}
}

// isLocal reports whether a request came through the service's socket.
func isLocal(ctx context.Context) bool {
	_, local := ctx.Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return local
}

// admit says why a request may not have a route. An empty pattern is no route, which any key may learn.
func (s *Server) admit(r *http.Request, pattern string) error {
	var key *keys.Key
	if isLocal(r.Context()) {
		key = s.Keys.Named(cmp.Or(r.Header.Get(api.KeyHeader), keys.Main.ID))
	} else if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		key = s.Keys.Bearer(strings.TrimSpace(secret), s.Key)
	}
	if key == nil {
		return api.Errorf(api.Unauthorized, "the key is wrong or missing, or was revoked; send `Authorization: Bearer KEY`, or set CORDON_API_KEY")
	}
	keys.Admit(r.Context(), key)
	if pattern == "" {
		return nil
	}
	return key.Need(scopesOf(pattern)...)
}

// vet refuses a check that would give a key more than its scopes, on whichever route takes one.
func (s *Server) vet(ctx context.Context, in any) error {
	body, key := reflect.ValueOf(in).Elem().FieldByName("Body"), keys.Of(ctx)
	if !body.IsValid() || key.Has(api.ScopeAdmin) {
		return nil
	}
	req, isCheck := reflect.TypeAssert[api.CreateCheck](body)
	ref, named := forge.Parse(forge.WithNumber(req.Target, req.PR))
	switch {
	case !isCheck:
	case len(req.Trust) > 0:
		return api.Errorf(api.Forbidden, "trust: only the main key may trust a repository; leave it out, or start the service with --trust")
	case req.Shell && !key.Has(api.ScopeSandboxes):
		return api.Errorf(api.Forbidden, "shell: it opens a sandbox, so the key needs the scope sandboxes too")
	case req.Upload != "", named && ref.Server == "":
	case !source.OnServer(req.Target) || strings.HasPrefix(strings.ToLower(strings.TrimSpace(req.Target)), "file:"):
		return api.Errorf(api.Forbidden, "target: only the main key may name a path on the service's machine; give a URL or owner/repo#N, or let `cordon check` upload the commits")
	}
	return nil
}
