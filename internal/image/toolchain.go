package image

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// toolchain is a program whose installation may lie outside /usr.
type toolchain struct {
	program string
	// marker is a path that exists only under a real installation's prefix, and
	// not beside a version manager's shim.
	marker string
	// parts are the paths under the installation's prefix that belong to the
	// toolchain. The prefix itself is never shown: it may be a home folder, and
	// its etc holds settings and tokens.
	parts []string
	// links maps names in bin to their targets.
	links map[string]string
}

var toolchains = []toolchain{
	{
		program: "node",
		marker:  "bin/node",
		parts:   []string{"bin/node", "include/node", "lib/node_modules/npm"},
		links:   map[string]string{"npm": "../lib/node_modules/npm/bin/npm-cli.js", "npx": "../lib/node_modules/npm/bin/npx-cli.js"},
	},
	{
		program: "go",
		marker:  "pkg/tool",
		parts:   []string{"bin/go", "bin/gofmt", "pkg/tool", "pkg/include", "src", "lib", "go.env", "VERSION"},
	},
}

// addToolchains puts the toolchains on the host's PATH first on the guest's. It
// returns the folders of settings that /usr shows along with them.
func (img *Image) addToolchains(private []string) (settings []string) {
	for _, t := range toolchains {
		program, err := exec.LookPath(t.program)
		if err != nil {
			continue
		}
		if program, err = filepath.EvalSymlinks(program); err != nil {
			continue
		}
		prefix := filepath.Dir(filepath.Dir(program))
		if _, err := os.Stat(filepath.Join(prefix, t.marker)); err != nil {
			continue
		}
		hidden := slices.ContainsFunc(private, func(dir string) bool { return within(program, dir) })
		if within(program, "/usr") && !hidden {
			settings = append(settings, prefix+"/etc")
		} else {
			prefix = img.addParts(t, prefix)
		}
		img.Env["PATH"] = prefix + "/bin:" + img.Env["PATH"]
		img.Prefixes[t.program] = prefix
	}
	return settings
}

// addParts shows a toolchain under /opt, and returns its prefix there.
func (img *Image) addParts(t toolchain, hostPrefix string) string {
	prefix := "/opt/" + t.program
	for _, part := range t.parts {
		img.show(filepath.Join(hostPrefix, part), filepath.Join(prefix, part))
	}
	for name, target := range t.links {
		if _, err := os.Stat(filepath.Join(hostPrefix, "bin", target)); err == nil {
			img.add(prefix+"/bin/"+name, fs.ModeSymlink, target)
		}
	}
	return prefix
}
