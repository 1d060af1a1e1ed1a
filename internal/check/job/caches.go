package job

import (
	"context"
	"io"
	"slices"
	"strings"

	"cordon/internal/host/store"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/layer"
	"cordon/internal/sandbox/wire"
)

// The compilers' caches are a layer of their own. Only a run of the base fills it, in a
// sandbox that had nothing but that commit, so no head can change what another starts with.

// cachesKey is for the base whose ResultKey is given.
func cachesKey(base string) string { return store.Key("caches", keyVersion, base) }

// findCaches returns nil if there are none for this run.
func (x keeper) findCaches(ctx context.Context) *layer.Layer {
	if x.StartsFrom == nil || x.NoCache || x.Recipe.Reuse.Caches == nil {
		return nil
	}
	defer stopwatch(&x.result.Durations.Reuse)()
	return x.hold(layer.Find(ctx, x.Store, cachesKey(x.StartsFrom())))
}

// keepCaches comes when all else has been read from the sandbox. If it fails, later runs only take longer.
func (x keeper) keepCaches(ctx context.Context) {
	if x.Fills == "" || x.NoCache || len(x.layers) == 0 || x.Recipe.Reuse.Caches == nil || x.result.Names == nil || x.result.Updated || x.warm {
		return
	}
	// What a build script was seen to do must be seen in every run.
	caches := x.Recipe.Reuse.Caches
	tried := slices.ContainsFunc(x.result.Network, func(d report.Decision) bool { return d.Stage != report.Install })
	if len(x.result.Decoys) > 0 || x.result.DecoyWatch.Dropped > 0 || caches.HoldsBuilds && tried {
		return
	}
	ctx, cancel := x.transferring(ctx)
	defer cancel()
	if exit, err := x.sandbox.Exec(ctx, sandbox.Command{Line: caches.Seal, Dir: x.Settings.Workdir, Env: x.test().env}); err != nil || exit.Code != 0 {
		return
	}
	record, folders := layer.Record{Key: cachesKey(x.Fills), Private: x.mirror.Private()}, []string{}
	for _, l := range x.layers {
		record.Private = plain.Union(record.Private, l.Private)
	}
	for _, folder := range caches.Folders {
		folders = append(folders, strings.Replace(folder, "~/", x.Image.Home+"/", 1))
	}
	made, err := layer.Make(x.Store, record, int64(x.Settings.DiskMiB)<<20, func(w io.Writer) error { return x.sandbox.Export(ctx, w, wire.Export{Only: folders}) })
	if err == nil {
		x.held, _ = append(x.held, made), made.Keep(ctx, x.Store)
	}
}

// shorten puts the recipe's shortcuts in a step that runs on a layer.
func (x *run) shorten(step step) step {
	if len(x.layers) == 0 {
		return step
	}
	step.lines = slices.Clone(step.lines)
	for i, line := range step.lines {
		for command, instead := range x.Recipe.Reuse.Shortcuts {
			if rest, ok := strings.CutPrefix(line, command); ok && (rest == "" || strings.HasPrefix(rest, " && ")) {
				step.lines[i] = instead + rest
			}
		}
	}
	return step
}
