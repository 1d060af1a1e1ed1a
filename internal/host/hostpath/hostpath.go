// Package hostpath tells the user's own programs from those that a checked-out
// pull request may have put on PATH, as `npm run` and direnv do. It trusts no
// folder within a git work tree.
package hostpath

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Trusted returns the folders of PATH that no pull request can have filled.
func Trusted() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || strings.Contains(filepath.ToSlash(dir), "/node_modules/") || InCheckout(dir)
	})
}

// Restrict cuts this process's PATH down to the trusted folders, for every
// program that it starts and those that they start.
func Restrict() error {
	// To a shell, an empty PATH means the current folder.
	return os.Setenv("PATH", cmp.Or(strings.Join(Trusted(), string(filepath.ListSeparator)), "/usr/bin:/bin"))
}

// clonedTools are installed with git clone, and so look like checkouts.
var clonedTools = []string{"nvm", "asdf", "asdf-vm", "nodenv", "goenv", "gvm", "nvs", "gotip", "linuxbrew", "pyenv", "jenv", "sdkman"}

// InCheckout reports whether a path leads into a git work tree, where a pull
// request may be checked out. A home folder kept in git does not count.
func InCheckout(path string) bool {
	path, _ = filepath.EvalSymlinks(path)
	for dir := path; len(dir) > 1 && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			return dir != Home() && !slices.Contains(clonedTools, strings.TrimPrefix(filepath.Base(dir), "."))
		}
	}
	return false
}

// Home is the user's home with its links resolved, or "".
func Home() string {
	home, _ := os.UserHomeDir()
	home, err := filepath.EvalSymlinks(home)
	if err != nil || !filepath.IsAbs(home) {
		return ""
	}
	return home
}
