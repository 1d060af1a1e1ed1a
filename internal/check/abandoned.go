package check

import (
	"context"

	"cordon/internal/report"
	"cordon/internal/source"
)

// Abandoned is the report of a check that will never be finished, which is inconclusive.
func Abandoned(engine Engine, from source.Request, why error) *report.Report {
	r := newRun(Options{Engine: engine, Source: from})
	r.conclude(why)
	r.report.Note = r.Model.Write(context.Background(), r.report) // The template's, since there is no model.
	return r.report
}
