package rest

import (
	"context"
	"errors"

	"cordon/internal/api"
	"cordon/internal/check/audit"
)

// ServeActions adds the route that asks deps.dev.
func (s *Server) ServeActions(options audit.Options) {
	handle(s, operation("POST /v1/actions/call", "callAction", "Ask deps.dev about one version of a package"),
		func(ctx context.Context, in *struct{ Body api.CallAction }) (none api.ActionResult, _ error) {
			if options.OfflineDir != "" {
				return none, api.Errorf(api.Unavailable, "this service asks deps.dev nothing, because CORDON_OSV_OFFLINE is set")
			}
			asked := in.Body.Input
			info, err := audit.Version(ctx, options, asked.System, asked.Name, asked.Version)
			switch {
			case errors.Is(err, audit.ErrBadInput):
				return none, api.Errorf(api.Invalid, "input: %v", err)
			case errors.Is(err, audit.ErrNotFound):
				return none, api.Errorf(api.NotFound, "%s@%s: %v", asked.Name, asked.Version, err)
			case err != nil:
				return none, api.Errorf(api.Upstream, "%v", err)
			}
			return api.ActionResult{Output: api.ActionOutput{Licenses: info.Licenses, Advisories: info.Advisories, Deprecated: info.Deprecated}}, nil
		})
}
