package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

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

// Keys lists every setting that is a flag too, which services and jobs are not.
var Keys = []Key{
	{"install", "run `CMD` in place of the detected install command", false, func(s *Settings, v string) error { return command(&s.Install, v) }},
	{"build", "run `CMD`, offline, after the install scripts", false, func(s *Settings, v string) error { return command(&s.Build, v) }},
	{"test", "run `CMD` in place of the detected test command", false, func(s *Settings, v string) error { return command(&s.Test, v) }},
	{"workdir", "the project's `FOLDER` within the repository", false, setWorkdir},
	{"env", "set `NAME=VALUE` for every command; the pull request's code can read it", true, setEnv},
	{"allow", "one more `DESTINATION` for the install stage", true, func(s *Settings, v string) error { return appendDestination(&s.Allow, v) }},
	{"allow_build", "a `DESTINATION` for the build stage, where the pull request's code runs", true, func(s *Settings, v string) error { return appendDestination(&s.AllowBuild, v) }},
	{"trust_packages", "lend the registry's credential for `PACKAGE` (or @scope/*), though the base does not use it", true, func(s *Settings, v string) error { return appendEntry(&s.TrustPackages, v) }},
	{"private_packages", "never name `PACKAGE` (or @scope/*) to deps.dev or OSV", true, func(s *Settings, v string) error { return appendEntry(&s.PrivatePackages, v) }},
	{"public_packages", "look `PACKAGE` (or @scope/*, or *) up, though its registry makes it seem private", true, func(s *Settings, v string) error { return appendEntry(&s.PublicPackages, v) }},
	{"image", "run on the OCI image `REF` (default base: this machine's toolchains)", false, func(s *Settings, v string) error { return word(&s.Image, v) }},
	{"artifacts", "copy the files that match `PATTERN` to the output folder", true, func(s *Settings, v string) error { return appendPattern(&s.Artifacts, v) }},
	{"omit", "check without the submodules and LFS files that match `PATTERN`", true, func(s *Settings, v string) error { return appendPattern(&s.Omit, v) }},
	{"history", "give the sandbox the commits and tags that git describe needs", false, func(s *Settings, v string) error { return boolean(&s.History, v) }},
	{"compare", "run the base too, and report what the pull request changes", false, func(s *Settings, v string) error { return boolean(&s.Compare, v) }},
	{"cpus", "use at most `N` cores (default: up to 4)", false, func(s *Settings, v string) error { return count(&s.CPUs, v, 1, 1024) }},
	{"memory", "memory `SIZE` (default 4G)", false, func(s *Settings, v string) error { return size(&s.MemoryMiB, v, 64) }},
	{"disk", "disk `SIZE` (default 10G)", false, func(s *Settings, v string) error { return size(&s.DiskMiB, v, 8) }},
	{"processes", "at most `N` processes and threads (default 2048)", false, func(s *Settings, v string) error { return count(&s.Processes, v, 16, 65536) }},
	{"output", "each stage may print `SIZE` (default 256M)", false, func(s *Settings, v string) error { return size(&s.OutputMiB, v, 1) }},
	{"timeout", "each stage may take `TIME` (default 15m)", false, func(s *Settings, v string) error { return duration(&s.Timeout, v) }},
}

// failOn is a key of the file. Its flag is an option of the check.
var failOn = Key{Name: "fail_on", Many: true, Set: func(s *Settings, v string) error {
	s.FailOn = append(s.FailOn, v)
	return CheckFailOn(v)
}}

// The kinds of finding that can fail a check.
const (
	FailOnAdvisory     = "advisory"
	FailOnDecoy        = "decoy"
	FailOnNewNetwork   = "new-network"
	FailOnRemovedTests = "removed-tests"
)

// KindOfFinding returns a kind's normal spelling.
func KindOfFinding(written string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(written)), "_", "-")
}

// CheckFailOn refuses a kind of finding that cordon does not know.
func CheckFailOn(kind string) error {
	kinds := []string{FailOnAdvisory, FailOnDecoy, FailOnNewNetwork, FailOnRemovedTests}
	if !slices.Contains(kinds, KindOfFinding(kind)) {
		return fmt.Errorf("%.60q is no kind of finding; the kinds are %s", kind, strings.Join(kinds, ", "))
	}
	return nil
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
