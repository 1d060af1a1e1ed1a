package ecosystem

import (
	"context"
	"net/http"

	"cordon/internal/ecosystem/mirror"
)

// Recipe is how to check a project. Commands run in the project's folder.
type Recipe struct {
	// Ecosystem is nil for a project of no known kind. Ecosystem.Plan sets it.
	Ecosystem *Ecosystem
	Manager   string
	// Install downloads dependencies and runs none of their code, Scripts then runs
	// what Install put off, and Test runs the tests. Any may be empty.
	Install, Scripts, Test string
	// Setup and Cleanup run before and after the install command, a custom one
	// too, in the install stage. Each has a shell of its own.
	Setup, Cleanup string
	// Files are put in ToolDir, by their relative paths, before any stage. One
	// that starts with "#!" is executable.
	Files map[string][]byte
	// Path lists folders to put first on every stage's PATH.
	Path []string
	// Git lists the dependencies that the host fetches, if the settings allow
	// their hosts. Each is then a work tree, with its .git, in its Dir.
	Git []GitSource
	// Explain, if not nil, is asked about a stage that failed, with the end of its
	// output. It returns why that was no fault of the pull request, or "".
	Explain func(stage, output string) string
	// Env is for every stage, and InstallEnv is for the install stage besides.
	Env, InstallEnv map[string]string

	Packages int
	// Scripted names the packages whose code Scripts runs.
	Scripted []string
	// Obstacles say why Install cannot work in a sandbox.
	Obstacles []string
	Warnings  []string
	// Withheld names each registry that the base's files choose and that is not used,
	// in words such as "the registry npm.example.com for @acme".
	Withheld []string

	// Reuse is nil if the install cannot be kept.
	Reuse *Reuse
	// Mirror is nil if the project needs none.
	Mirror *Mirror
	// Inventory is nil if the project is of no known kind.
	Inventory *Inventory
	// TestChanged reports whether what the test command means differs between
	// the head and an earlier tree, or might if that is nil.
	TestChanged func(ctx context.Context, before Tree, command string) (bool, error)
	// Expand returns a command together with the project's script that it may run.
	Expand func(ctx context.Context, command string) (string, error)
	// Displaced, if not nil, returns an error if Test runs in place of tests of
	// another kind that the base has.
	Displaced func(ctx context.Context) error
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
	// Preset is the policy entry, such as "@npm", that allows Host.
	Preset, Host string
	// BaseUses holds the names of the base's packages.
	BaseUses map[string]bool
	// Provided lists the packages of the manager that cordon fetches. A version may be only a major.
	Provided []mirror.Download
	// Origin stands for the registries behind it. It is only compared, and may be nil if there is no Reuse.
	Origin func() (string, error)
	// Digests holds the lockfile's digest of each package that this platform downloads. It may be nil.
	Digests map[mirror.Download]string
	// Handler serves the guest from m until ctx ends. It does nothing until it is
	// asked, and may be a Prefetcher.
	Handler func(ctx context.Context, m *mirror.Mirror) http.Handler
}

// Prefetcher is a mirror's handler that can tell what the install will ask for.
type Prefetcher interface {
	// Prefetch fetches that, less the packages of an install that is being updated, which may be nil.
	Prefetch(ctx context.Context, installed *Mirror)
}
