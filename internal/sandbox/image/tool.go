package image

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host/hostpath"
	"cordon/internal/plain"
)

// Tool is a toolchain's installation on the host.
type Tool struct {
	Name, Version, Prefix string
	// Parts, Hidden and Objects are patterns under the Prefix. With no Parts, all of it is shown.
	// Hidden are within the Parts. Objects are the programs and modules whose shared libraries are shown too.
	Parts, Hidden, Objects []string
	// Links maps more paths under the prefix to their targets.
	Links map[string]string
}

// ToolPrefix is where the guest finds a Tool that does not lie in /usr.
func ToolPrefix(name string) string { return "/opt/toolchain/" + name }

// Clone returns an image that Add can change. Only img needs to be closed.
func (img *Image) Clone() *Image {
	c := *img
	c.Env, c.Prefixes, c.Versions = plain.Merge(img.Env), plain.Merge(img.Prefixes), plain.Merge(img.Versions)
	c.Root.Files, c.Root.Binds, c.Root.Hidden = slices.Clone(img.Root.Files), slices.Clone(img.Root.Binds), slices.Clone(img.Root.Hidden)
	return &c
}

// Add shows a toolchain in template base, first on its PATH, and returns its prefix there.
func (img *Image) Add(t Tool) (prefix string, err error) {
	prefix = t.Prefix
	if !plain.Within(prefix, "/usr") || slices.ContainsFunc(img.Root.Hidden, func(dir string) bool { return plain.Within(prefix, dir) || plain.Within(dir, prefix+"/bin") }) {
		prefix = ToolPrefix(t.Name)
		err = img.showTool(t, prefix)
	}
	if !slices.Contains(strings.Split(img.Env["PATH"], ":"), prefix+"/bin") {
		img.Env["PATH"] = prefix + "/bin:" + img.Env["PATH"]
	}
	img.Prefixes[t.Name], img.Versions[t.Name] = prefix, t.Version
	return prefix, err
}

func (img *Image) showTool(t Tool, prefix string) error {
	places := func(patterns []string) (all []place) {
		for _, pattern := range patterns {
			found, _ := fs.Glob(os.DirFS(t.Prefix), pattern)
			for _, name := range found {
				all = append(all, place{filepath.Join(t.Prefix, name), filepath.Join(prefix, name)})
			}
		}
		return all
	}
	if len(t.Parts) == 0 {
		img.show(t.Prefix, prefix)
	}
	for _, part := range places(t.Parts) {
		// A link may lead anywhere, but never to the folders around the installation.
		if host, err := filepath.EvalSymlinks(part.host); err == nil && !plain.Within(t.Prefix, host) && !plain.Within(hostpath.Home(), host) {
			img.show(host, part.guest)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Links)) {
		img.add(filepath.Join(prefix, name), fs.ModeSymlink, t.Links[name])
	}
	for _, object := range places(t.Objects) {
		img.addLibraries(object)
	}
	for _, private := range places(t.Hidden) {
		if err := img.hide(private.host); err != nil {
			return err
		}
	}
	return nil
}
