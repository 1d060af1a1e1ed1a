package rest

import (
	"context"

	"cordon/internal/api"
)

// Ref is the part of a path that names a sandbox.
type Ref struct {
	ID string `path:"id" doc:"The sandbox's ID or name."`
}

// To is a JSON body for a sandbox.
type To[T any] struct {
	Ref
	Body T
}

func (s *Server) serveSandboxes() {
	handle(s, created(operation("POST /v1/sandboxes", "createSandbox", "Create a sandbox")),
		func(ctx context.Context, in *struct{ Body api.CreateSandbox }) (api.Sandbox, error) {
			return s.Sandboxes.Create(ctx, in.Body)
		})
	handle(s, operation("GET /v1/sandboxes", "listSandboxes", "List sandboxes, oldest first"), func(ctx context.Context, in *struct {
		Labels []string   `query:"label,explode" maxItems:"64" doc:"KEY or KEY=VALUE. A sandbox must have every one."`
		Status api.Status `query:"status" enum:"running,paused,deleted" doc:"Default: all but the deleted."`
	}) (api.List[api.Sandbox], error) {
		return s.Sandboxes.List(ctx, in.Status, in.Labels)
	})
	handle(s, operation("GET /v1/sandboxes/{id}", "getSandbox", "Describe a sandbox"), byRef(s.Sandboxes.Get))
	handle(s, operation("DELETE /v1/sandboxes/{id}", "deleteSandbox", "Delete a sandbox"), byRef(s.Sandboxes.Delete))
	handle(s, operation("POST /v1/sandboxes/{id}/keepalive", "keepAlive", "Set the deadline anew"), withJSON(s.Sandboxes.KeepAlive))

	handle(s, operation("POST /v1/sandboxes/{id}/egress", "setEgress", "Replace the policy, and close the flows that it forbids"), withJSON(s.Sandboxes.SetEgress))
	handle(s, operation("GET /v1/sandboxes/{id}/requests", "listRequests", "List the gateway's decisions"), byRef(s.Sandboxes.Requests))
	handle(s, operation("POST /v1/sandboxes/{id}/egress/verify", "verifySandbox", "Take the proof under the sandbox's policy"), byRef(s.Sandboxes.Verify))
	handle(s, operation("POST /v1/egress/verify", "verify", "Take the proof in a throwaway sandbox"),
		func(ctx context.Context, _ *struct{}) (api.Proof, error) { return s.Sandboxes.VerifyThrowaway(ctx) })
}

func byRef[O any](serve func(context.Context, string) (O, error)) func(context.Context, *Ref) (O, error) {
	return func(ctx context.Context, in *Ref) (O, error) { return serve(ctx, in.ID) }
}

func withJSON[I, O any](serve func(context.Context, string, I) (O, error)) func(context.Context, *To[I]) (O, error) {
	return func(ctx context.Context, in *To[I]) (O, error) { return serve(ctx, in.ID, in.Body) }
}
