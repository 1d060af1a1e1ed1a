package ecosystem

import (
	"context"
	"fmt"
	"iter"
)

// Toolchain is a program of which a machine may have several versions.
type Toolchain struct {
	// Name is its key in a Project's Prefixes and Versions.
	Name string
	// Conda is its package on conda-forge.
	Conda string
	// Alone says that the package is of use without those that it depends on.
	Alone bool
	// Installed lists this machine's, the default first. It may stop when yield does.
	Installed iter.Seq[Installation]
}

// Installation is a toolchain on the host. Its fields are as in image.Tool.
type Installation struct {
	Name, Version, Prefix  string
	Parts, Hidden, Objects []string
	Links                  map[string]string
}

// Need is what a project asks of a toolchain.
type Need struct {
	*Toolchain
	// Fits has a test of the versions that are asked for, and then of any that will do. With none, every version does.
	Fits []func(version string) bool
	// Prefer, if not nil, picks those of them that are best to download. Otherwise the newest is.
	Prefer func(version string) bool
	// Exact says that a version that passes none of the tests is of no use.
	Exact bool
	// Wanted is the version as it is written, and From is the file that has it. Both may be empty.
	Wanted, From string
}

// Provided is a toolchain that a job has.
type Provided struct {
	// Prefix is in the guest, and HostPrefix on the host.
	Prefix, HostPrefix, Version string
	// Source is "this machine" or "conda-forge".
	Source string
	// Shortfall says why it is not the version that was asked for, or is empty.
	Shortfall string
}

// Use gives the recipe's sandbox a toolchain, and notes it in the project's Prefixes and Versions.
// It does nothing for an image that has its own.
func (p Project) Use(ctx context.Context, recipe *Recipe, need Need) (Provided, error) {
	if p.Provide == nil {
		return Provided{Prefix: p.Prefixes[need.Name], Version: p.Versions[need.Name]}, nil
	}
	got, err := p.Provide(ctx, need)
	if err != nil {
		return got, err
	}
	from := got.Source
	if need.From != "" {
		from += fmt.Sprintf(", as %s asks for %.60s", need.From, need.Wanted)
	}
	recipe.Choose(need.Name, got.Version, from)
	if got.Shortfall != "" {
		recipe.Warn("%s.", got.Shortfall)
	}
	return got, nil
}

// Require is Use for a toolchain without which nothing can be installed.
func (p Project) Require(ctx context.Context, recipe *Recipe, need Need) Provided {
	got, err := p.Use(ctx, recipe, need)
	if err != nil {
		recipe.Install.Obstruct(InstallToolchain, "%v", err)
	}
	return got
}
