package job

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"cordon/internal/check/decoy"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// maxSigns bounds the signs of one kind in one stage.
const maxSigns = 100

// decoys records what touches a run's decoy credentials.
type decoys struct {
	job    string
	record *Record
	// set is nil if the run has none. paths are its files as the guest sees them, in order.
	set     *decoy.Set
	paths   []string
	printed decoy.Sightings
}

func (x *run) newDecoys() *decoys {
	d := &decoys{job: x.Name, record: &x.result.Record}
	if x.NoDecoys {
		return d
	}
	d.set = decoy.New()
	for _, f := range d.set.Files {
		d.paths = append(d.paths, path.Join(x.Image.Home, f.Name))
	}
	return d
}

// plant comes before any other file enters a new sandbox. A check can do
// without decoys, but then says so.
func (d *decoys) plant(ctx context.Context, box *sandbox.Sandbox, home, engine string) {
	if d.set == nil {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, minTransfer, errTooLong)
	defer cancel()
	err := box.Plant(ctx, home, d.set.WriteTar)
	watch := report.DecoyWatch{State: report.WatchPartial}
	switch reads, observed := box.DrainReads(); {
	case err != nil:
		watch.Reason = report.Sentence("not all decoys could be put in place: %v", err)
	case !observed:
		watch.Reason = fmt.Sprintf("the engine (%s, as it was set up) cannot observe reads", engine)
	case len(reads.Unwatched) > 0:
		watch.Reason = "there is no watched decoy at " + strings.Join(reads.Unwatched, ", ") + "; the image may have a file of its own there"
	default:
		watch.State = report.WatchFull
	}
	d.record.DecoyWatch = WorseWatch(d.record.DecoyWatch, watch)
}

// WorseWatch is how well the decoys were watched over two sandboxes.
func WorseWatch(a, b report.DecoyWatch) report.DecoyWatch {
	if a.State != report.WatchPartial {
		a.State = cmp.Or(b.State, a.State)
	}
	a.Reason, a.Dropped = cmp.Or(a.Reason, b.Reason), a.Dropped+b.Dropped
	return a
}

// scan makes an output look for the decoys' values.
func (d *decoys) scan(out *output) {
	if d.set != nil && out.decoys == nil {
		out.decoys = d.set.Scanner(&d.printed)
	}
}

// drain gives a stage the reads and the output since the last call.
func (d *decoys) drain(box *sandbox.Sandbox, stage string) {
	reads, _ := box.DrainReads()
	d.record.DecoyWatch.Dropped += reads.Dropped
	for _, read := range reads.List {
		d.add(report.Decoy{Path: read.Path, Stage: stage, Seen: report.DecoyRead, Process: read.Process, Package: read.Package})
	}
	for _, file := range d.printed.Drain() {
		d.add(report.Decoy{Path: d.paths[file], Stage: stage, Seen: report.DecoyInOutput})
	}
}

// searchHosts looks for the values in the names that a stage asked for. The dropped ones go unsearched.
func (d *decoys) searchHosts(stage string, decisions []report.Decision, dropped int) {
	if d.set == nil {
		return
	}
	d.record.DecoyWatch.Dropped += dropped
	for _, decision := range decisions {
		for _, file := range d.set.In(decision.Host) {
			d.add(report.Decoy{Path: d.paths[file], Stage: stage, Seen: report.DecoyInHost, Host: decision.Host})
		}
	}
}

func (d *decoys) add(sign report.Decoy) {
	sign.Job = d.job
	alike := 0
	for _, earlier := range d.record.Decoys {
		if earlier == sign {
			return
		} else if earlier.Stage == sign.Stage && earlier.Seen == sign.Seen {
			alike++
		}
	}
	if alike < maxSigns {
		d.record.Decoys = append(d.record.Decoys, sign)
	} else {
		d.record.DecoyWatch.Dropped++
	}
}

// touched reports whether an install may have copied a decoy. A later check
// that took it from the cache would not see that happen, either.
func (d *decoys) touched(box *sandbox.Sandbox) bool {
	d.drain(box, report.Install)
	return len(d.record.Decoys) > 0 || d.record.DecoyWatch.Dropped > 0
}
