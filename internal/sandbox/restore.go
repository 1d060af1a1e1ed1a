package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image"
)

// ErrStale means that a memory image was made by another build of the engine, on
// other toolchains or under other limits.
var ErrStale = errors.New("the engine, the host's toolchains or the limits have changed since its memory was saved")

// saved is what a sandbox starts from.
type saved struct {
	State
	dir    string
	memory bool
}

// Restore starts a sandbox from a saved folder, which it does not need afterwards.
// config gives an Image only if the state has none. The processes are frozen, and
// lost says why if the sandbox has started from its files instead.
func Restore(ctx context.Context, config Config, dir string, state State) (s *Sandbox, lost, err error) {
	lost = errors.New("its memory was not saved")
	if len(state.Memory) > 0 {
		s, lost = start(ctx, config, &saved{state, dir, true})
		if lost == nil {
			return s, nil, nil
		}
	}
	if state.Files == "" || ctx.Err() != nil {
		return nil, nil, errors.Join(context.Cause(ctx), lost)
	}
	s, err = start(ctx, config, &saved{state, dir, false})
	return s, lost, err
}

// adopt links the saved files into the sandbox's own folder, and returns the folder of its memory, if any.
func (s *Sandbox) adopt(from *saved) (memory string, err error) {
	c := &s.config
	link := func(name, as string) string {
		err = errors.Join(err, store.LinkOrCopy(filepath.Join(from.dir, name), s.own(as)))
		return s.own(as)
	}
	if from.Image != nil {
		c.Image = image.At(link(imageFile, imageFile), from.Image)
	}
	layers := from.Layers
	if !from.memory {
		layers = from.files()
	}
	c.Layers = nil
	for i, name := range layers {
		c.Layers = append(c.Layers, link(name, fmt.Sprint("layer-", i)))
	}
	if !from.memory {
		return "", err
	}
	// The engine may run as another user.
	err = errors.Join(err, os.Mkdir(s.own("memory"), 0o755), os.Chmod(s.own("memory"), 0o755))
	for _, name := range from.Memory {
		link(memoryPrefix+name, filepath.Join("memory", name))
	}
	s.commands.Store(from.Commands)
	return s.own("memory"), err
}

// Engine is the engine that runs the sandbox.
func (s *Sandbox) Engine() engine.Engine { return s.config.Engine }

// Image is the image that the sandbox runs on.
func (s *Sandbox) Image() *image.Image { return s.config.Image }

// files names the layers that have all of a saved sandbox's files, the topmost first.
func (s State) files() []string {
	if s.Merged {
		return []string{s.Files}
	}
	return append([]string{s.Files}, s.Layers...)
}

// AsImage returns what a saved folder rests on, and the layers of its files. private is as for image.Base.
func (s State) AsImage(dir string, private ...string) (img *image.Image, layers []string, err error) {
	for _, name := range s.files() {
		layers = append(layers, filepath.Join(dir, name))
	}
	if s.Image != nil {
		return image.At(filepath.Join(dir, imageFile), s.Image), layers, nil
	}
	img, err = image.Base(private...)
	return img, layers, err
}
