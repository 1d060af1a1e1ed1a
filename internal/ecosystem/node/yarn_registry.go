package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/mirror"
)

// useRegistries has the mirror ask the registries of Yarn's own settings, the
// host's and then the base's, before those of npm's.
func (y *Yarn) useRegistries(ctx context.Context, recipe *ecosystem.Recipe, head []Locked) error {
	named, err := y.baseRegistries(ctx)
	if unreadable, ok := errors.AsType[*ecosystem.FileError](err); ok {
		recipe.Warnings = append(recipe.Warnings, fmt.Sprintf("The registries that the base names for Yarn were not used: %v.", unreadable))
	} else if err != nil {
		return err
	}
	var baseNpmrc []byte
	if y.Base != nil {
		if baseNpmrc, err = readNpmrc(ctx, y.Base, y.Root); err != nil {
			return err
		}
	}
	locked := map[string]Package{}
	for _, entry := range head {
		if address, ok := FromRegistry(entry.Package, entry.Source); ok {
			locked[address.Path] = entry.Package
		}
	}
	recipe.Mirror.Handler = func(ctx context.Context, m *mirror.Mirror) http.Handler {
		g := &registry{mirror: m, locked: locked, slots: make(chan struct{}, maxPackuments)}
		g.upstream = sync.OnceValues(func() (*upstream, error) {
			rc, err := y.hostSettings()
			if err != nil {
				return nil, err
			}
			for key, value := range parseNpmrc(baseNpmrc) {
				if isRegistryKey(key) && !strings.Contains(value, "${") {
					rc[key] = value
				}
			}
			maps.Copy(rc, named)
			if rc, err = hostConfig(ctx, rc); err != nil {
				return nil, err
			}
			return rc.upstream()
		})
		go func() { _, _ = g.upstream() }() // Asking npm takes as long as booting a sandbox.
		return mirror.ReadOnly(g.serve)
	}
	return nil
}
