package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/host/store"
	"cordon/internal/plain"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/keys"
	"cordon/internal/service/sandboxes/recipe"
	"cordon/internal/service/saved"
)

// stepTime bounds a step, and readyTime the wait for a start command.
const stepTime, readyTime = time.Hour, 5 * time.Minute

const stepEnded = "its step of a template had ended"

// built is what a template's document has, and a snapshot's lacks.
type built struct {
	// Prefixes and Versions are as in image.Image, for the toolchains that its steps may have added.
	Prefixes map[string]string `json:"prefixes,omitempty"`
	Versions map[string]string `json:"versions,omitempty"`
	// Start and Ready are run again in a sandbox that cannot have the saved memory.
	Start string `json:"start,omitempty"`
	Ready string `json:"ready,omitempty"`
}

// A build runs each step in a sandbox of its own, and keeps its files under a digest of all that went into it.
type build struct {
	*Sandboxes
	req  api.BuildTemplate
	tell func(api.BuildEvent)
	// at is where the next step starts, and key stands for that.
	at  origin
	key string
	// afresh says that no kept step counts from here on.
	afresh bool
	// own is the template's policy.
	own *api.Egress

	// imageEnv gives way to args, and those to env, which alone the template keeps.
	imageEnv, args, env map[string]string
	// runAs runs the steps, and user, if a step has named one, the template's commands.
	runAs, user, cwd    string
	entrypoint, command []string
}

// Build replaces any template of the name once it has succeeded. An error of a step has its number.
func (t Templates) Build(ctx context.Context, req api.BuildTemplate, tell func(api.BuildEvent)) (api.Snapshot, error) {
	if err := vetSnapshotName(req.Name); err != nil {
		return api.Snapshot{}, err
	} else if old, err := t.of.Snapshots.Get(ctx, req.Name); err == nil && !old.Built {
		return api.Snapshot{}, api.Errorf(api.Conflict, "name: there is a snapshot %s; delete it, or choose another name", req.Name)
	}
	x := &build{Sandboxes: t.of, req: req, tell: tell, args: map[string]string{}, env: map[string]string{}}
	if err := x.begin(ctx); err != nil {
		return api.Snapshot{}, err
	}
	for i, step := range req.Steps {
		x.tell = func(event api.BuildEvent) { event.Step = i + 1; tell(event) }
		if err := x.take(ctx, step); err != nil {
			return api.Snapshot{}, api.Errorf(api.AsError(err).Code, "step %d (%s): %v", i+1, step.Kind, err)
		}
	}
	x.tell = tell
	return x.finish(ctx)
}

// begin starts what the template is built from, to learn its defaults and what it is now.
func (x *build) begin(ctx context.Context) error {
	from := cmp.Or(x.req.From, settings.BaseImage)
	if err := x.Templates.provide(ctx, from); err != nil {
		return err
	}
	x.at, x.own = origin{saved.Snapshots, from}, &api.Egress{Mode: policy.Public}
	var doc document
	if entry := x.Saved.Get(saved.Snapshots, from); entry != nil {
		doc, _ = documentOf(entry) // Starting it says what is wrong.
		x.key, x.own = entry.Digest, new(doc.egress().Egress)
		x.own.Deny = doc.Sandbox.Egress.Deny
		x.env, x.user = plain.Merge(doc.Env), doc.User
	}
	if x.req.Egress == nil && (x.key == "" || doc.Built != nil && x.own.Mode == policy.Public) {
		x.req.Egress = x.withRegistries(ctx)
	}
	b, err := x.start(ctx, x.own)
	if err != nil {
		return err
	}
	defer b.discard(stepEnded)
	info := b.describe()
	x.imageEnv, x.cwd, x.entrypoint, x.command = b.image.Env, info.Cwd, info.Entrypoint, info.Command
	x.runAs, x.key = cmp.Or(x.user, b.image.Defaults.Root, "root"), store.Key(x.key, b.image.Fingerprint())
	if b.image.Pulled != nil && b.image.Defaults.Root == "" {
		x.runAs = x.user // The image names a user.
	}
	return nil
}

// withRegistries lets the steps reach the host's registries, which may be at private addresses.
func (x *build) withRegistries(ctx context.Context) *api.Egress {
	egress := &api.Egress{Mode: policy.Public}
	for _, e := range catalog.All {
		if _, err := x.registries.find(ctx, e.Preset()); err == nil && !keys.PublicOnly(ctx) {
			egress.Allow = append(egress.Allow, e.Preset())
		}
	}
	return egress
}

func (x *build) start(ctx context.Context, egress *api.Egress) (*box, error) {
	return x.create(ctx, api.CreateSandbox{
		Template: cmp.Or(x.req.From, settings.BaseImage), VCPU: x.req.VCPU, MemoryMiB: x.req.MemoryMiB, DiskMiB: x.req.DiskMiB, TimeoutS: int64(stepTime.Seconds()),
		Egress: cmp.Or(egress, x.own), Env: x.env, User: x.user, Cwd: x.cwd, ImageDefaults: true, Labels: map[string]string{"cordon.build": x.req.Name},
	}, x.at)
}

