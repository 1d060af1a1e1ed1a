package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/report"
)

// Recipe is how to check a project. Commands run in the project's folder. Only
// Manager and Test.Command are needed; the rest is for what a project has.
type Recipe struct {
	// Ecosystem is nil for a project of no known kind. Ecosystem.Plan sets it.
	Ecosystem *Ecosystem
	Manager   string

	Guest   Guest
	Install Install
	Build   Build
	Test    Test

	// Reuse is nil if the install cannot be kept.
	Reuse *Reuse
	// Mirror is nil if the project needs none.
	Mirror *Mirror
	// Inventory is nil if the project's dependencies cannot be listed.
	Inventory *Inventory

	// Explain, if not nil, is asked about a stage that failed, with the end of its
	// output. It returns why that was no fault of the pull request, or "".
	Explain func(stage, output string) string
	// Choices say where the versions and the commands came from.
	Choices  []report.Choice
	Warnings []string
	// Withheld names each registry that the base's files choose and that is not used,
	// in words such as "the registry registry.example.com for @acme".
	Withheld []string
}

// Warn adds a sentence to the warnings.
func (r *Recipe) Warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Choose notes a choice, and what it came from.
func (r *Recipe) Choose(what, value, from string) {
	r.Choices = append(r.Choices, report.Choice{What: what, Value: value, From: from})
}

// Tolerate turns a FileError into a warning that starts with consequence. It returns any other error.
func (r *Recipe) Tolerate(err error, consequence string) error {
	if unreadable, ok := errors.AsType[*FileError](err); ok {
		r.Warn("%s: %v.", consequence, unreadable)
		return nil
	}
	return err
}

// Guest is what every stage finds in the sandbox.
type Guest struct {
	Env map[string]string
	// Path lists folders to put first on PATH.
	Path []string
	// Files are put in ToolDir, by their relative paths. One that starts with "#!" is executable.
	Files map[string][]byte
}

// Install downloads the dependencies, and runs none of their code.
type Install struct {
	Command string
	// Setup and Cleanup run before and after the command, a custom one too. Each has a shell of its own.
	Setup, Cleanup string
	// Env adds to the Guest's. So does Defaults, but the settings' variables win over those.
	Env, Defaults map[string]string
	Packages      int
	// Git lists the dependencies that the host fetches, if the settings allow
	// their hosts. Each is then a work tree, with its .git, in its Dir.
	Git []GitSource
	// Obstacles say why the command cannot work in a sandbox.
	Obstacles []string
	// Remedies say what the user can do about the obstacles, each thing once.
	Remedies []Remedy
}

// Remedy is the next step for a user who meets an obstacle.
type Remedy string

// The remedies that several ecosystems share.
const (
	AllowItsHost     Remedy = "to fetch it all the same, give an `install` command of your own, and list its host under `allow`"
	InstallToolchain Remedy = "put the toolchain on this machine's PATH, or name an `image` that has it"
	OwnInstall       Remedy = "name a command with --install"
)

// Obstruct adds to the obstacles.
func (i *Install) Obstruct(remedy Remedy, format string, args ...any) {
	i.Obstacles = append(i.Obstacles, fmt.Sprintf(format, args...))
	if !slices.Contains(i.Remedies, remedy) {
		i.Remedies = append(i.Remedies, remedy)
	}
}

// Build runs what the install put off, with no network.
type Build struct {
	Command string
	// Scripted names the packages whose code it runs.
	Scripted []string
}

// ToolDir is a folder of the guest, outside the project, that commands can write to.
const ToolDir = "/opt/cordon"

// GitSource is a dependency that a lockfile pins to a commit.
type GitSource struct {
	// URL is one that git takes, and Commit is a full hexadecimal ID.
	Name, URL, Commit string
	// InBase says that the base has a dependency at the same URL.
	InBase bool
}

// Dir is where the guest finds the commit.
func (s GitSource) Dir() string { return ToolDir + "/git/" + s.Commit }

// Mirror is an ecosystem's registry as the guest sees it.
type Mirror struct {
	// Host is its name in the guest, which the ecosystem's preset allows.
	Host string
	// BaseUses holds the names of the base's packages.
	BaseUses map[string]bool
	// BaseLocks holds the versions that its lockfile names.
	BaseLocks map[mirror.Download]bool
	// Provided lists the packages of the manager that cordon fetches. A version may be only a major.
	Provided []mirror.Download
	// Origin stands for the registries behind it. It is only compared, and may be nil if there is no Reuse.
	Origin func() (string, error)
	// Digests holds the lockfile's digest of each package that this platform downloads. It may be nil.
	Digests map[mirror.Download]string
	// Lists, if not nil, matches the paths that give a package's versions. An install with no lockfile is kept until one of those changes.
	Lists *regexp.Regexp
	// Handler serves the guest from m until ctx ends. It does nothing until it is
	// asked, and may be a Prefetcher.
	Handler func(ctx context.Context, m *mirror.Mirror) http.Handler
}

// Prefetcher is a mirror's handler that can tell what the install will ask for.
type Prefetcher interface {
	// Prefetch fetches that, less the packages of an install that is being updated, which may be nil.
	Prefetch(ctx context.Context, installed *Mirror)
}

// Reuse says that what an install leaves behind is determined by a few files, and
// can be kept for later checks. The install is then given those files alone, so
// leaving one out can make it go wrong, but can never let one check affect another.
type Reuse struct {
	// Inputs lists the committed files that the install reads. One that is not
	// there still has its folder made, and is removed before an Update.
	Inputs func(ctx context.Context) ([]string, error)
	// Update, if not empty, takes the place of Install over the base's kept install.
	// It must leave what Install would.
	Update string
	// Basis is what Update cannot change. The base's must be the same as the head's.
	Basis string
	// Instead gives other content for some inputs, by which the install does less
	// work for the same result. It depends on the inputs alone, and is not kept.
	Instead map[string]func(ctx context.Context) ([]byte, error)
	// Prepare, if not empty, runs after either with no network. It fills caches for
	// the later stages, runs no code of any package, and may fail.
	Prepare string
	// Shortcuts maps commands to others that do the same in less time, in a sandbox where Prepare has run.
	// One applies to a stage whose command is that one, or starts with it and goes on with &&.
	Shortcuts map[string]string
	// Discard lists folders not worth keeping, within the user's home.
	Discard []string
	// Caches is nil if the tests leave nothing that is safe to keep.
	Caches *Caches
}

// Caches are a compiler's, which the run of a base fills for the heads that start from it.
type Caches struct {
	// Folders are absolute, or start with ~/.
	Folders []string
	// Seal runs after the tests. It must leave nothing there that could stand in for a changed
	// source file or for the running of a test. If it fails, nothing is kept.
	Seal string
	// HoldsBuilds says that they spare a later run the build scripts of its dependencies.
	HoldsBuilds bool
}
