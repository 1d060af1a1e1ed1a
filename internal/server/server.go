// Package server puts cordon's parts together: for one check on this machine, for the service,
// and for a worker. It trusts its caller, who owns the machine.
package server

import (
	"errors"

	"cordon/internal/check/audit"
	"cordon/internal/check/request"
	"cordon/internal/check/source"
	"cordon/internal/report/note"
)

// Machine is what a machine's owner chooses for every check that runs on it.
type Machine struct {
	Home    string
	Engines Engines
	// Source has the credentials and the forges.
	Source source.Request
	// Request has the Trust that is added to each request's.
	Request request.Request
	Audit   audit.Options
	Model   note.Model
}

// Engines says which engines run sandboxes, and with which programs.
type Engines struct {
	// Name, if not empty, is the only engine.
	Name, Runsc         string
	QEMU, Kernel, Accel string
	ColdBoot            bool
}

// Failure is a fault of the machine or of a service. Any other error of this package is in its configuration.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// ErrNoService means that no local service runs.
var ErrNoService = errors.New("no service is running")
