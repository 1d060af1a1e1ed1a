package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cordon/internal/check/compare"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/layer"
)

// trial is what a comparison learns of one run beyond its report. Its methods do nothing if it is nil.
type trial struct {
	// folder is the hook's, in the guest.
	folder string
	// installed is closed once the run has kept whatever layer it will.
	installed     chan struct{}
	markInstalled func()
	// afresh keeps the install from starting with that of another commit.
	afresh bool
	// only, if not nil, names the test files that need to run.
	only []string
	// layers are those that the tests ran on.
	layers []*layer.Layer
	// names is nil unless the test command ran to its end.
	names *testout.Names
	// ended, if not nil, is called after the stages, while the sandbox is as they left it.
	ended func(x *execution, outcome error)
}

func newTrial(name string) *trial {
	t := &trial{folder: path.Join(ecosystem.ToolDir, name), installed: make(chan struct{})}
	t.markInstalled = sync.OnceFunc(func() { close(t.installed) })
	return t
}

// runsOn notes the layers of the sandbox that gets the commit.
func (t *trial) runsOn(top, parent *layer.Layer) {
	if t == nil {
		return
	}
	if top != nil {
		t.layers = slices.DeleteFunc([]*layer.Layer{top, parent}, func(l *layer.Layer) bool { return l == nil })
	}
	t.markInstalled()
}

// attemptNaming is attempt. In a comparison it also has the tests' runners name every test.
func (x *execution) attemptNaming(ctx context.Context, stage *running, step step) error {
	if x.trial == nil || step.Name != report.Test {
		return x.attempt(ctx, stage, step)
	}
	step.env = plain.Merge(step.env)
	hooked := x.addHook(ctx, step)
	if x.recipe.Manager == "go" && x.settings.Test != nil {
		x.extendEnv(step, "GOFLAGS", "-test.v=true") // Unlike -v, this means nothing to go build.
	}
	reader, logged := testout.NewNaming(sandbox.Workspace), *stage
	if logged.log = reader; stage.log != nil {
		logged.log = io.MultiWriter(reader, stage.log)
	}
	err := x.attempt(ctx, &logged, step)
	if stage.ExitCode == nil || stage.Limit != "" {
		return err
	}
	if hooked {
		x.readHook(ctx, reader)
	}
	x.trial.names = new(reader.Names())
	return err
}

func (x *execution) extendEnv(step step, name, word string) {
	step.env[name] = strings.TrimSpace(cmp.Or(step.env[name], x.image.Env[name]) + " " + word)
}

// nodeWithHook gives a runner the hook back, after a script has replaced NODE_OPTIONS.
const nodeWithHook = `#!/bin/sh
case $NODE_OPTIONS:$* in
*%[1]s*) ;;
*jest* | *vitest* | *mocha*) export NODE_OPTIONS="$NODE_OPTIONS %[1]s" ;;
esac
exec %[2]s "$@"
`

// needsHook reports whether a script or a dependency names a runner that prints too little.
func (x *execution) needsHook(ctx context.Context, script string) bool {
	names := []string{script}
	for _, d := range x.mirror.Served() {
		names = append(names, d.Name)
	}
	if x.recipe.Inventory != nil {
		listed, _ := x.recipe.Inventory.List(ctx, nil) // If it mattered, the names say that they are incomplete.
		for _, d := range listed {
			names = append(names, d.Name)
		}
	}
	return slices.ContainsFunc(names, testout.NeedsHook)
}

// addHook has the step's Node processes load the hook if that is of use, and reports whether they will.
func (x *execution) addHook(ctx context.Context, step step) bool {
	script, _ := x.recipe.Expand(ctx, step.Command)
	if !x.needsHook(ctx, script) {
		return false
	}
	option, files := "--require="+x.trial.folder+"/hook.cjs", map[string][]byte{"hook.cjs": testout.Hook}
	if prefix, hasNode := x.image.Prefixes["node"]; hasNode && strings.Contains(script, "NODE_OPTIONS=") {
		files["bin/node"] = fmt.Appendf(nil, nodeWithHook, option, ecosystem.Quote(path.Join(prefix, "bin/node")))
		step.env["PATH"] = x.trial.folder + "/bin:" + cmp.Or(step.env["PATH"], x.image.Env["PATH"])
	}
	if x.trial.only != nil {
		files[testout.HookOnly], _ = json.Marshal(x.trial.only)
	}
	if x.sandbox.WriteFiles(ctx, x.trial.folder, files) != nil {
		return false
	}
	x.extendEnv(step, "NODE_OPTIONS", option)
	return true
}

// readHook fails without a word, since the reader then misses the names and says so.
func (x *execution) readHook(ctx context.Context, reader *testout.Reader) {
	content, w := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		reader.ReadHook(io.LimitReader(content, testout.MaxHookOutput))
		_, _ = io.Copy(io.Discard, content)
	})
	_, _ = x.sandbox.Exec(ctx, sandbox.Command{
		Args:   []string{"head", "-c", strconv.Itoa(testout.MaxHookOutput), path.Join(x.trial.folder, testout.HookOutput)},
		Output: w, Errors: io.Discard, Timeout: minTransfer,
	})
	_ = w.Close()
	reading.Wait()
}

// destinations lists where a run has tried to go, but for the mirror, which only an install that was not kept asks.
func (p *plan) destinations(decisions []report.Decision) (all []report.Destination) {
	for _, d := range decisions {
		if m := p.recipe.Mirror; m == nil || d.Host != m.Host || !d.Allowed {
			all = append(all, report.Destination{Stage: d.Stage, Host: d.Host, Allowed: d.Allowed})
		}
	}
	return all
}

// result sums up a run that had a trial.
func (r *run) result(p *plan, outcome error) *compare.Result {
	result := &compare.Result{Failed: outcome != nil, Destinations: p.destinations(r.report.Network), Dropped: r.report.NetworkDropped > 0}
	result.Narrowed = r.trial.only != nil
	for _, l := range r.trial.layers {
		result.Destinations = append(result.Destinations, l.Tried...)
	}
	if result.Names.Gap = fmt.Sprintf("the tests did not run to their end (%v)", outcome); r.trial.names != nil {
		result.Names = *r.trial.names
	}
	return result
}
