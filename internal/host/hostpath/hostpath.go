// Package hostpath tells the user's own programs from those that a checked-out
// pull request may have put on PATH, as `npm run` and direnv do. It trusts no
// folder within a git work tree.
package hostpath

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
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

// Ask runs one of the user's own programs with some more variables, and returns what it printed, or "". It runs in the
// root folder: a version manager obeys the files of the folder that it is called in, which can name any program.
func Ask(program string, args []string, env ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(output))
}
