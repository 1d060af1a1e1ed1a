package job

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// Unlisted returns the downloads that are neither listed nor the package manager
// that cordon provides. A package's own shrinkwrap, for one, brings such.
func (p *Plan) Unlisted(listed []ecosystem.Dependency, served []mirror.Download) (more []ecosystem.Dependency) {
	known := map[mirror.Download]bool{}
	for _, d := range listed {
		if d.Foreign == "" {
			known[mirror.Download{Name: d.Name, Version: d.Version}] = true
		}
	}
	for _, tool := range p.Recipe.Mirror.Provided {
		fitting := slices.DeleteFunc(slices.Clone(served), func(d mirror.Download) bool {
			return known[d] || d.Name != tool.Name || !strings.HasPrefix(d.Version+".", tool.Version+".")
		})
		if len(fitting) == 1 { // Of several, there is no telling which is cordon's.
			known[fitting[0]] = true
		}
	}
	for _, d := range served {
		if !known[d] {
			// As with a bundle, what names it is inside another package.
			more = append(more, ecosystem.Dependency{Name: d.Name, Version: d.Version, Bundled: true})
		}
	}
	slices.SortFunc(more, func(a, b ecosystem.Dependency) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return more
}

// allListed reports whether the lockfile names all that has been served.
func (x *run) allListed(ctx context.Context) bool {
	served := x.mirror.Served()
	if len(served) == 0 {
		return true
	}
	listed, err := x.Recipe.Inventory.List(ctx, nil)
	return err == nil && len(x.Unlisted(listed, served)) == 0
}
