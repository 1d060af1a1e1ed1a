package image

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
)

// Fingerprint changes when a program or a library that a running guest may have
// in its memory does. It looks much closer than Version, and costs milliseconds.
func (img *Image) Fingerprint() string {
	sum := sha256.New()
	fmt.Fprint(sum, img.Version(), img.Root.Hidden)
	for _, f := range img.Root.Files {
		fmt.Fprintln(sum, f.Path, f.Mode, xxhash.Sum64(f.Data))
	}
	// Package managers replace a file by renaming, which also changes its folder.
	paths := []string{"/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/pacman/local", "/lib/apk/db/installed"}
	if len(img.Root.Binds) == 0 {
		paths = nil
	}
	for _, b := range img.Root.Binds {
		for _, pattern := range []string{"/*", "/bin/*", "/lib*/*", "/local/bin/*", "/local/lib/*"} {
			found, _ := filepath.Glob(b.Host + pattern)
			paths = append(paths, found...)
		}
	}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			fmt.Fprintln(sum, path, changed(info).UnixNano())
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
