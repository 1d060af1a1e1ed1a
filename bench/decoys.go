//go:build linux

package main

import (
	"fmt"

	"cordon/internal/report"
)

// decoyRows times a check with decoys against one without: of a project that
// opens many files, and of one so small that what the decoys cost once shows most.
func (b *bench) decoyRows(vitest, empty *project) []row {
	return []row{
		vitest.decoyRow("decoys", "Decoys, 200 packages", 2),
		empty.decoyRow("decoys-empty", "Decoys, the empty project", 5),
	}
}

// decoyRow repeats its runs, since the difference is less than the noise of one.
func (p *project) decoyRow(name, title string, repeat int) row {
	watching := func(name string, state report.WatchState, flags ...string) *side {
		s := repeatedCheck(name, checking{project: p, flags: flags, shows: func(r *report.Report) error {
			if r.DecoyWatch != (report.DecoyWatch{State: state}) || len(r.Decoys) > 0 {
				return fmt.Errorf("the watch is %+v with %d signs, and this row needs it %s with none", r.DecoyWatch, len(r.Decoys), state)
			}
			return nil
		}})
		s.repeat = repeat
		return s
	}
	return row{
		name: name, title: title, target: target{atMost, 1.05},
		subject: watching("cordon", report.WatchFull), against: watching("--no-decoys", report.WatchOff, "--no-decoys"),
	}
}
