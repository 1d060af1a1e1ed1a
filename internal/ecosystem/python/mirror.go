package python

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// provided lists the packages that cordon may add, and theirs. They are public, and no pull request chooses them.
var provided = strings.Fields("uv pytest pluggy iniconfig packaging pygments tomli exceptiongroup typing-extensions setuptools wheel editables")

// planMirror lets the base say which packages may have the user's credential, and which indexes there are besides the user's.
func (p *project) planMirror(ctx context.Context, recipe *ecosystem.Recipe, uv ecosystem.Provided) error {
	base := p
	if p.Base != p.Head {
		of := p.Project
		of.Head, of.Paths = p.Base, p.BasePaths
		base = &project{}
		var err error
		if p.Base != nil {
			base, err = read(ctx, of)
		}
		if err := recipe.Tolerate(err, "A credential is sent only for trust_packages, because the base cannot be read"); err != nil {
			return err
		}
		base = cmp.Or(base, &project{})
	}
	m := &ecosystem.Mirror{Host: mirrorHost, BaseUses: base.direct(), BaseLocks: map[mirror.Download]bool{}, Lists: pagePath}
	for _, name := range provided {
		m.BaseUses[name] = true
	}
	for _, l := range base.lock.packages {
		m.BaseUses[l.Name] = true
		if l.folder() == "" && l.address() == "" {
			m.BaseLocks[mirror.Download{Name: l.Name, Version: l.Version}] = true
		}
	}
	if build := base.manifest.Build; build != nil {
		for _, line := range build.Requires {
			m.BaseUses[nameOf(line)] = true
		}
	}
	indexes := base.indexes()
	if !p.BaseChoosesRegistry {
		for _, address := range indexes {
			recipe.Withheld = append(recipe.Withheld, "the index "+address.Host)
		}
		indexes = nil
	}
	var more []string
	for _, address := range indexes {
		more = append(more, address.String())
	}
	program := ""
	if uv.HostPrefix != "" {
		program = filepath.Join(uv.HostPrefix, "bin/uv")
	}
	h := sync.OnceValues(func() (host, error) { return askHost(program, more...) })
	m.Origin = func() (string, error) {
		main, extra := configured()
		return ecosystem.WithoutLogins(fmt.Sprintf("pypi %q %q %q", main, extra, more)), nil
	}
	m.Handler = func(_ context.Context, m *mirror.Mirror) http.Handler { return mirror.ReadOnly(newIndex(m, h).serve) }
	recipe.Mirror = m
	recipe.Inventory = &ecosystem.Inventory{
		Format: p.lock.file,
		List: func(_ context.Context, served []mirror.Download) ([]ecosystem.Dependency, error) {
			return p.dependencies(served), nil
		},
		Registry: func(_ context.Context, m *mirror.Mirror) ecosystem.Registry { return newIndex(m, h) },
	}
	if p.lock.file != "" {
		recipe.Inventory.File = path.Join(p.Dir, p.lock.file)
	}
	return nil
}

// indexes lists those that the project's files name, without any credential.
func (p *project) indexes() (all []*url.URL) {
	addresses := slices.Clone(p.wants.indexes)
	for _, entry := range slices.Concat(table[[]map[string]any](p.manifest.Tool, "uv", "index"), table[[]map[string]any](p.manifest.Tool, "poetry", "source")) {
		addresses = append(addresses, table[string](entry, "url"))
	}
	for _, address := range addresses[:min(len(addresses), 10)] {
		if server, ok := mirror.NewServer(address, "", false); ok {
			all = append(all, server.URL)
		}
	}
	return all
}
