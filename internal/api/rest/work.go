package rest

import (
	"context"

	"cordon/internal/api"
	"cordon/internal/service/queue"
)

// Attempt is the part of a request that names a worker's attempt at a check.
type Attempt struct {
	CheckRef
	Lease string `query:"lease" required:"true" maxLength:"64" doc:"As given at the attempt's start. Once it has been superseded, or the check is done, the answer is 409."`
}

// serveWork adds the routes that `cordon worker` calls.
func (s *Server) serveWork(fleet *queue.Fleet) {
	handle(s, operation("POST /v1/work/workers", "checkIn", "List a worker"),
		func(_ context.Context, in *struct{ Body api.WorkerState }) (api.Fleet, error) {
			return fleet.CheckIn(in.Body)
		})
	handle(s, operation("DELETE /v1/work/workers", "checkOut", "Take a worker off the list"), func(_ context.Context, in *struct {
		Name string `query:"name" required:"true" maxLength:"200"`
	}) (struct{}, error) {
		fleet.CheckOut(in.Name)
		return struct{}{}, nil
	})

	handle(s, operation("POST /v1/work/checks/{id}", "beginWork", "Start an attempt at a check"), func(ctx context.Context, in *struct {
		CheckRef
		Body api.BeginWork
	}) (api.Work, error) {
		return fleet.Begin(ctx, in.ID, in.Body)
	})
	stream(s, operation("GET /v1/work/checks/{id}/upload", "readUpload", "Read the check's uploaded commits"), exactBytes, nil, func(_ context.Context, in *Attempt, w *streamWriter) error {
		return w.sendFile(fleet.Commits(in.ID, in.Lease))
	})
	handle(s, operation("PUT /v1/work/checks/{id}/events", "addEvents", "Send the attempt's events, a JSON object on each line"), func(_ context.Context, in *struct {
		Attempt
		Offset int64 `query:"offset" minimum:"0" doc:"Where these lines begin among the attempt's."`
		Upload
	}) (api.Received, error) {
		return fleet.AddEvents(in.ID, in.Lease, in.Offset, unstalled{&in.Upload})
	})
	handle(s, operation("PUT /v1/work/checks/{id}/artifact", "addArtifact", "Send one of the attempt's artifacts"), func(_ context.Context, in *struct {
		Attempt
		Path string `query:"path" required:"true" maxLength:"4096"`
		Upload
	}) (struct{}, error) {
		return struct{}{}, fleet.AddArtifact(in.ID, in.Lease, in.Path, unstalled{&in.Upload})
	})
	handle(s, operation("PUT /v1/work/checks/{id}/outcome", "finishWork", "End the check, with JSON that has its report, plan or error"), func(_ context.Context, in *struct {
		Attempt
		Upload
	}) (struct{}, error) {
		return struct{}{}, fleet.Finish(in.ID, in.Lease, unstalled{&in.Upload})
	})
	handle(s, operation("DELETE /v1/work/checks/{id}", "yieldWork", "Give the check back unfinished"),
		func(_ context.Context, in *Attempt) (struct{}, error) {
			return struct{}{}, fleet.Yield(in.ID, in.Lease)
		})
}
