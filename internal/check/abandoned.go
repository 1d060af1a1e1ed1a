package check

import (
	"context"

	"cordon/internal/check/request"
	"cordon/internal/check/source"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
)

// Abandoned is the report of a check that will never be finished, which is inconclusive.
func Abandoned(on engine.Engine, from source.Request, why error) *report.Report {
	r := newRun(Options{Engine: on, Request: request.Request{Target: from.Target, PR: from.PR}})
	r.conclude(why)
	r.report.Note = r.Model.Write(context.Background(), r.report) // The template's, since there is no model.
	return r.report
}
