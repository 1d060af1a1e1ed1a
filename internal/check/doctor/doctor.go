// Package doctor looks at what a check needs of this machine, and names the
// remedy for each lack. It runs only the user's own programs, and trusts them.
package doctor

import (
	"context"
	"errors"
	"slices"

	"cordon/internal/host/hostnet"
	"cordon/internal/sandbox/engine"
)

// Status is how a need stands.
type Status string

// Only Failed stops every check. A Warning concerns some projects, or a limit.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	// Skipped needs rest on one that failed.
	Skipped Status = "skipped"
)

// Finding is the state of one need.
type Finding struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is all that was found.
type Report struct {
	Schema int `json:"schema"`
	// Ready says that a check can run.
	Ready bool      `json:"ready"`
	Needs []Finding `json:"needs"`
}

// Options describes the machine as a check would use it.
type Options struct {
	Engine  engine.Engine
	Home    string
	Network hostnet.Network
}

// Run looks at every need. It reaches no network.
func Run(ctx context.Context, o Options) *Report {
	r := &Report{Schema: 1}
	for _, need := range o.Engine.Needs() {
		if r.failed() {
			r.skip(need.Name)
		} else if detail, err := need.Check(); err != nil {
			r.fail(need.Name, err, "")
		} else {
			r.add(need.Name, OK, detail, "")
		}
	}
	state := r.checkState(o.Home)
	canBoot := !r.failed()
	r.checkGit(ctx)
	r.checkMicromamba()
	r.checkCgroups(state)
	if !canBoot || !r.checkSandbox(ctx, o, state) {
		r.skip("sandbox")
		for _, t := range tools() {
			r.skip(t.Name)
		}
	}
	r.Ready = !r.failed()
	return r
}

func (r *Report) add(name string, status Status, detail, remedy string) {
	r.Needs = append(r.Needs, Finding{name, status, detail, remedy})
}

// skip leaves a need that has a finding as it is.
func (r *Report) skip(name string) {
	if !slices.ContainsFunc(r.Needs, func(f Finding) bool { return f.Name == name }) {
		r.add(name, Skipped, "not looked at, because of a failure above", "")
	}
}

// curable is an error from engine.Lack. It unwraps to the lack alone.
type curable interface {
	error
	Remedy() string
	Unwrap() error
}

// fail prefers the error's own remedy to the one given.
func (r *Report) fail(name string, err error, remedy string) {
	if known, ok := errors.AsType[curable](err); ok {
		err, remedy = known.Unwrap(), known.Remedy()
	}
	r.add(name, Failed, err.Error(), remedy)
}

func (r *Report) failed() bool {
	return slices.ContainsFunc(r.Needs, func(f Finding) bool { return f.Status == Failed })
}
