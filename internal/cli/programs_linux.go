package cli

import (
	"fmt"
	"os"
	"path/filepath"
)

// programsDir returns the folder of cordon's helper programs. An installation
// keeps cordon itself in that folder too, and puts only a link to it on PATH.
func programsDir() (string, error) {
	self, err := os.Executable() // The kernel has resolved every link.
	if err != nil {
		return "", fmt.Errorf("cannot find cordon's own folder: %w", err)
	}
	dir := filepath.Dir(self)
	// Where the link was replaced by a copy, the helpers are where they were installed.
	for _, candidate := range []string{dir, filepath.Join(dir, "../libexec/cordon")} {
		if _, err := os.Stat(filepath.Join(candidate, "cordon-jail")); err == nil {
			return candidate, nil
		}
	}
	return dir, nil // The engine names what is missing; --plan needs none of it.
}
