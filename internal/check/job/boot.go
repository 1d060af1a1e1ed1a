package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"cordon/internal/ecosystem"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/layer"
)

// minTransfer is the least time that files get to enter or leave a sandbox, however short a stage's limit.
const minTransfer = time.Minute

var errTooLong = errors.New("it took longer than a stage may")

// transferring bounds the time that files get to enter or leave a sandbox.
func (p *Plan) transferring(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, max(p.Settings.StageTime(), minTransfer), errTooLong)
}

// boot replaces the sandbox with a new one. The layers come topmost first, and may be nil.
func (x *run) boot(ctx context.Context, layers ...*layer.Layer) (err error) {
	defer stopwatch(&x.result.Durations.Create)()
	x.discardSandbox()
	config := sandbox.Config{Engine: x.Engine, Store: x.Store, Network: x.Network, Image: x.Image, Limits: x.Settings.Limits(), Presets: x.presets}
	config.Services = x.handlers // Even over a kept install, allow_build may name the mirror.
	config.Watched, config.Siblings = x.decoys.paths, true
	for _, l := range layers {
		if l != nil {
			config.Layers = append(config.Layers, l.Path)
		}
	}
	x.sandbox, err = sandbox.Create(ctx, config)
	if err == nil {
		x.result.Limits = x.sandbox.Limits()
		x.decoys.plant(ctx, x.sandbox, x.Image.Home, x.Engine.Name())
	}
	return err
}

// prefetch starts on the packages that the install will ask for, until ctx ends.
// installed, if not nil, stands for those that are there already.
func (x *run) prefetch(ctx context.Context, installed *ecosystem.Mirror) {
	// There is no telling what a custom command will ask for.
	if x.prefetcher != nil && x.Settings.Install == nil {
		x.background.Go(func() { x.prefetcher.Prefetch(ctx, installed) })
	}
}

func (x *run) discardSandbox() {
	if old := x.sandbox; old != nil {
		x.deleting.Go(old.Delete)
	}
	x.sandbox = nil
}

// fill writes a tar stream.
type fill func(context.Context, io.Writer) error

// bootWithCommit starts the sandbox that runs the pull request's code. had lists
// the files that came with the layer, as the install left them.
func (x *run) bootWithCommit(ctx context.Context, had map[string]bool, top, parent *layer.Layer) error {
	if top == nil {
		x.prefetch(ctx, nil)
	} else {
		caches := keeper{x}.findCaches(ctx)
		x.layers, x.warm = slices.DeleteFunc([]*layer.Layer{caches, top, parent}, func(l *layer.Layer) bool { return l == nil }), caches != nil
	}
	if err := x.boot(ctx, x.layers...); err != nil {
		return err
	}
	trees := map[string]fill{sandbox.Workspace: func(ctx context.Context, w io.Writer) error { return x.Commit.WriteRest(ctx, w, had) }}
	for dir, commit := range x.dependencies {
		trees[dir] = commit.WriteTar
	}
	return x.copyIn(ctx, top == nil, trees)
}

// copyIn brings files into the sandbox by their folders, with the recipe's own if
// it is to install, and makes sure that the canary did not come along.
func (x *run) copyIn(ctx context.Context, installs bool, trees map[string]fill) (err error) {
	ctx, cancel := x.transferring(ctx)
	defer cancel()
	stop := stopwatch(&x.result.Durations.Copy)
	if installs {
		err = x.sandbox.WriteFiles(ctx, ecosystem.ToolDir, x.Recipe.Guest.Files)
	}
	for dir, write := range trees {
		if err == nil {
			err = x.sandbox.Unpack(ctx, dir, func(w io.Writer) error { return write(ctx, w) })
		}
	}
	stop()
	if hit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		stage := x.result.Stage(report.Install)
		stage.Status, stage.Limit, x.result.TooLarge = report.StageFailed, hit.Limit, true
		return errStageFailed
	} else if err != nil {
		return fmt.Errorf("copying the commit into the sandbox: %w", err)
	}
	return x.searchFiles(ctx)
}
