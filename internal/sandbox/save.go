package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/layer"
	"cordon/internal/sandbox/wire"
)

// State describes a folder that Save has filled. It is stored as JSON.
type State struct {
	Limits report.Limits `json:"limits"`
	Disks  []engine.Disk `json:"disks,omitempty"`
	// Image is nil on template base. Otherwise the folder has the image too.
	Image *image.Pulled `json:"image,omitempty"`
	// Layers names the files that the sandbox started from, the topmost first.
	Layers []string `json:"layers,omitempty"`
	// Files names the layer of what it wrote, which any engine and any release can start from.
	Files string `json:"files,omitempty"`
	// Merged says that Files has all of the Layers too, which only Memory then needs.
	Merged bool `json:"merged,omitempty"`
	// Memory names the engine's own files, which are of use only while Fingerprint holds.
	Memory      []string `json:"memory,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
	// Names are those that the gateway had given addresses to, and Commands counts those started.
	Names    []string `json:"names,omitempty"`
	Commands int64    `json:"commands"`
}

// Without gives up the parts that rest on damaged files, and reports whether enough is left to start from.
func (s *State) Without(damaged []string) bool {
	for _, name := range damaged {
		switch {
		case name == s.Files:
			s.Files = ""
		case strings.HasPrefix(name, memoryPrefix):
			s.Memory = nil
		default:
			return false
		}
	}
	return s.Files != "" || len(s.Memory) > 0
}

// The names in a saved folder.
const (
	imageFile    = "image.erofs"
	filesFile    = "files.erofs"
	memoryPrefix = "memory-"
)

// ErrNotFrozen means that a command started between Freeze and the end of Save.
var ErrNotFrozen = errors.New("a command started while it was being saved")

// Parts says what to save.
type Parts struct{ Files, Memory bool }

// Freeze stops every process until Thaw.
func (s *Sandbox) Freeze(ctx context.Context) error {
	s.frozen.Store(s.commands.Load())
	return s.brief(ctx, wire.Request{Freeze: true})
}

// Thaw lets the processes go on, after Freeze or Restore.
func (s *Sandbox) Thaw(ctx context.Context) error { return s.brief(ctx, wire.Request{Thaw: true}) }

// Save fills an empty folder, on the file system of Config.Keep, from a frozen
// sandbox. The sandbox lives on, whether or not that works, unless ctx ends.
func (s *Sandbox) Save(ctx context.Context, dir string, parts Parts) (state State, err error) {
	c := s.config
	if c.Keep == "" {
		return state, errors.New("this sandbox cannot be saved")
	}
	state = State{Limits: c.Limits, Disks: c.Disks, Image: c.Image.Pulled, Names: s.gateway.Names(), Commands: s.commands.Load()}
	if state.Image != nil {
		err = store.LinkOrCopy(c.Image.Root.Packed.Path, filepath.Join(dir, imageFile))
	}
	if err == nil && parts.Memory && (!parts.Files || !s.Stale()) {
		state.Fingerprint, err = s.fingerprint()
		if err == nil {
			state.Memory, err = s.saveMemory(ctx, dir)
		}
		if errors.Is(err, engine.ErrOutdated) {
			parts.Files, err = true, nil
		}
	}
	if err == nil && parts.Files {
		state.Files, state.Merged = filesFile, len(c.Layers) >= maxLayers
		err = s.saveFiles(ctx, filepath.Join(dir, filesFile), state.Merged)
	}
	if err == nil && s.commands.Load() != s.frozen.Load() {
		err = ErrNotFrozen
	}
	if err != nil || (state.Merged && len(state.Memory) == 0) {
		return state, err
	}
	for i, file := range c.Layers {
		state.Layers = append(state.Layers, fmt.Sprintf("layer-%d.erofs", len(c.Layers)-i))
		err = errors.Join(err, store.LinkOrCopy(file, filepath.Join(dir, state.Layers[i])))
	}
	return state, err
}

// maxLayers bounds the layers, of which each start from files adds one.
const maxLayers = 3

// mostSaved is more than a sound guest or engine writes for so many MiB, although small things take more room saved.
func mostSaved(mib int64) int64 { return 2*mib<<20 + 1<<30 }

func (s *Sandbox) saveFiles(ctx context.Context, to string, merge bool) error {
	req, limit := wire.Export{Skip: []string{"/.cordon"}}, mostSaved(s.config.Limits.DiskMiB)
	for _, file := range s.config.Layers {
		if info, err := os.Stat(file); merge && err != nil {
			return err
		} else if merge {
			req.Merge, limit = req.Merge+1, limit+info.Size()
		}
	}
	defer context.AfterFunc(ctx, s.machine.Destroy)()
	if err := layer.Write(to, limit, func(w io.Writer) error {
		_, err := s.ask(ctx, wire.Request{Export: &req}, nil, w)
		return err
	}); err != nil {
		return fmt.Errorf("saving what the sandbox wrote: %w", err)
	}
	return nil
}

// fingerprint stands for all that a memory image rests on.
func (c Config) fingerprint() (string, error) { return c.fingerprintOn(c.Image.Fingerprint()) }

func (c Config) fingerprintOn(image string) (string, error) {
	build, err := c.Engine.Build()
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, c.Engine.Name(), build, image, c.Limits, c.Disks))), err
}

// Fits reports whether the saved memory could be restored now. base gives the Fingerprint of template base.
func (s State) Fits(e engine.Engine, base func() string) bool {
	if len(s.Memory) == 0 {
		return false
	} else if s.Image != nil {
		base = image.At("", s.Image).Fingerprint
	}
	now, err := Config{Engine: e, Limits: s.Limits, Disks: s.Disks}.fingerprintOn(base())
	return err == nil && now == s.Fingerprint
}

// Stale reports whether the engine or the toolchains have changed since the sandbox
// started, so that its memory could not be restored.
func (s *Sandbox) Stale() bool {
	then, _ := s.fingerprint()
	now, _ := s.config.fingerprint()
	return now != then
}

func (s *Sandbox) saveMemory(ctx context.Context, dir string) (names []string, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	release := s.agent.Hold()
	err = s.machine.Save(ctx)
	release()
	// The engine wrote these, and it may have been taken over.
	written, _ := os.ReadDir(s.own("out"))
	room := mostSaved(s.config.Limits.MemoryMiB + s.config.Limits.DiskMiB)
	for _, disk := range s.config.Disks {
		room += disk.MiB << 20
	}
	if err == nil && (len(written) == 0 || len(written) > 64) {
		err = fmt.Errorf("the engine saved %d files", len(written))
	}
	for _, entry := range written {
		from, to := filepath.Join(s.own("out"), entry.Name()), filepath.Join(dir, memoryPrefix+entry.Name())
		if err == nil {
			names, err = append(names, entry.Name()), os.Rename(from, to)
		}
		if info, _ := os.Lstat(to); err == nil && (info == nil || !info.Mode().IsRegular() || info.Size() > room) {
			err = errors.New("the engine saved something that is not a file, or more than the sandbox can hold")
		} else if err == nil {
			room -= info.Size()
		}
		_ = os.RemoveAll(from)
	}
	return names, asLimit(err, wire.Reply{})
}

// own is a path in the sandbox's folder under Config.Keep.
func (s *Sandbox) own(name string) string {
	return filepath.Join(s.config.Keep, filepath.Base(s.scratch.Path()), name)
}
