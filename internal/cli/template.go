package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/archive"
	"cordon/internal/cli/dockerfile"
	"cordon/internal/cli/msb"
	"cordon/internal/plain"
)

func newTemplateCommand(p Process) *cobra.Command {
	return group("template", "templates", "Build templates from Dockerfiles", "  cordon template build tools ./tools\n  cordon run tools -- mytool",
		newTemplateBuild(p), newSnapshotList(p, true),
		newRemoveSaved(p, "template", "Remove templates; sandboxes that started from them run on", func(c *client.Client) client.Collection[api.Snapshot] { return c.Templates.Collection }))
}

type buildOptions struct {
	session
	file            string
	arguments       map[string]string
	network         msb.Network
	noCache         bool
	memory, disk    int64
	start, whenDone string
}

func newTemplateBuild(p Process) *cobra.Command {
	o := &buildOptions{session: session{Process: p}, arguments: map[string]string{}}
	cmd := &cobra.Command{Use: "build [flags] NAME FOLDER", Short: "Run the steps of FOLDER's Dockerfile in sandboxes, and keep the result as NAME", Args: takes(2, 2)}
	f := cmd.Flags()
	f.VarP(filled(&o.file), "file", "f", "read this `FILE` in place of FOLDER/Dockerfile")
	f.Var(variables(o.arguments), "build-arg", "give an ARG its value, as `NAME=VALUE`; NAME alone passes on yours")
	f.BoolVar(&o.noCache, "no-cache", false, "run every step, even one that was kept")
	f.Var(filled(&o.start), "start", "leave this shell `LINE` running in the template")
	f.Var(filled(&o.whenDone), "ready", "save the template once this shell `LINE` succeeds")
	f.VarP(parsed(&o.memory, msb.MiB), "memory", "m", "give its sandboxes this `SIZE` of memory (default 1G)")
	f.Var(parsed(&o.disk, msb.MiB), "root-disk", "let them write this `SIZE` (default 4G)")
	f.BoolVar(&o.network.None, "no-net", false, "let the steps reach only what a --net-rule allows")
	f.StringArrayVar(&o.network.Rules, "net-rule", nil, "let the steps reach only what each `RULE` allows")
	f.BoolVarP(&o.quiet, "quiet", "q", false, "show neither the steps nor their output")
	return o.define(cmd, func(ctx context.Context, args []string) error { return o.build(ctx, args[0], args[1]) })
}

func (o *buildOptions) read(folder string) (req api.BuildTemplate, _ error) {
	file := cmp.Or(o.file, filepath.Join(folder, "Dockerfile"))
	if names, _ := filepath.Glob(filepath.Join(folder, "[Dd][Oo][Cc][Kk][Ee][Rr][Ff][Ii][Ll][Ee]")); o.file == "" && len(names) == 1 {
		file = names[0]
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return req, err
	}
	req, err = dockerfile.Parse(text, o.arguments)
	if err != nil {
		return req, fmt.Errorf("%s: %w", file, err)
	}
	req.Start, req.Ready, req.MemoryMiB, req.DiskMiB = o.start, o.whenDone, o.memory, o.disk
	req.Egress, err = egressOf(o.network)
	return req, err
}

func (o *buildOptions) build(ctx context.Context, name, folder string) error {
	req, err := o.read(folder)
	if err != nil {
		return err
	}
	service, err := o.connect(ctx)
	var files api.TemplateFiles
	if err == nil && slices.ContainsFunc(req.Steps, func(step api.TemplateStep) bool { return step.Kind == "COPY" }) {
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(o.pack(w, folder)) }()
		files, err = service.Templates.AddFiles(ctx, r)
	}
	if err != nil {
		return failure(err)
	}
	req.Name = name
	for i := range req.Steps {
		req.Steps[i].Files, req.Steps[i].NoCache = files.ID, o.noCache
	}
	output := plain.NewWriter(o.Stderr)
	made, err := service.Templates.Build(ctx, req, func(event api.BuildEvent) {
		if event.Began != "" {
			_ = output.Flush()
			o.say("%s%s", event.Began, map[bool]string{true: " (cached)"}[event.Cached])
		} else if !o.quiet {
			_, _ = io.WriteString(output, event.Output)
		}
	})
	if err := errors.Join(err, output.Flush()); err != nil {
		return &exit{exitFailed, err}
	}
	o.say("built %s, in %s", made.Name, diskSize(made.SavedBytes))
	return nil
}

// pack leaves out what .dockerignore names.
func (o *buildOptions) pack(w io.Writer, folder string) error {
	text, err := os.ReadFile(filepath.Join(folder, ".dockerignore"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	patterns, _ := ignorefile.ReadAll(strings.NewReader(string(plain.Decode(text))))
	ignored, err := patternmatcher.New(patterns)
	if err != nil {
		return fmt.Errorf(".dockerignore: %w", err)
	}
	return archive.PackSome(w, folder, ".", func(name, why string) { o.warn("left out %s: %s", name, why) }, func(name string) (out, allWithin bool) {
		out, _ = ignored.MatchesOrParentMatches(name)
		return out && name != ".", !ignored.Exclusions()
	})
}
