// Package image makes root file systems. Template base shows the host's
// toolchains and must show nothing else of the host.
package image

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host/hostpath"
	"cordon/internal/plain"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image/oci"
	"cordon/internal/sandbox/wire"
)

// CABundle is where a guest finds the certificates that the host trusts.
const CABundle = "/etc/ssl/certs/ca-certificates.crt"

// systemFolders are shown along with /usr, into which most systems link them.
var systemFolders = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64"}

// Image is a root file system with the account that commands run as.
type Image struct {
	Root engine.Root
	User wire.User
	Home string
	// Env is the environment that every command starts from.
	Env map[string]string
	// Prefixes maps "node" and "go" to where the guest finds them installed.
	Prefixes map[string]string
	// Versions maps the same names to versions such as "20.11.1", where known.
	Versions map[string]string
	// These are zero for template base.
	Defaults oci.Defaults
	Pulled   *Pulled
	// Template is zero unless Overlay has filled it in.
	Template Template
}

// Base describes template base as the host is now. The user's home and the
// private folders stay hidden even when they lie within a toolchain's folder.
func Base(private ...string) (*Image, error) {
	img := &Image{
		User:     wire.User{UID: 1000, GID: 1000},
		Home:     "/home/user",
		Prefixes: map[string]string{},
		Versions: map[string]string{},
		Env: map[string]string{
			"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
			"HOME": "/home/user", "USER": "user", "LOGNAME": "user", "LANG": "C.UTF-8",
		},
	}
	img.show("/usr", "/usr")
	for _, dir := range systemFolders {
		if target, err := os.Readlink(dir); err == nil {
			img.add(dir, fs.ModeSymlink, target)
		} else {
			img.show(dir, dir)
		}
	}
	img.addEtc("")
	img.add("/var/tmp", fs.ModeSymlink, "/tmp")

	// Some system accounts have a folder such as /bin for a home.
	if home := hostpath.Home(); !slices.Contains([]string{"", "/", "/usr", "/usr/bin", "/usr/sbin"}, home) {
		private = append(private, home)
	}
	path := searchPath(hostpath.Trusted())
	settings := img.addToolchains(path, private)
	inUse := slices.AppendSeq(pathsInUse(path), maps.Values(img.Prefixes))
	for _, dir := range slices.Concat(private, settings, nonPrograms("/usr", inUse)) {
		if err := img.hide(dir); err != nil {
			return nil, err
		}
	}
	return img, nil
}

func (img *Image) add(path string, mode fs.FileMode, data string) {
	img.Root.Files = append(img.Root.Files, engine.File{Path: path, Mode: mode, Data: []byte(data)})
}

// show binds a host path, if it exists.
func (img *Image) show(host, guest string) {
	if host, err := filepath.EvalSymlinks(host); err == nil {
		img.Root.Binds = append(img.Root.Binds, engine.Bind{Host: host, Guest: guest})
	}
}

// hide covers a host folder or file wherever a bind would show it.
func (img *Image) hide(host string) error {
	host, err := filepath.EvalSymlinks(host)
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot hide a private folder from the sandbox: %w", err)
	}
	for _, b := range img.Root.Binds {
		if guest := b.Guest + strings.TrimPrefix(host, b.Host); plain.Within(host, b.Host) && !slices.Contains(img.Root.Hidden, guest) {
			img.Root.Hidden = append(img.Root.Hidden, guest)
		}
	}
	return nil
}
