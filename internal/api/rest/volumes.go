package rest

import (
	"context"

	"cordon/internal/api"
)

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
