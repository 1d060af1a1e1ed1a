// Package microvm runs a machine on QEMU, with a Linux kernel of its own. QEMU runs
// in a jail, under its seccomp filter, and sees none of the guest's files: cordon
// serves them to it. The engine trusts neither the guest nor what QEMU says.
package microvm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/microvm/kept"
)

// Engine starts QEMU machines.
type Engine struct {
	// Programs is the folder that holds cordon-jail and cordon-guest, and Home is cordon's.
	Programs, Home string
	// QEMU and Kernel, if set, replace those that Setup installs.
	QEMU, Kernel string
	// Accel is KVM, Emulation, or empty for the better one that the host has.
	Accel string
	// ColdBoot boots every machine, where otherwise all start from one that was saved.
	ColdBoot bool
	// Patience, if not zero, replaces the time that a guest gets to boot.
	Patience time.Duration
}

// Name implements engine.Engine.
func (Engine) Name() string { return "microvm" }

// Build implements engine.Engine.
func (e Engine) Build() (string, error) {
	h, err := e.findParts()
	if err != nil {
		return "", err
	}
	return h.build()
}

// Start implements engine.Engine.
func (e Engine) Start(ctx context.Context, spec engine.Spec) (engine.Machine, error) {
	h, err := e.findParts()
	if err != nil {
		return nil, err
	}
	s := &starter{parts: h, spec: spec, cache: kept.Folder{Path: filepath.Join(e.Home, "microvm-v1"), Drafts: spec.Scratch.Path()}}
	s.patience = cmp.Or(e.Patience, 2*time.Minute)
	if spec.SaveTo != "" {
		if err := os.Mkdir(spec.SaveTo, 0o700); err != nil {
			return nil, err
		}
	}
	s.disks, err = openDisks(ctx, h, s.cache, spec)
	if err != nil {
		return nil, err
	}
	var m *machine
	switch {
	case spec.RestoreFrom != "":
		m, err = s.restore(ctx)
	case e.ColdBoot:
		m, err = s.boot(ctx, nil)
	default:
		m, err = s.copyBooted(ctx)
	}
	if err != nil {
		s.disks.close()
		return nil, err
	}
	go func() {
		_ = m.Wait()
		s.disks.close()
	}()
	return m, nil
}

// starter is one call of Start.
type starter struct {
	*parts
	spec     engine.Spec
	cache    kept.Folder
	disks    *disks
	patience time.Duration
}

func (s *starter) restore(ctx context.Context) (*machine, error) {
	f, err := os.Open(filepath.Join(s.spec.RestoreFrom, savedFile))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return s.launch(ctx, f, s.disks.digest(), func(m *machine) error { return m.wake(nil) })
}

// boot calls booted, if not nil, while the machine is still nobody's.
func (s *starter) boot(ctx context.Context, booted func(*machine)) (*machine, error) {
	return s.launch(ctx, nil, "", func(m *machine) error {
		if err := m.awaitGuest(); err != nil {
			return err
		} else if booted != nil {
			booted(m)
		}
		return m.wake(&s.disks.layout)
	})
}

// copyBooted starts from the saved machine of this size, which the first to need it boots.
// That one has run nothing but the agent's set-up, and has read no disk.
func (s *starter) copyBooted(ctx context.Context) (*machine, error) {
	name, err := s.bootedName(s.spec.CPUs, s.spec.MemoryMiB)
	if err != nil {
		return nil, err
	}
	f, err := s.cache.Open(name)
	if err != nil {
		// Those that start together boot once. Nothing else rests on this lock.
		turn := flock.New(filepath.Join(s.cache.Path, name+".boot"))
		defer func() { _, _ = os.Remove(turn.Path()), turn.Close() }()
		waiting, stop := context.WithTimeout(ctx, s.patience)
		defer stop()
		if os.MkdirAll(s.cache.Path, 0o700) == nil {
			_, _ = turn.TryLockContext(waiting, 50*time.Millisecond)
		}
		f, err = s.cache.Open(name)
		if err != nil {
			return s.bootAndKeep(ctx, name)
		}
		_ = turn.Close()
	}
	defer f.Close()
	m, err := s.launch(ctx, f, "", func(m *machine) error { return m.wake(&s.disks.layout) })
	if errors.Is(err, errDamaged) {
		return s.bootAndKeep(ctx, name)
	} else if err != nil && ctx.Err() == nil {
		_ = os.Remove(f.Name()) // If it was the cause, it is not so twice.
	}
	return m, err
}

func (h *parts) bootedName(cpus int, memoryMiB int64) (string, error) {
	build, err := h.build()
	return fmt.Sprintf("machine-%x", sha256.Sum256(fmt.Appendln(nil, build, cpus, memoryMiB))), err
}

func (s *starter) bootAndKeep(ctx context.Context, name string) (*machine, error) {
	return s.boot(ctx, func(m *machine) {
		// A machine that could not be kept still runs, or else its waking says why not.
		_ = s.cache.Put(name, func(f *os.File) error { return m.saveInto(f, "", nil) })
	})
}
