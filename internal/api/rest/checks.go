package rest

import (
	"context"
	"errors"
	"io"
	"reflect"
	"time"

	"cordon/internal/api"
	"cordon/internal/api/input"
	"cordon/internal/report"
	"cordon/internal/report/render"
	"cordon/internal/service/keys"
	"cordon/internal/service/queue"
)

// CheckRef is the part of a path that names a check.
type CheckRef struct {
	ID string `path:"id" doc:"The check's ID."`
}

// The OpenAPI document knows a type by its bare name, and package api has these three.
type (
	createCheck api.CreateCheck
	stageProof  report.Proof
	testFailure report.Failure
)

// ServeChecks adds the routes of a queue.
func (s *Server) ServeChecks(checks *queue.Queue) {
	schemas := s.api.OpenAPI().Components.Schemas
	schemas.RegisterTypeAlias(reflect.TypeFor[api.CreateCheck](), reflect.TypeFor[createCheck]())
	schemas.RegisterTypeAlias(reflect.TypeFor[report.Proof](), reflect.TypeFor[stageProof]())
	schemas.RegisterTypeAlias(reflect.TypeFor[report.Failure](), reflect.TypeFor[testFailure]())

	handle(s, created(operation("POST /v1/checks", "createCheck", "Queue a check")),
		func(ctx context.Context, in *struct{ Body api.CreateCheck }) (api.Check, error) {
			return checks.Create(in.Body, keys.Of(ctx))
		})
	handle(s, operation("GET /v1/checks", "listChecks", "List checks, newest first, without their reports"), func(_ context.Context, in *struct {
		api.CheckFilter
		Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
		Cursor string `query:"cursor" doc:"The next of the page before."`
	}) (api.CheckPage, error) {
		return checks.List(in.CheckFilter, in.Cursor, in.Limit)
	})
	handle(s, operation("GET /v1/checks/{id}", "getCheck", "Describe a check, with its report"),
		func(_ context.Context, in *CheckRef) (api.Check, error) { return checks.Get(in.ID) })
	handle(s, operation("POST /v1/checks/{id}/cancel", "cancelCheck", "End a check that is not done"),
		func(ctx context.Context, in *CheckRef) (api.Check, error) { return checks.Cancel(ctx, in.ID) })
	handle(s, created(operation("POST /v1/checks/{id}/rerun", "rerunCheck", "Queue a new check of the same request")),
		func(ctx context.Context, in *CheckRef) (api.Check, error) {
			return checks.Rerun(in.ID, keys.Of(ctx))
		})
	handle(s, operation("GET /v1/workers", "listWorkers", "List the machines that run checks"),
		func(context.Context, *struct{}) (api.List[api.Worker], error) {
			return api.List[api.Worker]{Items: checks.Workers()}, nil
		})

	stream(s, operation("GET /v1/checks/{id}/events", "followCheck", "Send a check's stages and output, from its start until it is done"), jsonLines, api.CheckEvent{}, func(ctx context.Context, in *struct {
		CheckRef
		Output bool `query:"output" default:"true" doc:"Send what the commands print."`
	}, w *streamWriter) error {
		err := checks.Follow(ctx, in.ID, in.Output, func(event api.CheckEvent) error { return w.send(event) })
		if w.begun && api.Is(err, api.Unavailable) {
			return nil // The missing last event says that the service stopped.
		}
		return err
	})
	stream(s, operation("GET /v1/checks/{id}/logs/{stage}", "readCheckLog", "Read what a stage has printed so far"), "text/plain; charset=utf-8", nil, func(_ context.Context, in *struct {
		CheckRef
		Stage string `path:"stage" enum:"install,build,test"`
		Job   string `query:"job" doc:"Needed if the settings name jobs."`
	}, w *streamWriter) error {
		return checks.Log(in.ID, in.Job, in.Stage, w)
	})
	stream(s, operation("GET /v1/checks/{id}/artifact", "readArtifact", "Read an artifact's exact bytes"), exactBytes, nil, func(_ context.Context, in *struct {
		CheckRef
		Path string `query:"path" required:"true" maxLength:"4096" doc:"One of the report's artifacts."`
	}, w *streamWriter) error {
		return w.sendFile(checks.Artifact(in.ID, in.Path))
	})

	handle(s, operation("GET /v1/checks/{id}/artifacts", "listArtifacts", "List a check's artifacts, with their sizes"),
		func(_ context.Context, in *CheckRef) (api.List[api.Artifact], error) {
			all, err := checks.Artifacts(in.ID)
			return api.List[api.Artifact]{Items: all}, err
		})
	stream(s, operation("GET /v1/checks/{id}/artifacts.zip", "readArtifacts", "Read all of a check's artifacts as one archive"), "application/zip", nil,
		func(_ context.Context, in *CheckRef, w *streamWriter) error { return checks.ZipArtifacts(in.ID, w) })
	s.serveWork(checks.Fleet)
	handle(s, created(operation("POST /v1/uploads", "upload", "Send the commits of a repository that the service cannot reach")),
		func(_ context.Context, in *struct{ Upload }) (api.Upload, error) {
			return checks.Upload(unstalled{&in.Upload})
		})
}

// unstalled fails a body that stops coming, which would hold one of the few places for uploads.
type unstalled struct{ *Upload }

func (u unstalled) Read(p []byte) (int, error) {
	_ = u.call.SetReadDeadline(time.Now().Add(input.Timeout))
	n, err := u.Upload.Read(p)
	if errors.Is(err, io.EOF) {
		_ = u.call.SetReadDeadline(time.Time{})
	}
	return n, err
}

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
