package cargo

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// planMirror replaces each registry that the project uses with the mirror.
func (w *workspace) planMirror(ctx context.Context, recipe *ecosystem.Recipe) error {
	base, ofBase := &workspace{}, config{}
	if of := w.Project; w.Base != nil && w.Base.Has(path.Join(w.Dir, "Cargo.toml")) {
		of.Head, of.Paths = w.Base, w.BasePaths
		found, err := w, error(nil)
		if w.Base != w.Head {
			found, err = readWorkspace(ctx, of)
		}
		if err == nil {
			base = found
			_, err = readTOML(ctx, w.Base, path.Join(base.root, ".cargo/config.toml"), maxManifest, &ofBase)
		}
		if err := recipe.Tolerate(err, "A token is sent only for trust_packages, because the base cannot be read"); err != nil {
			return err
		}
	}
	m := &ecosystem.Mirror{Host: mirrorHost, BaseUses: map[string]bool{}, BaseLocks: map[mirror.Download]bool{}, Lists: indexRequest}
	for name := range base.wanted() {
		m.BaseUses[name], m.BaseUses[strings.ToLower(name)] = true, true
	}
	for _, l := range base.locked {
		m.BaseUses[l.Name], m.BaseUses[strings.ToLower(l.Name)], m.BaseLocks[mirror.Download{Name: l.Name, Version: l.Version}] = true, true, true
	}
	user := hostConfig()
	servers := map[string]func() (mirror.Server, error){mainName: sync.OnceValues(func() (mirror.Server, error) { return user.mainServer(w.host) })}
	origin, _, replaced := user.replacement()
	const replace = "[source.cordon-%[1]s]\nregistry = \"sparse+http://" + mirrorHost + "/%[1]s/\"\n[source.%[1]s]\nreplace-with = \"cordon-%[1]s\"\n"
	settings := fmt.Sprintf(replace, mainName)
	for _, name := range slices.Compact(slices.Sorted(maps.Values(w.wanted()))) {
		index, token := user.registry(name)
		if theirs := ofBase.Registries[name].Index; index == "" && theirs != "" && w.BaseChoosesRegistry {
			index = theirs
		} else if index == "" && theirs != "" {
			recipe.Withheld = append(recipe.Withheld, "the registry "+name)
		}
		if s, err := server(index, token); err == nil && crateName.MatchString(name) && name != mainName {
			servers[name], index = func() (mirror.Server, error) { return s, nil }, "sparse+"+s.URL.String()
			settings, origin = settings+fmt.Sprintf(replace, name)+fmt.Sprintf("registry = %[2]q\n[registries.%[1]s]\nindex = %[2]q\n", name, index), origin+" "+index
		}
	}
	recipe.Guest.Files = map[string][]byte{"cargo/config.toml": []byte(settings)}
	checksums := map[mirror.Download]string{}
	for _, l := range w.locked {
		checksums[mirror.Download{Name: l.Name, Version: l.Version}] = l.Checksum
	}
	open := func(m *mirror.Mirror) *registry {
		return &registry{mirror: m, servers: servers, checksums: checksums, stock: !replaced}
	}
	m.Origin = func() (string, error) { return "cargo " + ecosystem.WithoutLogins(origin), nil }
	m.Handler = func(_ context.Context, m *mirror.Mirror) http.Handler { return mirror.ReadOnly(open(m).serve) }
	recipe.Mirror, recipe.Inventory = m, &ecosystem.Inventory{
		File: w.lockfile, Format: path.Base(w.lockfile),
		List: func(_ context.Context, served []mirror.Download) ([]ecosystem.Dependency, error) {
			return w.dependencies(served), nil
		},
		Registry: func(_ context.Context, m *mirror.Mirror) ecosystem.Registry { return open(m) },
	}
	return nil
}
