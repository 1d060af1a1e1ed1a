package sandboxes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/host/store"
	"cordon/internal/plain"
	"cordon/internal/sandbox/image"
	"cordon/internal/service/sandboxes/recipe"
	"cordon/internal/service/saved"
)

const (
	// maxTemplateFiles bounds one archive, and maxWaitingFiles all those that wait for a build.
	maxTemplateFiles, maxWaitingFiles = 1 << 30, 8 << 30
	// filesLife is how long an archive waits, and stepLife how long a step is kept.
	filesLife, stepLife = 2 * time.Hour, 7 * 24 * time.Hour
)

// Templates builds snapshots from steps.
type Templates struct{ of *Sandboxes }

func (t Templates) filesAt(id string) string {
	return filepath.Join(t.of.Saved.Work(), "files-"+filepath.Base(id))
}

// AddFiles keeps a tar stream for the builds of the next two hours.
func (t Templates) AddFiles(archive io.Reader) (api.TemplateFiles, error) {
	if t.tidy() > maxWaitingFiles {
		return api.TemplateFiles{}, api.Errorf(api.Full, "over %d GiB of files wait for builds; try again later", maxWaitingFiles>>30)
	}
	f, err := os.CreateTemp(t.of.Saved.Work(), "files-")
	if err != nil {
		return api.TemplateFiles{}, err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(archive, maxTemplateFiles+1))
	if size > maxTemplateFiles {
		err = api.Errorf(api.TooLarge, "a template's files may have %d GiB; leave some out with .dockerignore", maxTemplateFiles>>30)
	}
	files := api.TemplateFiles{ID: fmt.Sprintf("%x", sum.Sum(nil))}
	if err := cmp.Or(err, f.Close()); err != nil {
		return files, err
	}
	return files, os.Rename(f.Name(), t.filesAt(files.ID))
}

// tidy removes the archives and the steps whose time is up, and returns the size of the other archives.
func (t Templates) tidy() (waiting int64) {
	names, _ := filepath.Glob(t.filesAt("*"))
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && time.Since(info.ModTime()) > filesLife {
			_ = os.Remove(name)
		} else if err == nil {
			waiting += info.Size()
		}
	}
	// A build that needs one then runs it again.
	for _, entry := range t.of.Saved.List(saved.Steps) {
		if doc, err := documentOf(entry); err != nil || time.Since(doc.SavedAt) >= stepLife {
			t.of.warnIf(t.of.Saved.Remove(saved.Steps, entry.Name), "could not remove a template's step")
		}
	}
	return waiting
}

// provide builds the one template that cordon knows, if a request names it and it is missing.
// The build outlasts the request, whose client may well give up first.
func (t Templates) provide(ctx context.Context, name string) error {
	if name != recipe.InterpreterName || t.of.Saved.Get(saved.Snapshots, name) != nil {
		return nil
	}
	built := t.of.providing.DoChan(name, func() (any, error) {
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(recipe.InterpreterFiles(w)) }()
		files, err := t.AddFiles(r)
		if err != nil {
			return nil, err
		}
		var last string
		_, err = t.Build(context.WithoutCancel(ctx), recipe.Interpreter(files.ID), func(event api.BuildEvent) { last = cmp.Or(strings.TrimSpace(event.Output), last) })
		if err != nil {
			err = api.Errorf(api.Upstream, "building %s, which needs Python 3.10 with pip on the service's machine: %v: %.500s", name, err, last)
		}
		return nil, err
	})
	select {
	case result := <-built:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TemplateImage opens a template of a home's service, which need not run. It returns nil if there is none of that name.
// A snapshot is none, since it may hold whatever its sandbox was given.
func TemplateImage(state *store.Store, name string, private ...string) (*image.Image, error) {
	if !fitName.MatchString(name) || name == settings.BaseImage {
		return nil, nil
	}
	dir := filepath.Join(state.ServiceFolder(), "saved", string(saved.Snapshots), name)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	entry := saved.Read(dir)
	doc, err := documentOf(entry)
	if err != nil {
		return nil, err
	} else if doc.Built == nil {
		return nil, &image.RefError{Ref: name, Err: errors.New("it is a snapshot; a check takes only what `cordon template build` has made")}
	}
	scratch, err := state.NewScratch()
	if err != nil {
		return nil, err
	}
	// The links outlast a rebuild.
	for file := range entry.Files {
		err = errors.Join(err, store.LinkOrCopy(filepath.Join(dir, file), filepath.Join(scratch.Path(), file)))
	}
	if err == nil && (!doc.Machine.Without(entry.Damaged(saved.Draft(scratch.Path()))) || doc.Machine.Files == "") {
		err = fmt.Errorf("the template %s is damaged; build it again", name)
	}
	var img *image.Image
	made := image.Template{Digest: "sha256:" + store.Key(entry.Files, doc.Env), Release: sync.OnceValue(scratch.Remove)}
	if err == nil {
		img, made.Layers, err = doc.Machine.AsImage(scratch.Path(), private...)
	}
	if err != nil {
		return nil, errors.Join(err, scratch.Remove())
	}
	img.Overlay(made, doc.Env, doc.Built.Prefixes, doc.Built.Versions)
	return img, nil
}

// startUp leaves the start command running, once the ready command has succeeded.
func (t Templates) startUp(ctx context.Context, b *box, made *built, tell func(api.BuildEvent)) error {
	tell(api.BuildEvent{Began: "START " + plain.Line(made.Start, 300)})
	start, err := t.of.Commands.Start(ctx, b.id, api.StreamExec{Exec: api.Exec{Cmd: cmp.Or(made.Start, "true")}}, io.Discard, io.Discard)
	if err != nil {
		return err
	}
	failed := make(chan int, 1)
	go func() {
		if exit, _ := start.Wait(context.WithoutCancel(ctx)); exit.ExitCode != 0 {
			failed <- exit.ExitCode
		}
	}()
	for late := time.After(readyTime); ; {
		result, err := t.of.Commands.Exec(ctx, b.id, api.Exec{Cmd: cmp.Or(made.Ready, "true"), TimeoutMS: readyTime.Milliseconds()})
		select {
		case code := <-failed:
			_ = t.of.Commands.Output(ctx, b.id, false, func(line api.Output) {
				if line.Command == start.started.ID {
					tell(api.BuildEvent{Output: line.Text + "\n"})
				}
			}, func() {})
			return api.Errorf(api.Invalid, "the start command exited with code %d", code)
		case <-late:
			return api.Errorf(api.Invalid, "the ready command did not succeed within %v: %s", readyTime, plain.Line(result.Stderr, 500))
		case <-time.After(200 * time.Millisecond):
			if err != nil || result.ExitCode == 0 {
				return err
			}
		}
	}
}

// List lists the snapshots that are templates.
func (t Templates) List() api.List[api.Snapshot] {
	list := t.of.Snapshots.List()
	list.Items = slices.DeleteFunc(list.Items, func(s api.Snapshot) bool { return !s.Built })
	return list
}

// Get describes a template.
func (t Templates) Get(ctx context.Context, name string) (api.Snapshot, error) {
	if found, err := t.of.Snapshots.Get(ctx, name); err == nil && found.Built {
		return found, nil
	}
	return api.Snapshot{}, api.Errorf(api.NotFound, "there is no template %.200q", name)
}

// Delete removes a template. Its steps stay for the next build.
func (t Templates) Delete(ctx context.Context, name string) (api.Snapshot, error) {
	if found, err := t.Get(ctx, name); err != nil {
		return found, err
	}
	return t.of.Snapshots.Delete(ctx, name)
}
