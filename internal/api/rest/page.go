package rest

import (
	"context"

	"cordon/internal/api"
	"cordon/internal/report/render"
)

// ServeReports adds the route that renders the report of a check that get finds.
func (s *Server) ServeReports(get func(id string) (api.Check, error)) {
	stream(s, operation("GET /v1/checks/{id}/report.html", "readReportPage", "Render a check's report as one page"), "text/html; charset=utf-8", nil,
		func(_ context.Context, in *CheckRef, w *streamWriter) error {
			c, err := get(in.ID)
			if err != nil {
				return err
			} else if c.Report == nil {
				return api.Errorf(api.NotFound, "check %s has no report: it is not done, was a plan, or ended with an error", c.ID)
			}
			// The dashboard keeps a key at this origin.
			w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src "+render.StyleSource())
			return render.HTML(w, c.Report)
		})
}
