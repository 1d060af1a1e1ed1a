package image

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"cordon/internal/plain"
)

var (
	// programFolder matches the names under which a prefix keeps programs and what they load.
	programFolder = regexp.MustCompile(`^(s?bin|lib(32|64|x32|exec)?|include|share|man|games|\w+-(\w+-)?(linux|w64|none)(-\w+)?)$`)
	// dataFolder matches those under which even a toolchain keeps settings and data.
	dataFolder = regexp.MustCompile(`^(etc|var|data|\..*)$`)
)

// nonPrograms lists what lies in a prefix, such as /usr, besides programs: the settings
// and data of servers, checkouts, keys. A folder that holds one of the paths in use
// is a toolchain with a layout of its own, and loses only its dataFolders.
func nonPrograms(prefix string, inUse []string) []string {
	return pick(prefix, func(path string, entry fs.DirEntry) []string {
		switch name := entry.Name(); {
		case dataFolder.MatchString(name):
			return []string{path}
		case programFolder.MatchString(name) || entry.Type() == fs.ModeSymlink:
			return nil
		case name != "local" && slices.ContainsFunc(inUse, func(used string) bool { return plain.Within(used, path) }):
			return pick(path, func(path string, entry fs.DirEntry) []string {
				if dataFolder.MatchString(entry.Name()) {
					return []string{path}
				}
				return nil
			})
		case isPrefix(path):
			return nonPrograms(path, inUse)
		}
		return []string{path}
	})
}

// pick gathers what choose makes of each entry. Of a folder that cannot be listed, it picks the whole.
func pick(dir string, choose func(path string, entry fs.DirEntry) []string) (picked []string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []string{dir}
	}
	for _, entry := range entries {
		picked = append(picked, choose(filepath.Join(dir, entry.Name()), entry)...)
	}
	return picked
}

func isPrefix(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() && programFolder.MatchString(e.Name()) })
}

// pathsInUse lists where the user's commands lead: the folders of PATH, and the
// targets of the links by which an installation is put on it.
func pathsInUse(path searchPath) (paths []string) {
	for _, dir := range path {
		if dir, err := filepath.EvalSymlinks(dir); err == nil {
			paths = append(paths, dir)
		}
	}
	for _, dir := range []string{"/usr/local/bin", "/usr/local/sbin", "/etc/alternatives"} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if target, err := os.Readlink(filepath.Join(dir, entry.Name())); err == nil {
				paths = append(paths, filepath.Clean(target), filepath.Join(dir, target)) // It is absolute or relative.
			}
		}
	}
	return paths
}
