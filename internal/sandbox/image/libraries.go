package image

import (
	"debug/elf"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/sandbox/engine"
)

// place is where one file or folder is on the host and in the guest.
type place struct{ host, guest string }

// addLibraries shows the loader and the shared libraries that a program takes
// from outside the system's folders, as builds by conda, Homebrew and Nix do.
// Each is shown alone, where the loader will look. The program is read, not run.
func (img *Image) addLibraries(program place) { img.addNeeded(program, nil) }

func (img *Image) addNeeded(object place, inherited []place) {
	file, err := elf.Open(object.host)
	if err != nil {
		return
	}
	defer file.Close()
	folders := append(runPath(file, object), inherited...)
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			loader := strings.TrimRight(string(name), "\x00")
			img.addLibrary(place{loader, loader}, nil)
			folders = append(folders, place{filepath.Dir(loader), filepath.Dir(loader)})
		}
	}
	needed, _ := file.ImportedLibraries()
	for _, name := range needed {
		for _, dir := range folders {
			if img.addLibrary(place{filepath.Join(dir.host, name), filepath.Join(dir.guest, name)}, folders) {
				break
			}
		}
	}
}

// addLibrary reports whether the place holds a library, which the guest then has.
func (img *Image) addLibrary(library place, folders []place) bool {
	file, err := elf.Open(library.host)
	if err != nil {
		return false
	}
	_ = file.Close()
	under := func(dir string) bool { return plain.Within(library.guest, dir) }
	// The guest makes these folders anew, so the loader is sent elsewhere.
	if slices.ContainsFunc([]string{"/tmp", "/var/tmp", "/workspace", img.Home}, under) {
		img.Env["LD_LIBRARY_PATH"] = "/opt/lib"
		library.guest = "/opt/lib/" + filepath.Base(library.guest)
	}
	if !slices.ContainsFunc(systemFolders, under) && !slices.ContainsFunc(img.Root.Binds, func(b engine.Bind) bool { return under(b.Guest) }) {
		img.show(library.host, library.guest)
		img.addNeeded(library, folders)
	}
	return true
}

// runPath lists the folders that an object names for its libraries.
func runPath(file *elf.File, object place) (folders []place) {
	current, _ := file.DynString(elf.DT_RUNPATH)
	legacy, _ := file.DynString(elf.DT_RPATH)
	for dir := range strings.SplitSeq(strings.Join(append(current, legacy...), ":"), ":") {
		from := func(path string) string {
			return strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path)).Replace(dir)
		}
		if filepath.IsAbs(from(object.host)) {
			folders = append(folders, place{from(object.host), from(object.guest)})
		}
	}
	return folders
}
