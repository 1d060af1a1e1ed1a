// Package settings reads what a maintainer may choose about a check, from
// cordon.yaml and from flags alike. Whose file may be obeyed is its caller's concern.
package settings

import (
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/report"
)

// FileName is the settings file at the root of a repository.
const FileName = "cordon.yaml"

// Settings holds the choices made. A zero field is one that was not made. By its tags, which
// Option describes, each is a key of the file, a flag, a variable and a field of a request.
type Settings struct {
	// An empty command, unlike a nil one, switches its stage off.
	Install *string `json:"install,omitempty" arg:"CMD" parse:"command" doc:"The install command, in place of the detected one. Empty skips the stage."`
	Build   *string `json:"build,omitempty" arg:"CMD" parse:"command" doc:"A command to run, offline, after the install scripts."`
	Test    *string `json:"test,omitempty" arg:"CMD" parse:"command" doc:"The test command, in place of the detected one."`

	Ecosystem string            `json:"ecosystem,omitempty" arg:"NAME" parse:"ecosystem" maxLength:"64" doc:"The kind of project, in place of the detected one: npm, go, pypi, cargo, maven or none."`
	Results   []string          `json:"results,omitempty" arg:"PATTERN" parse:"pattern" maxItems:"64" doc:"The JUnit XML files that the test command writes. They give the counts and the names."`
	Workdir   string            `json:"workdir,omitempty" arg:"FOLDER" parse:"folder" preset:"." maxLength:"4096" doc:"The project's folder within the repository."`
	Env       map[string]string `json:"env,omitempty" arg:"NAME=VALUE" maxProperties:"1024" doc:"Variables for every command, which the pull request's code can read. A service never stores their values."`
	Image     string            `json:"image,omitempty" trust:"needed" arg:"REF" parse:"word" preset:"base" minLength:"1" maxLength:"1024" doc:"The OCI image to run on; base has this machine's toolchains."`
	Artifacts []string          `json:"artifacts,omitempty" arg:"PATTERN" parse:"pattern" maxItems:"1024" doc:"Files to copy to the output folder."`

	Allow         []string `json:"allow,omitempty" trust:"needed" arg:"DESTINATION" parse:"destination" maxItems:"1024" doc:"More destinations for the install stage."`
	AllowBuild    []string `json:"allow_build,omitempty" trust:"needed" arg:"DESTINATION" parse:"destination" maxItems:"1024" doc:"Destinations for the build stage, where the pull request's code runs."`
	TrustPackages []string `json:"trust_packages,omitempty" trust:"needed" arg:"PACKAGE" parse:"entry" maxItems:"1024" doc:"Packages (or @scope/*) that get the registry's credential, though the base does not use them."`

	CPUs      int      `json:"cpus,omitempty" arg:"N" preset:"4" minimum:"1" maximum:"1024" doc:"The most cores to use."`
	MemoryMiB MiB      `json:"memory,omitempty" arg:"SIZE" preset:"4G" least:"64M" doc:"The limit on memory."`
	DiskMiB   MiB      `json:"disk,omitempty" arg:"SIZE" preset:"10G" least:"8M" doc:"The limit on disk."`
	Processes int      `json:"processes,omitempty" arg:"N" preset:"2048" minimum:"16" maximum:"65536" doc:"The limit on processes and threads."`
	OutputMiB MiB      `json:"output,omitempty" arg:"SIZE" preset:"256M" least:"1M" doc:"How much each stage may print."`
	Timeout   Duration `json:"timeout,omitempty" arg:"TIME" preset:"15m" doc:"How long each stage may take."`

	Omit            []string `json:"omit,omitempty" scope:"check" arg:"PATTERN" parse:"pattern" maxItems:"1024" doc:"Submodules and LFS files to check without."`
	History         *bool    `json:"history,omitempty" scope:"check" doc:"Give the sandbox the commits and tags that git describe needs."`
	Compare         *bool    `json:"compare,omitempty" scope:"check" doc:"Also run each commit's code with the other's tests. With false, the base is not run at all."`
	FailOn          []string `json:"fail_on,omitempty" scope:"check" arg:"KIND" parse:"finding" split:"," maxItems:"64" doc:"The kinds of finding that fail the check, such as advisory, new-network or removed-tests."`
	Accept          []string `json:"accept,omitempty" trust:"needed" scope:"check" arg:"KIND[:WHAT]" parse:"acceptance" maxItems:"1024" doc:"A kind of finding to lower to info, or only those about one package, path or host."`
	PrivatePackages []string `json:"private_packages,omitempty" scope:"check" arg:"PACKAGE" parse:"entry" maxItems:"1024" doc:"Packages (or @scope/*) never to name to deps.dev or OSV."`
	PublicPackages  []string `json:"public_packages,omitempty" trust:"needed" scope:"check" arg:"PACKAGE" parse:"entry" maxItems:"1024" doc:"Packages (or @scope/*, or *) to look up, though their registry makes them seem private."`

	// Only the file has these. A digest of the settings' JSON does not cover them.
	Services []Service `json:"-"`
	Jobs     []Job     `json:"-"`
}

