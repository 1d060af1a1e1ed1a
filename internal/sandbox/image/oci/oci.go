// Package oci pulls an OCI image and packs it into one EROFS file. It trusts a
// registry to say what a tag means, and checks all else against that digest. It
// trusts no layer: an image's paths and links exist only in a tree in memory, and
// none is ever given to the host's kernel.
package oci

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/sandbox/image/erofs"
	"cordon/internal/sandbox/wire"
)

// Unusable is a fault of the reference or of the image, which no retry would cure.
type Unusable struct{ error }

func unusable(format string, args ...any) error { return Unusable{fmt.Errorf(format, args...)} }

// Description is what running a packed image takes. See image.Image.
type Description struct {
	User     wire.User         `json:"user"`
	Home     string            `json:"home"`
	Env      map[string]string `json:"env"`
	Prefixes map[string]string `json:"prefixes"`
	Versions map[string]string `json:"versions"`
	Defaults Defaults          `json:"defaults"`
}

// Defaults is how the image asks to be run, which a check does not follow.
type Defaults struct {
	// Root is the image's account, and Home its HOME, only if that account is root.
	Root       string   `json:"root,omitempty"`
	Home       string   `json:"home,omitempty"`
	Dir        string   `json:"dir,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// Certificates is the image's own file at Needs.CABundle.
	Certificates string `json:"certificates,omitempty"`
}

// Needs is what a sandbox asks of every image.
type Needs struct {
	// Supplied lists files that will be laid over the image's.
	Supplied   []string
	CABundle   string
	Toolchains []Toolchain
}

// reserved paths are the sandbox's own, so what an image has there is left out.
var reserved = []string{"/.cordon", "/dev", "/proc", "/sys", "/tmp", "/workspace", "/opt/cordon"}

// finish fits the tree for a sandbox, and writes it out.
func (t *tree) finish(config v1.Config, needs Needs) (*Description, error) {
	certificates, _ := t.read(needs.CABundle) // One too large to read is left out.
	for _, name := range slices.Concat(reserved, needs.Supplied) {
		if err := t.makeRoom(name); err != nil {
			return nil, err
		}
	}
	// gVisor covers an empty /tmp with a tmpfs outside the disk budget.
	if err := t.put("/tmp/.keep", &erofs.Node{Mode: syscall.S_IFREG | 0o644}); err != nil {
		return nil, err
	}
	if t.program("/bin/sh") == "" && t.program("/bin/bash") == "" {
		return nil, unusable("it has no shell at /bin/sh or /bin/bash, and commands need one; choose an image that has, rather than a distroless or scratch one")
	}
	d := &Description{
		Env:      map[string]string{"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		Prefixes: map[string]string{}, Versions: map[string]string{},
		Defaults: Defaults{Dir: config.WorkingDir, Entrypoint: config.Entrypoint, Cmd: config.Cmd, Certificates: string(certificates)},
	}
	for _, entry := range config.Env {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" && !strings.Contains(entry, "\x00") {
			d.Env[name] = value
		}
	}
	if err := t.chooseAccount(config.User, d); err != nil {
		return nil, err
	}
	if err := t.findToolchains(needs.Toolchains, d); err != nil {
		return nil, err
	}
	return d, t.out.Finish(t.root)
}

// makeRoom leaves nothing at a path, and a folder above it. A link on the way
// stays only if it leads to a folder.
func (t *tree) makeRoom(name string) error {
	for i := 1; i < len(name); i++ {
		if name[i] != '/' {
			continue
		}
		if at, err := t.walk(name[:i], false); err != nil || !at.node().Is(syscall.S_IFDIR) {
			if err := t.put(name[:i], newFolder()); err != nil {
				return err
			}
		}
	}
	return t.put(name, nil)
}

// program returns the real path of an executable file, or "".
func (t *tree) program(name string) string {
	if at, err := t.walk(name, false); err == nil && at.node().Is(syscall.S_IFREG) && at.node().Mode&0o111 != 0 {
		return at.path()
	}
	return ""
}

// read returns a small file, or nothing if the image lacks it.
func (t *tree) read(name string) ([]byte, error) {
	const limit = 4 << 20
	if at, err := t.walk(name, false); err == nil && at.node().Is(syscall.S_IFREG) {
		if at.node().Content.Size > limit {
			return nil, unusable("its %s is larger than %d MiB", path.Clean(name), limit>>20)
		}
		return t.out.Read(at.node().Content, limit)
	}
	return nil, nil
}
