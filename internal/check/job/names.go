package job

import (
	"cmp"
	"context"
	"io"
	"path"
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
	hooked := x.addListings(ctx, step, folder)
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

// addListings gives a step what its runners need to name every test, and reports whether they will write to the folder.
func (x *run) addListings(ctx context.Context, step step, folder string) (hooked bool) {
	run := ecosystem.TestRun{Command: step.Command, Custom: x.Settings.Test != nil, Dir: folder, Only: x.Only}
	for _, d := range x.mirror.Served() {
		run.Packages = append(run.Packages, d.Name)
	}
	if x.Recipe.Inventory != nil {
		listed, _ := x.Recipe.Inventory.List(ctx, nil) // If it mattered, the names say that they are incomplete.
		for _, d := range listed {
			run.Packages = append(run.Packages, d.Name)
		}
	}
	value := func(name string) string { return cmp.Or(step.env[name], x.Image.Env[name]) }
	for _, list := range x.Recipe.Test.Listers {
		listing := list(ctx, run)
		if listing.Files != nil && x.sandbox.WriteFiles(ctx, folder, listing.Files) != nil {
			continue
		}
		hooked = hooked || listing.Files != nil
		for name, word := range listing.Words {
			step.env[name] = strings.TrimSpace(value(name) + " " + word)
		}
		if listing.Path != "" {
			step.env["PATH"] = listing.Path + ":" + value("PATH")
		}
	}
	return hooked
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