func (x *build) take(ctx context.Context, step api.TemplateStep) (err error) {
	x.afresh = x.afresh || step.NoCache
	said, words := plain.Line(step.Kind+" "+strings.Join(step.Args, " "), 300), slices.Clone(step.Args)
	if !slices.Contains([]string{"RUN", "CMD", "ENTRYPOINT"}, step.Kind) {
		for i, word := range words {
			words[i], err = recipe.Expand(word, plain.Merge(x.imageEnv, x.args, x.env))
			if err != nil {
				return api.Errorf(api.Invalid, "%v", err)
			}
		}
	}
	step.User, err = recipe.Expand(step.User, plain.Merge(x.args, x.env))
	if least := map[string]int{"CMD": -1, "ENTRYPOINT": -1, "COPY": 1}[step.Kind]; err != nil || len(words) <= least {
		return api.Errorf(api.Invalid, "it lacks an argument")
	}
	switch step.Kind {
	case "RUN":
		exec := api.Exec{Args: words, User: cmp.Or(step.User, x.runAs), Env: plain.Merge(x.args, x.env)}
		return x.keep(ctx, said, []any{exec, x.cwd}, func(b *box) error { return x.exec(ctx, b, exec) })
	case "COPY":
		return x.copy(ctx, said, step, words)
	case "ENV", "ARG":
		for _, word := range words {
			name, value, given := strings.Cut(word, "=")
			if given {
				map[string]map[string]string{"ENV": x.env, "ARG": x.args}[step.Kind][name] = value
			}
		}
		said = step.Kind // A value may be a secret.
	case "WORKDIR":
		x.cwd = sandbox.Within(x.cwd, words[0])
	case "USER":
		x.runAs, x.user = words[0], words[0]
	case "CMD":
		x.command = words
	case "ENTRYPOINT":
		x.entrypoint = words
	}
	x.tell(api.BuildEvent{Began: said})
	return nil
}

// keep does a step's work, unless its files are kept under these inputs.
func (x *build) keep(ctx context.Context, said string, inputs []any, work func(*box) error) error {
	x.key = store.Key(x.key, inputs)
	cached := !x.afresh && x.Saved.Get(saved.Steps, x.key) != nil
	x.tell(api.BuildEvent{Began: said, Cached: cached})
	if !cached {
		x.afresh = true // What later steps made rests on the files that this one made last time.
		b, err := x.start(ctx, x.req.Egress)
		if err != nil {
			return err
		}
		defer b.discard(stepEnded)
		if err := work(b); err != nil {
			return err
		} else if _, err := x.save(ctx, b, saved.Steps, x.key, sandbox.Parts{Files: true}, nil); err != nil {
			return err
		}
	}
	x.at = origin{saved.Steps, x.key}
	return nil
}

func (x *build) Write(p []byte) (int, error) {
	x.tell(api.BuildEvent{Output: string(p)})
	return len(p), nil
}

func (x *build) exec(ctx context.Context, b *box, exec api.Exec) error {
	c, err := x.Commands.Start(ctx, b.id, api.StreamExec{Exec: exec}, x, x)
	if err != nil {
		return err
	}
	exit, err := c.Wait(ctx)
	if err == nil && exit.Limit != "" {
		return api.Errorf(api.Invalid, "it ran into the %s limit", exit.Limit)
	} else if err == nil && exit.ExitCode != 0 {
		return api.Errorf(api.Invalid, "it exited with code %d", exit.ExitCode)
	}
	return err
}

func (x *build) copy(ctx context.Context, said string, step api.TemplateStep, words []string) error {
	files, to := recipe.Copy{Archive: x.Templates.filesAt(step.Files), Sources: words[:len(words)-1], Mode: step.Mode}, words[len(words)-1]
	digest, single, err := files.Digest()
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return api.Errorf(api.Invalid, "its files have not been uploaded in the last two hours")
	} else if err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return x.keep(ctx, said, []any{digest, to, x.cwd, step.User}, func(b *box) error {
		dir, as := sandbox.Within(x.cwd, to), ""
		if there, _ := b.sandbox.At(dir, "").Stat(ctx); single && !strings.HasSuffix(to, "/") && !there.Mode.IsDir() {
			dir, as = path.Split(dir)
		}
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(files.Write(w, as)) }()
		_, err := b.sandbox.At(dir, cmp.Or(step.User, "0:0")).WriteArchive(ctx, r)
		return b.explain(err)
	})
}

func (x *build) save(ctx context.Context, b *box, kind saved.Kind, name string, parts sandbox.Parts, made *built) (*saved.Entry, error) {
	doc, draft, err := x.copyOf(ctx, b.id, parts)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	doc.Built, doc.Sandbox.Entrypoint, doc.Sandbox.Command = made, x.entrypoint, x.command
	if kind == saved.Steps {
		doc.Env, doc.User = map[string]string{}, "" // Two builds that share a step may differ in these.
	}
	return x.Saved.Put(draft, kind, name, doc, true)
}

func (x *build) finish(ctx context.Context) (api.Snapshot, error) {
	b, err := x.start(ctx, x.own)
	if err != nil {
		return api.Snapshot{}, err
	}
	defer b.discard(stepEnded)
	made := &built{Start: x.req.Start, Ready: x.req.Ready}
	found, err := x.Commands.Exec(ctx, b.id, api.Exec{Cmd: image.FindToolchains, Cwd: "/", TimeoutMS: 60_000})
	made.Prefixes, made.Versions = image.ReadToolchains(found.Stdout)
	if err == nil && x.req.Start+x.req.Ready != "" {
		err = x.Templates.startUp(ctx, b, made, x.tell)
	}
	if err != nil {
		return api.Snapshot{}, err
	}
	entry, err := x.save(ctx, b, saved.Snapshots, x.req.Name, sandbox.Parts{Files: true, Memory: x.req.Start != ""}, made)
	if err != nil {
		return api.Snapshot{}, err
	}
	return snapshotOf(entry), nil
}
