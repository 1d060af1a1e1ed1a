package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"cordon/internal/ecosystem"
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
	useRegistry(recipe, head, func() (npmrc, error) {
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
		return rc, nil
	})
	return nil
}
