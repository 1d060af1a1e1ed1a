// Package toolchain finds the version of a compiler or an interpreter that a project asks for: this
// machine's if one fits, and otherwise conda-forge's. A project only ever chooses among versions that
// cordon has listed, so none of its text reaches a command, and no version that it chooses runs on the host.
package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/host/store"
)

// The sources of a toolchain.
const (
	ThisMachine = "this machine"
	CondaForge  = "conda-forge"
)

// Finder serves one check. It may be used by several goroutines.
type Finder struct {
	Store *store.Store
	// Prefix says where the guest will find a toolchain that is downloaded.
	Prefix func(name string) string
	// Downloading, if not nil, announces a download. It returns what to tell of the bytes that have come, and of the end.
	Downloading func(what string) (advance func(done, total int64), end func(error))
	// DryRun chooses the version, and downloads nothing.
	DryRun bool

	mu        sync.Mutex
	installed map[string][]ecosystem.Installation
	leases    []io.Closer
}

// Found is an installation, with how it was come by.
type Found struct {
	ecosystem.Installation
	Source, Shortfall string
}

// Find takes the first of a need's tests that any version passes. If none does, it takes this machine's default.
func (f *Finder) Find(ctx context.Context, need ecosystem.Need) (Found, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	tests := need.Fits
	if len(tests) == 0 {
		tests = []func(string) bool{anyVersion}
	}
	var unavailable error
	shortfall := func(found Found) Found {
		if need.From == "" {
			return found
		} // Only cordon would have liked another.
		found.Shortfall = fmt.Sprintf("%s asks for %s %.60s, and the check used %s, because %v", need.From, need.Name, need.Wanted, found.Version, unavailable)
		return found
	}
	for i, fits := range tests {
		found, err := f.find(ctx, need, fits)
		switch {
		case err == nil && i == 0:
			return found, nil
		case err == nil:
			return shortfall(found), nil
		}
		unavailable = cmp.Or(unavailable, err)
	}
	if installation, ok := f.onHost(need.Toolchain, anyVersion); ok && !need.Exact {
		return shortfall(Found{Installation: installation, Source: ThisMachine}), nil
	}
	return Found{}, fmt.Errorf("this machine has no %s, and %w", strings.TrimSpace(fmt.Sprintf("%s %.60s", need.Name, need.Wanted)), unavailable)
}

func anyVersion(string) bool { return true }

func (f *Finder) find(ctx context.Context, need ecosystem.Need, fits func(string) bool) (Found, error) {
	if installation, ok := f.onHost(need.Toolchain, fits); ok {
		return Found{Installation: installation, Source: ThisMachine}, nil
	}
	installation, err := f.fromConda(ctx, need.Toolchain, fits, need.Prefer)
	return Found{Installation: installation, Source: CondaForge}, err
}

// onHost looks no further than it must, since finding an installation can take a process.
func (f *Finder) onHost(t *ecosystem.Toolchain, fits func(string) bool) (ecosystem.Installation, bool) {
	for _, installations := range []iter.Seq[ecosystem.Installation]{slices.Values(f.installed[t.Name]), t.Installed} {
		for installation := range installations {
			if f.installed == nil {
				f.installed = map[string][]ecosystem.Installation{}
			}
			installation.Name = t.Name
			if !slices.ContainsFunc(f.installed[t.Name], func(known ecosystem.Installation) bool {
				return known.Prefix == installation.Prefix && known.Version == installation.Version
			}) {
				f.installed[t.Name] = append(f.installed[t.Name], installation)
			}
			if fits(installation.Version) {
				return installation, true
			}
		}
	}
	return ecosystem.Installation{}, false
}

// Close lets the cache give up the toolchains, after the last sandbox.
func (f *Finder) Close() {
	for _, lease := range f.leases {
		_ = lease.Close()
	} // Only a lock is let go.
}
