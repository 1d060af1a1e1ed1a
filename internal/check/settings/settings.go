// Package settings reads what a maintainer may choose about a check, from
// cordon.yaml and from flags alike. Whose file may be obeyed is its caller's concern.
package settings

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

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
	Image                string
	Artifacts            []string
	Services             []Service
	// These concern the fetch, which all jobs share.
	Omit    []string
	History *bool
	Jobs    []Job
	// These concern the audit, which all jobs share too.
	FailOn, PrivatePackages, PublicPackages []string
	// Compare holds for every job.
	Compare *bool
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
	env := map[string]string{}
	maps.Copy(env, s.Env)
	maps.Copy(env, top.Env)
	services := slices.DeleteFunc(slices.Clone(s.Services), func(old Service) bool {
		return slices.ContainsFunc(top.Services, func(service Service) bool { return service.Name == old.Name })
	})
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
		Image:         cmp.Or(top.Image, s.Image),
		Artifacts:     slices.Concat(s.Artifacts, top.Artifacts),
		Services:      slices.Concat(services, top.Services),
		Omit:          slices.Concat(s.Omit, top.Omit),
		History:       cmp.Or(top.History, s.History),
		Jobs:          slices.Concat(s.Jobs, top.Jobs),

		FailOn:          slices.Concat(s.FailOn, top.FailOn),
		PrivatePackages: slices.Concat(s.PrivatePackages, top.PrivatePackages),
		PublicPackages:  slices.Concat(s.PublicPackages, top.PublicPackages),
		Compare:         cmp.Or(top.Compare, s.Compare),
	}
}

// Defaults returns the settings that hold when nobody chooses.
func Defaults() Settings {
	return Settings{
		Workdir: ".", Image: BaseImage, CPUs: 4, Processes: 2048,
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

// WantsComparison reports whether the base is to be run too.
func (s Settings) WantsComparison() bool { return s.Compare != nil && *s.Compare }
