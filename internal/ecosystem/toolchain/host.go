package toolchain

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/host/hostpath"
)

// OnPath lists the programs of that name in the folders of PATH that no pull request can have filled.
func OnPath(name string) (programs []string) {
	for _, dir := range hostpath.Trusted() {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !hostpath.InCheckout(program) {
			programs = append(programs, program)
		}
	}
	return programs
}

// Ask returns what one of the user's own programs prints, or nothing. It lets rustup install no toolchain.
func Ask(program string, args ...string) string {
	return hostpath.Ask(program, args, "RUSTUP_AUTO_INSTALL=0")
}

// Folders finds the folders that match some patterns, in which ~ is the user's home and $NAME a variable that is set.
func Folders(patterns ...string) (found []string) {
	for _, pattern := range patterns {
		unset := false
		pattern = os.Expand(strings.Replace(pattern, "~", "$HOME", 1), func(name string) string {
			unset = unset || !filepath.IsAbs(os.Getenv(name))
			return os.Getenv(name)
		})
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			if dir, err := filepath.EvalSymlinks(match); err == nil && !unset && !slices.Contains(found, dir) && !hostpath.InCheckout(dir) {
				found = append(found, dir)
			}
		}
	}
	return found
}

// Managed is the patterns of asdf's and mise's folders for a tool.
func Managed(names ...string) (patterns []string) {
	for _, name := range names {
		for _, root := range []string{"~/.asdf", "$ASDF_DATA_DIR", "~/.local/share/mise", "$MISE_DATA_DIR"} {
			patterns = append(patterns, root+"/installs/"+name+"/*")
		}
	}
	return patterns
}

// Installations yields the one at the prefix that preferred returns, and then those in some folders, the newest first.
// describe returns one with no Version for a folder that holds none.
func Installations(preferred func() []string, patterns []string, describe func(prefix string) ecosystem.Installation) iter.Seq[ecosystem.Installation] {
	return func(yield func(ecosystem.Installation) bool) {
		described := func(prefixes []string) (all []ecosystem.Installation) {
			for _, prefix := range prefixes {
				if installation := describe(prefix); installation.Version != "" && prefix != hostpath.Home() && filepath.IsAbs(prefix) && prefix != "/" {
					installation.Prefix = prefix
					all = append(all, installation)
				}
			}
			return all
		}
		for _, installation := range described(preferred()) {
			if !yield(installation) {
				return
			}
		}
		rest := described(Folders(patterns...))
		slices.SortStableFunc(rest, func(a, b ecosystem.Installation) int { return Compare(b.Version, a.Version) })
		for _, installation := range rest {
			if !yield(installation) {
				return
			}
		}
	}
}

// PrefixesOf returns the folders above the bin of each program of that name on PATH.
func PrefixesOf(name string) (prefixes []string) {
	for _, program := range OnPath(name) {
		if program, err := filepath.EvalSymlinks(program); err == nil && filepath.Base(filepath.Dir(program)) == "bin" {
			prefixes = append(prefixes, filepath.Dir(filepath.Dir(program)))
		}
	}
	return prefixes
}

// VersionIn joins the groups of a pattern's matches in a file with dots.
func VersionIn(file string, pattern *regexp.Regexp) string {
	text, _ := os.ReadFile(file)
	var parts []string
	for _, match := range pattern.FindAllSubmatch(text, 3) {
		parts = append(parts, string(match[1]))
	}
	return strings.Join(parts, ".")
}
