package rest

import (
	"context"

	"cordon/internal/api"
)

// Named is the part of a path that names a snapshot or a volume.
type Named struct {
	Name string `path:"name"`
}

func byName[O any](serve func(context.Context, string) (O, error)) func(context.Context, *Named) (O, error) {
	return func(ctx context.Context, in *Named) (O, error) { return serve(ctx, in.Name) }
}

func (s *Server) serveSaved() {
	const at = " /v1/sandboxes/{id}"
	handle(s, operation("POST"+at+"/pause", "pause", "Save a sandbox to the disk, and free its memory"), withJSON(s.Sandboxes.Pause))
	handle(s, operation("POST"+at+"/resume", "resume", "Run a paused sandbox again"), withJSON(s.Sandboxes.Resume))
	handle(s, created(operation("POST"+at+"/fork", "fork", "Start a copy of a sandbox")), withJSON(s.Sandboxes.Fork))
	handle(s, created(operation("POST"+at+"/snapshots", "createSnapshot", "Keep a sandbox as a template")), withJSON(s.Sandboxes.Snapshots.Create))

	handle(s, operation("GET /v1/snapshots", "listSnapshots", "List snapshots by name"),
		func(context.Context, *struct{}) (api.List[api.Snapshot], error) {
			return s.Sandboxes.Snapshots.List(), nil
		})
	handle(s, operation("GET /v1/snapshots/{name}", "getSnapshot", "Describe a snapshot"), byName(s.Sandboxes.Snapshots.Get))
	handle(s, operation("DELETE /v1/snapshots/{name}", "deleteSnapshot", "Delete a snapshot"), byName(s.Sandboxes.Snapshots.Delete))
	handle(s, operation("POST /v1/snapshots/{name}/verify", "verifySnapshot", "Read a snapshot against its digests"), byName(s.Sandboxes.Snapshots.Verify))
	handle(s, operation("GET /v1/storage", "storage", "Sum up what is saved"),
		func(context.Context, *struct{}) (api.Storage, error) { return s.Sandboxes.Snapshots.Storage(), nil })
}

func (s *Server) serveVolumes() {
	handle(s, created(operation("POST /v1/volumes", "createVolume", "Create an empty volume")),
		func(ctx context.Context, in *struct{ Body api.CreateVolume }) (api.Volume, error) {
			return s.Sandboxes.Volumes.Create(ctx, in.Body)
		})
	handle(s, operation("GET /v1/volumes", "listVolumes", "List volumes by name"),
		func(ctx context.Context, _ *struct{}) (api.List[api.Volume], error) {
			return api.List[api.Volume]{Items: s.Sandboxes.Volumes.List(ctx)}, nil
		})
	handle(s, operation("GET /v1/volumes/{name}", "getVolume", "Describe a volume"), byName(s.Sandboxes.Volumes.Get))
	handle(s, operation("DELETE /v1/volumes/{name}", "deleteVolume", "Delete a volume that no sandbox has"), byName(s.Sandboxes.Volumes.Delete))
}
