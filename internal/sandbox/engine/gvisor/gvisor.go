// Package gvisor runs a machine on gVisor, whose kernel is an ordinary process
// and needs no KVM or root. runsc runs inside a jail of namespaces, as a user
// who is never the host's root.
package gvisor

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/cgroup"
	"cordon/internal/sandbox/engine/jailer"
)

// Engine starts gVisor machines.
type Engine struct {
	// Programs is the folder that holds cordon-jail, cordon-guest and cordon-runsc.
	Programs string
	// Runsc, if set, is a runsc to use in place of cordon-runsc.
	Runsc string
}

// Name implements engine.Engine.
func (Engine) Name() string { return "gvisor" }

// Acceleration implements engine.Engine.
func (Engine) Acceleration() engine.Acceleration { return engine.Acceleration{} }

// Needs implements engine.Engine.
func (e Engine) Needs() []engine.Need {
	return jailer.Needs(e.Programs, true, func() error {
		if e.Runsc == "" {
			return jailer.HasPrograms(e.Programs, "cordon-runsc", "gvisor-bin/gvisor_sentry")
		} else if _, err := os.Stat(e.Runsc); err != nil {
			return engine.Lack(fmt.Errorf("gVisor's runtime is not at %s", e.Runsc), "correct --runsc, or leave it out")
		}
		return nil
	})
}

// machine implements engine.Machine.
type machine struct {
	*jailer.Jail
	agent io.ReadWriteCloser
}

func (m *machine) Agent() io.ReadWriteCloser { return m.agent }

// Start implements engine.Engine.
func (e Engine) Start(_ context.Context, spec engine.Spec) (engine.Machine, error) {
	disk := filepath.Join(spec.Scratch.Path(), "disk")
	var diskFiles []string
	folders := []string{disk}
	for i := range engine.AllDisks(spec) {
		folders = append(folders, filepath.Join(disk, strconv.Itoa(i)))
		diskFiles = append(diskFiles, filepath.Join(folders[i+1], diskFile))
	}
	if spec.SaveTo != "" {
		folders = append(folders, spec.SaveTo)
	}
	for _, dir := range folders {
		if err := jailer.Mkdir(dir); err != nil {
			return nil, err
		}
	}
	config, err := e.jailConfig(spec, disk)
	if err != nil {
		return nil, err
	}
	options := jailer.Options{
		Programs: e.Programs, Name: "gVisor", Config: config, Scratch: spec.Scratch,
		// A guest process costs the host two tasks and a thread of gVisor's kernel.
		Limits: cgroup.Limits{CPUs: spec.CPUs, Memory: spec.MemoryMiB << 20, Tasks: 4*spec.Processes + 256},
	}
	// An official runsc has no sink of ours.
	if len(spec.Watched) > 0 && e.Runsc == "" {
		return startWatched(options, diskFiles, spec.Watched)
	}
	m, err := start(options, diskFiles)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func start(options jailer.Options, diskFiles []string) (*machine, error) {
	jailed, err := jailer.Start(options)
	if err != nil {
		return nil, err
	}
	// Once gVisor has a disk open it needs no name, and without one it cannot outlive a crash.
	return &machine{jailed, &afterFirstRead{ReadWriteCloser: jailed.Stdio(), do: sync.OnceFunc(func() {
		for _, file := range diskFiles {
			_ = os.Remove(file)
		}
	})}}, nil
}

type afterFirstRead struct {
	io.ReadWriteCloser
	do func()
}

func (a *afterFirstRead) Read(p []byte) (int, error) {
	defer a.do()
	return a.ReadWriteCloser.Read(p)
}
