package job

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

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/testout"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
)

// attemptNaming is attempt. If asked to, it also has the runners name every test, with the
// help of files in a folder of that name.
func (x *run) attemptNaming(ctx context.Context, stage *running, step step, folder string) error {
	if !x.NameTests || step.Name != report.Test {
		return x.attempt(ctx, stage, step)
	}
	step.env = plain.Merge(step.env)
	folder = path.Join(ecosystem.ToolDir, folder)
	hooked := x.addHook(ctx, step, folder)
	if x.Recipe.Manager == "go" && x.Settings.Test != nil {
		x.extendEnv(step, "GOFLAGS", "-test.v=true") // Unlike -v, this means nothing to go build.
	}
	reader, logged := testout.NewNaming(sandbox.Workspace), *stage
	logged.log = reader
	if stage.log != nil {
		logged.log = io.MultiWriter(reader, stage.log)
	}
	err := x.attempt(ctx, &logged, step)
	if stage.ExitCode == nil || stage.Limit != "" {
		return err
	}
	if hooked {
		x.readHook(ctx, reader, folder)
	}
	x.result.Names = new(reader.Names())
	return err
}

func (x *run) extendEnv(step step, name, word string) {
	step.env[name] = strings.TrimSpace(cmp.Or(step.env[name], x.Image.Env[name]) + " " + word)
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
func (x *run) needsHook(ctx context.Context, script string) bool {
	names := []string{script}
	for _, d := range x.mirror.Served() {
		names = append(names, d.Name)
	}
	if x.Recipe.Inventory != nil {
		listed, _ := x.Recipe.Inventory.List(ctx, nil) // If it mattered, the names say that they are incomplete.
		for _, d := range listed {
			names = append(names, d.Name)
		}
	}
	return slices.ContainsFunc(names, testout.NeedsHook)
}

// addHook has the step's Node processes load the hook if that is of use, and reports whether they will.
func (x *run) addHook(ctx context.Context, step step, folder string) bool {
	script, _ := x.Recipe.Expand(ctx, step.Command)
	if !x.needsHook(ctx, script) {
		return false
	}
	option, files := "--require="+folder+"/hook.cjs", map[string][]byte{"hook.cjs": testout.Hook}
	if prefix, hasNode := x.Image.Prefixes["node"]; hasNode && strings.Contains(script, "NODE_OPTIONS=") {
		files["bin/node"] = fmt.Appendf(nil, nodeWithHook, option, ecosystem.Quote(path.Join(prefix, "bin/node")))
		step.env["PATH"] = folder + "/bin:" + cmp.Or(step.env["PATH"], x.Image.Env["PATH"])
	}
	if x.Only != nil {
		files[testout.HookOnly], _ = json.Marshal(x.Only)
	}
	if x.sandbox.WriteFiles(ctx, folder, files) != nil {
		return false
	}
	x.extendEnv(step, "NODE_OPTIONS", option)
	return true
}

// readHook fails without a word, since the reader then misses the names and says so.
func (x *run) readHook(ctx context.Context, reader *testout.Reader, folder string) {
	content, w := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		reader.ReadHook(io.LimitReader(content, testout.MaxHookOutput))
		_, _ = io.Copy(io.Discard, content)
	})
	_, _ = x.sandbox.Exec(ctx, sandbox.Command{
		Args:   []string{"head", "-c", strconv.Itoa(testout.MaxHookOutput), path.Join(folder, testout.HookOutput)},
		Output: w, Errors: io.Discard, Timeout: minTransfer,
	})
	_ = w.Close()
	reading.Wait()
}
