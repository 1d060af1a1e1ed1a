package image

import (
	"os"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/sandbox/engine"
)

// Local is the one folder of the host's that a guest's root may write, where Root.Writable says so.
const Local = "/usr/local"

// Template is what steps have built on an image.
type Template struct {
	// Layers lie over the root, the topmost first, and Digest stands for them.
	Layers []string
	Digest string
	// Release frees the layers.
	Release func() error
}

// Open lets root write in Local, and shows what layers have there. The host's folder never changes.
func (img *Image) Open() {
	if info, err := os.Lstat(Local); img.Pulled == nil && err == nil && info.IsDir() {
		img.Root.Writable = Local
	}
}

// Overlay makes the image that of a template, with the variables and the toolchains that its steps have added.
func (img *Image) Overlay(t Template, env, prefixes, versions map[string]string) {
	img.Open()
	img.Template, img.Env = t, plain.Merge(img.Env, env)
	img.Prefixes, img.Versions = plain.Merge(img.Prefixes, prefixes), plain.Merge(img.Versions, versions)
}

// Certificates returns the content of CABundle.
func (img *Image) Certificates() []byte {
	i := slices.IndexFunc(img.Root.Files, func(f engine.File) bool { return f.Path == CABundle })
	return slices.Clone(img.Root.Files[i].Data)
}

// FindToolchains is a shell line that prints the name, version and prefix of each, and leaves no file behind.
const FindToolchains = `export HOME=/nonexistent GOTELEMETRY=off; node -p '"node " + process.versions.node + " " + path.resolve(process.execPath, "../..")'
go env GOVERSION GOROOT | xargs -r echo go`

// ReadToolchains takes what FindToolchains printed.
func ReadToolchains(output string) (prefixes, versions map[string]string) {
	prefixes, versions = map[string]string{}, map[string]string{}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) == 3 && (words[0] == "node" || words[0] == "go") {
			versions[words[0]], prefixes[words[0]] = strings.TrimPrefix(words[1], "go"), words[2]
		}
	}
	return prefixes, versions
}
