package rest

import (
	"context"
	"sync"

	"cordon/internal/api"
)

func (s *Server) serveTemplates() {
	handle(s, created(operation("POST /v1/template-files", "addTemplateFiles", "Send a tar archive for COPY steps to take their files from")),
		func(_ context.Context, in *struct{ Upload }) (api.TemplateFiles, error) {
			return s.Sandboxes.Templates.AddFiles(unstalled{&in.Upload})
		})
	stream(s, operation("POST /v1/templates", "buildTemplate", "Build a template, and send its steps and their output"), jsonLines, api.BuildEvent{},
		func(ctx context.Context, in *struct{ Body api.BuildTemplate }, w *streamWriter) error {
			var sending sync.Mutex
			made, err := s.Sandboxes.Templates.Build(ctx, in.Body, func(event api.BuildEvent) {
				sending.Lock()
				defer sending.Unlock()
				_ = w.send(event) // A caller that has gone ends ctx.
			})
			if err != nil && !w.begun {
				return err
			} else if err != nil {
				return w.send(api.BuildEvent{Error: api.AsError(s.Sandboxes.Explain(err))})
			}
			return w.send(api.BuildEvent{Done: &made})
		})
	handle(s, operation("GET /v1/templates", "listTemplates", "List templates by name"),
		func(context.Context, *struct{}) (api.List[api.Snapshot], error) {
			return s.Sandboxes.Templates.List(), nil
		})
	handle(s, operation("GET /v1/templates/{name}", "getTemplate", "Describe a template"), byName(s.Sandboxes.Templates.Get))
	handle(s, operation("DELETE /v1/templates/{name}", "deleteTemplate", "Delete a template"), byName(s.Sandboxes.Templates.Delete))
}