// Service is a program that runs beside the tests.
type Service struct {
	Name, Command string
	// Ready is a command that succeeds once the service answers. It may take Timeout to.
	Ready   string
	Timeout time.Duration
}

// Job is a named set of settings, which override the file's others.
type Job struct {
	Name     string
	Settings Settings
}

// BaseImage is the image that shows the host's toolchains.
const BaseImage = "base"

// Override returns s with the choices of top in place of its own. Lists and
// variables add up, and a service replaces one of the same name.
func (s Settings) Override(top Settings) Settings {
	s.Services = slices.DeleteFunc(slices.Clone(s.Services), func(old Service) bool {
		return slices.ContainsFunc(top.Services, func(service Service) bool { return service.Name == old.Name })
	})
	env := map[string]string{}
	maps.Copy(env, s.Env)
	maps.Copy(env, top.Env)
	top.Env = env
	for declared, field := range reflect.ValueOf(&s).Elem().Fields() {
		switch chosen := reflect.ValueOf(top).FieldByIndex(declared.Index); {
		case chosen.IsZero():
		case field.Kind() == reflect.Slice:
			// With no spare capacity, the append copies.
			field.Set(reflect.AppendSlice(field.Slice3(0, field.Len(), field.Len()), chosen))
		default:
			field.Set(chosen)
		}
	}
	return s
}

// Defaults returns the settings that hold when nobody chooses.
func Defaults() (s Settings) {
	for _, key := range Keys {
		if key.Preset != "" {
			_ = key.Set(&s, key.Preset) // A test holds each to its value.
		}
	}
	return s
}

// Limits returns the limits to ask of a sandbox.
func (s Settings) Limits() report.Limits {
	return report.Limits{
		CPUs: min(s.CPUs, runtime.NumCPU()), MemoryMiB: int64(s.MemoryMiB), DiskMiB: int64(s.DiskMiB), Processes: s.Processes,
		TimeoutS: s.StageTime().Seconds(), OutputMiB: int64(s.OutputMiB),
	}
}

// Describe names a limit, its value and its flag.
func (s Settings) Describe(limit report.Limit) string {
	return map[report.Limit]string{
		report.LimitTime:      fmt.Sprintf("the time limit of %v (--timeout)", s.StageTime()),
		report.LimitMemory:    fmt.Sprintf("the memory limit of %d MiB (--memory)", s.MemoryMiB),
		report.LimitDisk:      fmt.Sprintf("the disk limit of %d MiB (--disk)", s.DiskMiB),
		report.LimitProcesses: fmt.Sprintf("the limit of %d processes and threads (--processes)", s.Processes),
		report.LimitOutput:    fmt.Sprintf("the output limit of %d MiB (--output)", s.OutputMiB),
	}[limit]
}

// StageTime is how long each stage may take.
func (s Settings) StageTime() time.Duration { return time.Duration(s.Timeout) }

// Trusts reports whether trust_packages covers a package.
func (s Settings) Trusts(name string) bool { return Covers(s.TrustPackages, name) }

// Covers reports whether a list of packages has a name. An entry that ends in "*"
// covers every name that starts with the rest.
func Covers(list []string, name string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		prefix, wildcard := strings.CutSuffix(entry, "*")
		return name == entry || (wildcard && strings.HasPrefix(name, prefix))
	})
}

// Omits reports whether omit covers a path, or a folder above it.
func (s Settings) Omits(name string) bool {
	return slices.ContainsFunc(s.Omit, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}

// WantsHistory reports whether the sandbox's repository is to have commits and tags.
func (s Settings) WantsHistory() bool { return s.History != nil && *s.History }

// SkipsBase reports whether the base is not to be run.
func (s Settings) SkipsBase() bool { return s.Compare != nil && !*s.Compare }

// WantsMixtures reports whether each commit's code is also to be run with the other's tests.
func (s Settings) WantsMixtures() bool { return s.Compare != nil && *s.Compare }
