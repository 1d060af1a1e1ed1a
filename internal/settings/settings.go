// Package settings reads what a maintainer may choose about a check, from
// cordon.yaml and from flags alike. Whose file may be obeyed is its caller's concern.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"cordon/internal/report"
)

// FileName is the settings file at the root of a repository.
const FileName = "cordon.yaml"

// Settings holds the choices made. A zero field is one that was not made.
type Settings struct {
	// An empty command, unlike a nil one, switches its stage off.
	Install, Build, Test *string
	Workdir              string
	Allow, AllowBuild    []string
	TrustPackages        []string
	Env                  map[string]string
	CPUs, Processes      int
	MemoryMiB, DiskMiB   int64
	OutputMiB            int64
	Timeout              time.Duration
}

// Override returns s with the choices of top in place of its own. Lists and
// variables add up.
func (s Settings) Override(top Settings) Settings {
	env := map[string]string{}
	maps.Copy(env, s.Env)
	maps.Copy(env, top.Env)
	return Settings{
		Install:       cmp.Or(top.Install, s.Install),
		Build:         cmp.Or(top.Build, s.Build),
		Test:          cmp.Or(top.Test, s.Test),
		Workdir:       cmp.Or(top.Workdir, s.Workdir),
		Allow:         slices.Concat(s.Allow, top.Allow),
		AllowBuild:    slices.Concat(s.AllowBuild, top.AllowBuild),
		TrustPackages: slices.Concat(s.TrustPackages, top.TrustPackages),
		Env:           env,
		CPUs:          cmp.Or(top.CPUs, s.CPUs),
		Processes:     cmp.Or(top.Processes, s.Processes),
		MemoryMiB:     cmp.Or(top.MemoryMiB, s.MemoryMiB),
		DiskMiB:       cmp.Or(top.DiskMiB, s.DiskMiB),
		OutputMiB:     cmp.Or(top.OutputMiB, s.OutputMiB),
		Timeout:       cmp.Or(top.Timeout, s.Timeout),
	}
}

// Defaults returns the settings that hold when nobody chooses.
func Defaults() Settings {
	return Settings{
		Workdir: ".", CPUs: 4, Processes: 2048,
		MemoryMiB: 4 << 10, DiskMiB: 10 << 10, OutputMiB: 256, Timeout: 15 * time.Minute,
	}
}

// Limits returns the limits to ask of a sandbox.
func (s Settings) Limits() report.Limits {
	return report.Limits{
		CPUs: min(s.CPUs, runtime.NumCPU()), MemoryMiB: s.MemoryMiB, DiskMiB: s.DiskMiB, Processes: s.Processes,
		TimeoutS: s.Timeout.Seconds(), OutputMiB: s.OutputMiB,
	}
}

// Trusts reports whether trust_packages covers a package. An entry that ends in
// "*" covers every name that starts with the rest.
func (s Settings) Trusts(name string) bool {
	return slices.ContainsFunc(s.TrustPackages, func(entry string) bool {
		prefix, wildcard := strings.CutSuffix(entry, "*")
		return name == entry || (wildcard && strings.HasPrefix(name, prefix))
	})
}

// Key is one setting, by its name in the file.
type Key struct {
	Name string
	// Usage describes it for a flag's help. A word in backquotes names the value.
	Usage string
	// Many says that each value adds to the others.
	Many bool
	// Set parses a value into s.
	Set func(s *Settings, value string) error
}

// Keys lists every setting.
var Keys = []Key{
	{"install", "run `CMD` in place of the detected install command", false, func(s *Settings, v string) error { return command(&s.Install, v) }},
	{"build", "run `CMD`, offline, after the install scripts", false, func(s *Settings, v string) error { return command(&s.Build, v) }},
	{"test", "run `CMD` in place of the detected test command", false, func(s *Settings, v string) error { return command(&s.Test, v) }},
	{"workdir", "the project's `FOLDER` within the repository", false, setWorkdir},
	{"env", "set `NAME=VALUE` for every command; the pull request's code can read it", true, setEnv},
	{"allow", "one more `DESTINATION` for the install stage", true, func(s *Settings, v string) error { return appendDestination(&s.Allow, v) }},
	{"allow_build", "a `DESTINATION` for the build stage, where the pull request's code runs", true, func(s *Settings, v string) error { return appendDestination(&s.AllowBuild, v) }},
	{"trust_packages", "lend the registry's credential for `PACKAGE` (or @scope/*), though the base does not use it", true, func(s *Settings, v string) error { return appendEntry(&s.TrustPackages, v) }},
	{"cpus", "use at most `N` cores (default: up to 4)", false, func(s *Settings, v string) error { return count(&s.CPUs, v, 1, 1024) }},
	{"memory", "memory `SIZE` (default 4G)", false, func(s *Settings, v string) error { return size(&s.MemoryMiB, v, 64) }},
	{"disk", "disk `SIZE` (default 10G)", false, func(s *Settings, v string) error { return size(&s.DiskMiB, v, 8) }},
	{"processes", "at most `N` processes and threads (default 2048)", false, func(s *Settings, v string) error { return count(&s.Processes, v, 16, 65536) }},
	{"output", "each stage may print `SIZE` (default 256M)", false, func(s *Settings, v string) error { return size(&s.OutputMiB, v, 1) }},
	{"timeout", "each stage may take `TIME` (default 15m)", false, func(s *Settings, v string) error { return duration(&s.Timeout, v) }},
}

func setWorkdir(s *Settings, value string) error {
	s.Workdir = path.Clean(strings.ReplaceAll(strings.TrimSpace(value), `\`, "/"))
	if !fs.ValidPath(s.Workdir) {
		return fmt.Errorf("%q is not a folder within the repository, such as packages/api", value)
	}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func setEnv(s *Settings, pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || !variableName.MatchString(name) || strings.Contains(value, "\x00") {
		return errors.New("write NAME=VALUE, with a name of letters, digits and underscores")
	}
	if s.Env == nil {
		s.Env = map[string]string{}
	}
	s.Env[name] = value
	return nil
}
