package job

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/layer"
	"cordon/internal/sandbox/wire"
)

// install leaves a sandbox that has the commit and its dependencies. It takes the
// first way that works: a kept install, the base's brought up to date, a new one
// from the files in its key, and one from the whole commit. The sandbox that makes
// a layer has no other file of the pull request, and is deleted before any script runs.
func (x *run) install(ctx context.Context) error {
	ctx, endPrefetch := context.WithCancel(ctx)
	defer endPrefetch()
	step := x.steps[0]
	var head, base *keyed
	var kept, parent *layer.Layer
	stop := stopwatch(&x.result.Durations.Reuse)
	if !x.NoCache {
		head = keyOf(ctx, x.Plan)
	}
	endTurn := func() {}
	if head != nil {
		kept, endTurn = keeper{x}.findOrTakeTurn(ctx, head.key)
		defer endTurn()
	}
	if head != nil && kept == nil {
		base, parent = keeper{x}.keptBase(ctx, head)
	}
	if parent != nil {
		kept = keeper{x}.find(ctx, head.over(parent))
	}
	stop()

	var stage *running
	if kept == nil && head != nil {
		stage = x.begin(step)
		defer stage.end()
		var err error
		kept, err = x.makeLayer(ctx, stage, head, base, parent)
		if kept == nil && err == nil && parent != nil {
			parent = nil
			kept, err = x.makeLayer(ctx, stage, head, nil, nil)
		}
		if err != nil {
			return err
		} else if kept != nil {
			stage.end()
			endTurn()
			x.runsOn(kept, parent)
			return x.bootWithCommit(ctx, head.committed, kept, parent)
		}
	}
	endTurn()
	var had map[string]bool
	if kept != nil {
		step.lines, had = nil, head.committed
	}
	x.runsOn(kept, parent)
	if err := x.bootWithCommit(ctx, had, kept, parent); err != nil || step.Command == "" {
		return err
	}
	if stage == nil {
		stage = x.begin(step)
		defer stage.end()
	}
	stage.Cached = new(kept != nil)
	return x.attempt(ctx, stage, step)
}

// runsOn notes the layers of the sandbox that gets the commit.
func (x *run) runsOn(top, parent *layer.Layer) {
	if top != nil {
		x.result.Destinations, x.result.Unpinned = slices.Clone(top.Tried), len(top.Served) > 0
		for _, pkg := range top.Served {
			x.mirror.Record(mirror.Download{Name: pkg[0], Version: pkg[1]})
		} // For the audit.
	}
	if top != nil && parent != nil {
		x.result.Destinations, x.result.Updated = slices.Concat(top.Tried, parent.Tried), true
	}
	if x.Cached != nil {
		x.Cached()
	}
}

// makeLayer installs from the head's inputs, over the base's layer if there is one.
// It returns neither a layer nor an error if another way might do better.
func (x *run) makeLayer(ctx context.Context, stage *running, head, base *keyed, parent *layer.Layer) (*layer.Layer, error) {
	step, reuse, key := x.steps[0], x.Recipe.Reuse, head.key
	var installed *ecosystem.Mirror
	if parent != nil {
		installed = base.Recipe.Mirror
	}
	x.prefetch(ctx, installed)
	if err := x.boot(ctx, parent); err != nil {
		return nil, err
	}
	if parent != nil {
		step.lines = nonEmpty(x.Recipe.Install.Setup, reuse.Update, x.Recipe.Install.Cleanup)
		key = head.over(parent)
		if x.removeInputs(ctx, base) != nil {
			return nil, ctx.Err()
		}
	}
	err := x.copyIn(ctx, true, map[string]fill{sandbox.Workspace: func(ctx context.Context, w io.Writer) error {
		return x.Commit.WritePart(ctx, w, head.committed)
	}})
	if err != nil {
		return nil, err
	} else if x.writeInstead(ctx) != nil {
		return nil, ctx.Err()
	}
	decisions := len(x.result.Network)
	again := func(why string) (*layer.Layer, error) {
		x.result.Network = x.result.Network[:decisions]
		stage.note(why + "; installing again")
		return nil, ctx.Err()
	}
	err = x.attempt(ctx, stage, step)
	// An optional package that the registry failed to send must not stay missing.
	complete := len(x.mirror.Problems()) == 0 && !slices.ContainsFunc(x.result.Network, func(d report.Decision) bool { return d.Unreachable })
	if _, unfit := errors.AsType[*guest.RefusedError](err); unfit || (err != nil && complete && stage.ExitCode != nil && stage.Limit == "") {
		return again("that attempt had only the files that an install usually reads")
	} else if err != nil {
		return nil, err
	}

	ctx, cancel := x.transferring(ctx)
	defer cancel()
	if reuse.Prepare != "" {
		_, _ = x.sandbox.Exec(ctx, sandbox.Command{Line: reuse.Prepare, Dir: x.Settings.Workdir, Env: x.test().env, Timeout: x.Settings.StageTime() / 2})
		_ = x.sandbox.EndProcesses(ctx) // If the sandbox has gone, the export says so.
	}
	skip := append([]string{"/.cordon"}, x.decoys.paths...)
	for _, dir := range reuse.Discard {
		skip = append(skip, path.Join(x.Image.Home, dir))
	}
	for file := range reuse.Instead {
		skip = append(skip, path.Join(sandbox.Workspace, file))
	}
	record := layer.Record{Key: key, Private: x.mirror.Private(), Tried: x.destinations(x.result.Network[decisions:])}
	noteKept := func() {}
	if !x.allListed(ctx) {
		record.Key, noteKept = keeper{x}.unpinnedKey(key)
		for _, d := range x.mirror.Served() {
			record.Served = append(record.Served, [2]string{d.Name, d.Version})
		}
	}
	made, err := layer.Make(x.Store, record, 2*int64(x.Settings.DiskMiB)<<20, func(w io.Writer) error {
		return x.sandbox.Export(ctx, w, wire.Export{Skip: skip})
	})
	if err != nil {
		x.warn("The install could not be kept for later checks: %v.", err)
		x.result.Network = x.result.Network[:decisions]
		return nil, nil
	}
	x.held = append(x.held, made)
	if !x.decoys.touched(x.sandbox) && complete && !x.mirror.Missed() {
		if err := made.Keep(ctx, x.Store); err != nil {
			x.warn("The install could not be kept for later checks: %v.", err)
		}
		noteKept()
	}
	return made, nil
}

// removeInputs clears the base's files from over its layer, for the head's to take their place.
func (x *run) removeInputs(ctx context.Context, base *keyed) error {
	files := slices.Collect(maps.Keys(base.inputs))
	for name := range base.Recipe.Guest.Files {
		files = append(files, path.Join(ecosystem.ToolDir, name))
	}
	exit, err := x.sandbox.Exec(ctx, sandbox.Command{Args: append([]string{"rm", "-f", "--"}, files...), Timeout: minTransfer})
	if err == nil && exit != (sandbox.Exit{}) {
		err = errors.New("rm failed")
	}
	return err
}

// writeInstead gives the install the content that the recipe has in the place of some inputs.
func (x *run) writeInstead(ctx context.Context) error {
	for file, read := range x.Recipe.Reuse.Instead {
		content, err := read(ctx)
		if err == nil {
			err = x.sandbox.WriteFiles(ctx, path.Join(sandbox.Workspace, path.Dir(file)), map[string][]byte{path.Base(file): content})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
