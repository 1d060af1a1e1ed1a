package image

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/host/hostpath"
	"cordon/internal/plain"
	"cordon/internal/sandbox/image/oci"
)

// toolchain is a program whose installation may lie outside /usr.
type toolchain struct {
	oci.Toolchain
	// marker is a path that exists under every real installation's prefix.
	marker string
	// locate are the arguments that make the program print its own path, or its prefix.
	locate []string
	// askVersion are those that make it print its version, if it has no VersionFile.
	askVersion []string
	// parts are the paths under the installation's prefix that belong to the
	// toolchain. The prefix itself is never shown: it may be a home folder, and
	// its etc holds settings and tokens.
	parts []string
}

var toolchains = []toolchain{
	{
		Toolchain:  oci.Toolchain{Program: "node", VersionFile: "include/node/node_version.h", InFile: regexp.MustCompile(`(?m)^#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION +(\d+)`)},
		locate:     []string{"-p", "process.execPath"},
		askVersion: []string{"--version"},
		parts:      []string{"include/node"},
	},
	{
		Toolchain:  oci.Toolchain{Program: "go", VersionFile: "VERSION", InFile: regexp.MustCompile(`^go(\d[\w.]*)`)},
		marker:     "pkg/tool",
		locate:     []string{"env", "GOROOT"},
		askVersion: []string{"env", "GOVERSION"},
		parts:      []string{"bin/gofmt", "pkg/tool", "pkg/include", "src", "lib", "go.env", "VERSION"},
	},
}

// addToolchains puts the toolchains on the host's PATH first on the guest's. It
// returns the folders of settings that /usr shows along with them.
func (img *Image) addToolchains(path searchPath, private []string) (settings []string) {
	for _, t := range toolchains {
		program := t.find(path)
		if program == "" {
			continue
		}
		if version := t.version(program, path); version != "" {
			img.Versions[t.Program] = version
		}
		prefix := prefixOf(program)
		hidden := slices.ContainsFunc(private, func(dir string) bool { return plain.Within(program, dir) })
		if plain.Within(program, "/usr") && !hidden {
			settings = append(settings, prefix+"/etc")
		} else {
			prefix = img.addParts(t, program, path)
		}
		img.Env["PATH"] = prefix + "/bin:" + img.Env["PATH"]
		img.Prefixes[t.Program] = prefix
	}
	return settings
}

func prefixOf(program string) string { return filepath.Dir(filepath.Dir(program)) }

var versionNumber = regexp.MustCompile(`\d+\.\d[\w.]*`)

// version is "" if neither the installation nor the program tells.
func (t toolchain) version(program string, path searchPath) string {
	text, _ := os.ReadFile(filepath.Join(prefixOf(program), t.VersionFile))
	if version := t.Version(text); version != "" {
		return version
	}
	return versionNumber.FindString(path.ask(program, t.askVersion))
}

// addParts shows a toolchain under /opt, and returns its prefix there.
func (img *Image) addParts(t toolchain, program string, path searchPath) string {
	prefix := "/opt/" + t.Program
	img.show(program, prefix+"/bin/"+t.Program)
	img.addLibraries(place{program, prefix + "/bin/" + t.Program})
	for _, part := range t.parts {
		// A link may lead anywhere, but never to the folders around the installation.
		host, err := filepath.EvalSymlinks(filepath.Join(prefixOf(program), part))
		if err == nil && !plain.Within(program, host) && !plain.Within(hostpath.Home(), host) {
			img.show(host, filepath.Join(prefix, part))
		}
	}
	if t.Program == "node" {
		img.addNpm(prefixOf(program), prefix, path)
	}
	return prefix
}

// addNpm shows node's own npm or else, as Homebrew keeps it apart, the one on PATH.
func (img *Image) addNpm(hostPrefix, prefix string, path searchPath) {
	const folder = "/lib/node_modules/npm"
	for _, cli := range append([]string{hostPrefix + folder + "/bin/npm-cli.js"}, path.all("npm")...) {
		cli, err := filepath.EvalSymlinks(cli)
		if err != nil || !strings.HasSuffix(cli, "/npm/bin/npm-cli.js") {
			continue
		}
		img.show(prefixOf(cli), prefix+folder)
		for _, name := range []string{"npm", "npx"} {
			img.add(prefix+"/bin/"+name, fs.ModeSymlink, ".."+folder+"/bin/"+name+"-cli.js")
		}
		return
	}
}
