package check

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"cordon/internal/check/decoy"
	"cordon/internal/plain"
	"cordon/internal/report"
)

// maxSigns bounds the signs of one kind in one stage.
const maxSigns = 100

// decoyState is what an execution knows of its decoys. set is nil if it has none.
type decoyState struct {
	set     *decoy.Set
	printed decoy.Sightings
}

// decoyPaths lists the decoys as the guest sees them, in the order of the set.
func (x *execution) decoyPaths() (paths []string) {
	if x.NoDecoys {
		return nil
	} else if x.decoys.set == nil {
		x.decoys.set = decoy.New()
	}
	for _, f := range x.decoys.set.Files {
		paths = append(paths, path.Join(x.image.Home, f.Name))
	}
	return paths
}

// plantDecoys comes before any other file enters a new sandbox. A check can do
// without them, but then says so.
func (x *execution) plantDecoys(ctx context.Context) {
	if x.NoDecoys {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, minTransfer, errTooLong)
	defer cancel()
	err := x.sandbox.Plant(ctx, x.image.Home, x.decoys.set.WriteTar)
	watch := report.DecoyWatch{State: report.WatchPartial}
	switch reads, observed := x.sandbox.DrainReads(); {
	case err != nil:
		watch.Reason = plain.Line(fmt.Sprintf("not all decoys could be put in place: %v", err), maxSentence)
	case !observed:
		watch.Reason = fmt.Sprintf("the engine (%s, as it was set up) cannot observe reads", x.Engine.Name())
	case len(reads.Unwatched) > 0:
		watch.Reason = "there is no watched decoy at " + strings.Join(reads.Unwatched, ", ") + "; the image may have a file of its own there"
	default:
		watch.State = report.WatchFull
	}
	x.report.DecoyWatch = worseWatch(x.report.DecoyWatch, watch)
}

func worseWatch(a, b report.DecoyWatch) report.DecoyWatch {
	if a.State != report.WatchPartial {
		a.State = cmp.Or(b.State, a.State)
	}
	a.Reason, a.Dropped = cmp.Or(a.Reason, b.Reason), a.Dropped+b.Dropped
	return a
}

// scanForDecoys makes an output look for the decoys' values.
func (x *execution) scanForDecoys(out *output) {
	if x.decoys.set != nil && out.decoys == nil {
		out.decoys = x.decoys.set.Scanner(&x.decoys.printed)
	}
}

// recordDecoys gives a stage the reads and the output since the last call.
func (x *execution) recordDecoys(stage string) {
	reads, _ := x.sandbox.DrainReads()
	x.report.DecoyWatch.Dropped += reads.Dropped
	for _, read := range reads.List {
		x.addSign(report.Decoy{Path: read.Path, Stage: stage, Seen: report.DecoyRead, Process: read.Process, Package: read.Package})
	}
	for _, file := range x.decoys.printed.Drain() {
		x.addSign(report.Decoy{Path: x.decoyPaths()[file], Stage: stage, Seen: report.DecoyInOutput})
	}
}

func (x *execution) searchHostForDecoys(d report.Decision) {
	if x.decoys.set == nil {
		return
	}
	for _, file := range x.decoys.set.In(d.Host) {
		x.addSign(report.Decoy{Path: x.decoyPaths()[file], Stage: d.Stage, Seen: report.DecoyInHost, Host: d.Host})
	}
}

func (x *execution) addSign(sign report.Decoy) {
	sign.Job = x.job
	alike := 0
	for _, d := range x.report.Decoys {
		if d == sign {
			return
		} else if d.Stage == sign.Stage && d.Seen == sign.Seen {
			alike++
		}
	}
	if alike < maxSigns {
		x.report.Decoys = append(x.report.Decoys, sign)
	} else {
		x.report.DecoyWatch.Dropped++
	}
}

// decoyTouched reports whether an install may have copied a decoy. A later check
// that took it from the cache would not see that happen, either.
func (x *execution) decoyTouched() bool {
	x.recordDecoys(report.Install)
	return len(x.report.Decoys) > 0 || x.report.DecoyWatch.Dropped > 0
}

// addDecoys counts a job's findings into the check's.
func (r *run) addDecoys(j *job) {
	r.report.Decoys = append(r.report.Decoys, j.report.Decoys...)
	r.report.DecoyWatch = worseWatch(r.report.DecoyWatch, j.report.DecoyWatch)
}

// finishDecoys completes the report's findings, before the verdict is concluded.
func (r *run) finishDecoys() {
	if r.NoDecoys {
		r.report.DecoyWatch.State = report.WatchOff
	}
}
