package gomod

import (
	"cmp"
	"context"
	"errors"
	"go/version"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

func (l *layout) inventory(tree ecosystem.Tree, h *host) *ecosystem.Inventory {
	file := "go.mod"
	if l.workspace {
		file = "go.work"
	}
	return &ecosystem.Inventory{
		Ecosystem: "go", File: path.Join(l.root, file),
		List: func(ctx context.Context, _ []mirror.Download) ([]ecosystem.Dependency, error) {
			return l.list(ctx, tree)
		},
		Registry: func(_ context.Context, m *mirror.Mirror) ecosystem.Registry { return newProxy(m, h, "") },
	}
}

// list gives each module at the highest version that is asked of it, as replaced.
func (l *layout) list(ctx context.Context, tree ecosystem.Tree) (all []ecosystem.Dependency, err error) {
	chosen, direct := map[string]string{}, map[string]bool{}
	raise := func(name, to string) {
		if old, ok := chosen[name]; !ok || semver.Compare(to, old) > 0 {
			chosen[name] = to
		}
	}
	for _, r := range l.requires {
		raise(r.Mod.Path, r.Mod.Version)
		direct[r.Mod.Path] = direct[r.Mod.Path] || !r.Indirect
	}
	// Before Go 1.17, go.mod leaves out most indirect modules.
	partial := version.Compare(l.need, "go1.17") < 0
	digests := map[module.Version][]string{}
	err = l.eachSum(ctx, tree, func(name, at, sum string) {
		at, ofGoMod := strings.CutSuffix(at, "/go.mod")
		if ofGoMod {
			sum = "mod" + sum
		} else if partial && !l.required[name] && !l.replacements[name] {
			raise(name, at)
		}
		mod := module.Version{Path: name, Version: at}
		digests[mod] = append(digests[mod], strings.Replace(sum, ":", "-", 1))
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if l.own[name] {
			continue
		}
		asked := module.Version{Path: name, Version: chosen[name]}
		mod := cmp.Or(l.replaces[asked], l.replaces[module.Version{Path: name}], asked)
		d := ecosystem.Dependency{Name: mod.Path, Version: mod.Version, Direct: direct[name], Digest: strings.Join(digests[mod], " "), Script: ecosystem.NoScript}
		if mod.Version == "" {
			d.Name, d.Version, d.Source, d.Foreign = name, asked.Version, mod.Path, ecosystem.FromFolder
		} else if !(request{name: mod.Path, version: mod.Version}).pinned() {
			d.Foreign = "no proxy could have its name and version"
		}
		all = append(all, d)
	}
	return all, nil
}

// Private implements ecosystem.Registry. A name that Go tells the checksum
// database is public. If that is off, a proxy that has a credential is asked without it.
func (p *proxy) Private(ctx context.Context, pkg mirror.Download) (string, error) {
	if p.err != nil {
		return "", p.err
	}
	if module.MatchPrefixPatterns(p.host.NoSumDB, pkg.Name) || module.MatchPrefixPatterns(p.host.NoProxy, pkg.Name) {
		return "GOPRIVATE, GONOSUMDB or GONOPROXY covers it", nil
	}
	for _, s := range p.sources {
		if p.host.public(pkg.Name) || s.local != "" || s.access.Authorization(s.address, s.address) == "" {
			continue
		}
		name, _ := module.EscapePath(pkg.Name) // Both are well formed, or it would be foreign.
		at, _ := module.EscapeVersion(pkg.Version)
		response, err := p.get(ctx, s, pkg.Name, "/"+name+"/@v/"+at+".info")
		if errors.Is(err, mirror.ErrWithheld) {
			return "its proxy serves it only with a credential", nil
		} else if err != nil {
			return "", err
		}
		return "", response.Body.Close()
	}
	return "", nil
}

// Scripts implements ecosystem.Registry. A module has none.
func (*proxy) Scripts(context.Context, string) map[string]ecosystem.Script { return nil }
