package ecosystem

import (
	"context"
	"time"

	"cordon/internal/ecosystem/mirror"
)

// Inventory is how to list a project's dependencies, for the audit.
type Inventory struct {
	// File is the lockfile, or empty if there is none.
	File string
	// Format tells apart the lockfiles that write other addresses and digests for the same package.
	Format string
	// Scripted says that a program chooses the packages, so that any file may bear on them.
	Scripted bool
	// List may name a version many times. served is what the mirror gave the
	// install, and counts only if there is no File.
	List func(ctx context.Context, served []mirror.Download) ([]Dependency, error)
	// Registry asks through m, which must have no Trust.
	Registry func(ctx context.Context, m *mirror.Mirror) Registry
}

// Registry is where a project's packages come from, as the host and the base say. It must be comparable.
type Registry interface {
	// Private says why a package's name is not for public services, or is empty.
	// It asks only where the package would be downloaded from.
	Private(ctx context.Context, pkg mirror.Download) (why string, err error)
}

// ReleaseRegistry is a Registry that tells of each version of a package.
type ReleaseRegistry interface {
	// Releases goes by version. Unless detailed, it may leave out all but Script and Provenance, to be quick.
	Releases(ctx context.Context, name string, detailed bool) map[string]Release
}

// Release is what a registry says of a version. What it does not say is zero.
type Release struct {
	Script Script
	// Command is the text of its install scripts.
	Command   string
	Published time.Time
	// Publisher is an account's name.
	Publisher  string
	Provenance bool
}

// Dependency is one entry of a lockfile, with any alias resolved.
type Dependency struct {
	Name, Version string
	Direct        bool
	// Source is its address without a credential, or empty for the configured registry.
	Source string
	// Foreign, if not empty, says why what is known of the registry's package of
	// this name and version does not hold for it.
	Foreign string
	// Digest holds words of the form "algorithm-value".
	Digest string
	// Bundled says that it arrives inside another package, whose digest covers it.
	Bundled bool
	// Standard says that it is the language's standard library.
	Standard bool
	Script   Script
}

// FromFolder is Dependency.Foreign for files of the repository or the disk.
const FromFolder = "it comes from a local file or folder"

// Script says whether a package runs code when it is installed.
type Script int

// Not every lockfile records it.
const (
	ScriptUnknown Script = iota
	NoScript
	HasScript
)

// ScriptIf is for a source that does record it.
func ScriptIf(has bool) Script {
	if has {
		return HasScript
	}
	return NoScript
}
