// Package ecosystem says what a check needs to know about a kind of project.
// Each kind is a folder beneath this one. They read committed files, which are
// hostile, and run none of them.
package ecosystem

import (
	"context"
	"iter"
	"path"
	"regexp"
	"strings"

	"cordon/internal/ecosystem/mirror"
)

// Ecosystem describes a language's projects, and the registry of their packages.
type Ecosystem struct {
	// Name is its word in reports, in deps.dev's API, and after the @ of its policy preset.
	Name string
	// Manifest is the file that marks a folder as a project, and Markers are others that may.
	Manifest string
	Markers  []string
	// InstallReads, if not nil, matches the paths of all the files that can bear on what an install with no lockfile downloads.
	InstallReads *regexp.Regexp
	// Claim ranks it against other ecosystems that could take the same folder.
	Claim func(ctx context.Context, project Project) (Claim, error)
	// Managers are tried in order.
	Managers []Planner
	// Amend, if not nil, completes the recipe of every project, whatever its ecosystem.
	Amend func(ctx context.Context, recipe *Recipe, project Project)

	// OSV is its name in OSV's records, and Versions is how their ranges are read.
	OSV      string
	Versions Versions
	// Normalize, if not nil, spells a name of OSV's as a Dependency has it.
	Normalize func(name string) string
	Tests     TestFiles
	// Triggers are the places from which its tools run code unasked.
	Triggers []Trigger
	// Popular holds the names of well-known packages, between white space. Others are compared with them.
	Popular string
	// Tools are the programs that its projects need, which `cordon doctor` tries.
	Tools []Tool
	// MissingTool, if not nil, matches how its build tools say that a program is not there. The groups hold the name.
	MissingTool *regexp.Regexp
	// GitVersion, if not nil, matches a manifest or a marker of a project whose version comes from its git tags.
	GitVersion *regexp.Regexp
	// CAVariable, if not empty, tells its programs of the certificates that the sandbox trusts.
	CAVariable string
	// FileVariables lists the other variables of the host's that it reads and that name a file.
	FileVariables []string

	// HostRegistry returns the registry that this machine is set to, and then any other address from which
	// that sends files. Outside a check the preset leads there, and RegistryEnv points a sandbox's programs at the first.
	HostRegistry func(ctx context.Context, m *mirror.Mirror) (addresses []string, err error)
	RegistryEnv  func(address string) map[string]string
	// RegistryFiles, if not nil, gives the files that do so for programs which read no variable, by their paths from a home.
	RegistryFiles func(address string) map[string]string
}

// Tool is a program to try in a sandbox, which may not see the one on the host's PATH.
type Tool struct {
	// Line is a shell line. It finds the prefix of a toolchain such as go in $GO_PREFIX.
	Name, Line string
	// Users says who needs it.
	Users string
	// These name its package.
	Apt, Dnf, Pacman string
}

// Marker returns the file that makes a folder of a tree one of its projects, or nothing.
func (e *Ecosystem) Marker(tree Tree, dir string) string {
	for _, name := range append([]string{e.Manifest}, e.Markers...) {
		if tree.Has(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Preset is the policy entry that allows the registry.
func (e *Ecosystem) Preset() string { return "@" + e.Name }

// Planner plans the projects of one package manager. It returns nil, and no error, for any other.
type Planner func(ctx context.Context, project Project) (*Recipe, error)

// Plan returns nil, and no error, if the project is not of this ecosystem.
func (e *Ecosystem) Plan(ctx context.Context, project Project) (*Recipe, error) {
	for _, plan := range e.Managers {
		recipe, err := plan(ctx, project)
		if err != nil {
			return nil, err
		} else if recipe != nil {
			recipe.Ecosystem = e
			return recipe, nil
		}
	}
	return nil, nil
}

// Claim is how strongly a folder's files point to an ecosystem.
type Claim int

// The claims, from the weakest up.
const (
	NoClaim Claim = iota
	// Beneath is for a folder that may lie within a project further up.
	Beneath
	// Untested is for a manifest that could name a test command, and does not.
	Untested
	// Conventional is for a manifest whose test command goes without saying.
	Conventional
	// Declared is for a manifest that names a test command.
	Declared
)

// Tree is a commit's files.
type Tree interface {
	Has(path string) bool
	ReadFile(ctx context.Context, path string, limit int64) ([]byte, error)
}

// Project is a folder of the commits being checked.
type Project struct {
	Head Tree
	// Base is nil when there is none.
	Base Tree
	// BaseChoosesRegistry lets the base's files say where packages come from.
	BaseChoosesRegistry bool
	Dir                 string
	// Paths lists the head's files, sorted, and BasePaths those of the base or, with none, the same.
	Paths, BasePaths []string
	// Prefixes maps the programs of toolchains to where the guest finds them, if it does.
	Prefixes map[string]string
	// Versions maps the same names to versions such as "20.11.1", where known.
	Versions map[string]string
	// Provide adds a toolchain to them. It is nil if the image has its own, or if the plan will not be run.
	Provide func(ctx context.Context, need Need) (Provided, error)
	// These say that the settings have such a command, or name an image.
	OwnInstall, OwnBuild, OwnImage bool
}

// Files lists those in the project's folder and beneath it, by their paths from there.
func (p Project) Files() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, file := range p.Paths {
			if name, within := strings.CutPrefix(file, p.Dir+"/"); (within || p.Dir == ".") && !yield(name) {
				return
			}
		}
	}
}

// Has reports whether the head has a file in the project's folder.
func (p Project) Has(name string) bool { return p.Head.Has(path.Join(p.Dir, name)) }
