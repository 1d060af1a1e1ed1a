package server

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"cordon/internal/check"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/sandbox/engine/microvm"
	"cordon/internal/service/sandboxes"
)

// Open returns what every check on the machine starts from, and the engines that one may name.
func (m Machine) Open() (check.Options, engine.Set, error) {
	state, err := store.Open(m.Home)
	if err != nil {
		return check.Options{}, nil, err
	}
	engines, err := m.Engines.Open(m.Home)
	if err != nil {
		return check.Options{}, nil, err
	}
	return check.Options{
		Request: m.Request, Source: m.Source, Audit: m.Audit, Model: m.Model,
		Engine: engines[0], Store: state, Network: hostnet.System{}, Template: sandboxes.TemplateImage,
	}, engines, nil
}

// Open returns the engine that was named, or else every one.
func (e Engines) Open(home string) (engine.Set, error) {
	programs, err := programsDir()
	if err != nil {
		return nil, Failure{err}
	}
	vm := microvm.Engine{Programs: programs, QEMU: e.QEMU, Kernel: e.Kernel, Accel: e.Accel, ColdBoot: e.ColdBoot}
	vm.Home, _ = store.Locate(home) // No machine starts without the store, whose opening says what is wrong.
	all := engine.Set{gvisor.Engine{Programs: programs, Runsc: e.Runsc}, vm}
	if err := vm.Validate(); err != nil || e.Name == "" {
		return all, err
	}
	chosen, err := all.Named(e.Name)
	return engine.Set{chosen}, err
}

// ExecFleet replaces this process with cordon-fleet, which has Temporal's SDK.
func ExecFleet(args []string) error {
	dir, err := programsDir()
	if err == nil {
		program := filepath.Join(dir, "cordon-fleet")
		err = fmt.Errorf("--temporal needs %s, which is installed with cordon: %w", program, syscall.Exec(program, append([]string{program}, args...), os.Environ()))
	}
	return Failure{err}
}

// programsDir returns the folder of cordon's helper programs. An installation
// keeps cordon itself in that folder too, and puts only a link to it on PATH.
func programsDir() (string, error) {
	self, err := os.Executable() // The kernel has resolved every link.
	if err != nil {
		return "", fmt.Errorf("cannot find cordon's own folder: %w", err)
	}
	dir := filepath.Dir(self)
	// Where the link was replaced by a copy, the helpers are where they were installed.
	for _, candidate := range []string{dir, filepath.Join(dir, "../libexec/cordon")} {
		if _, err := os.Stat(filepath.Join(candidate, "cordon-jail")); err == nil {
			return candidate, nil
		}
	}
	return dir, nil // The engine names what is missing; --plan needs none of it.
}
