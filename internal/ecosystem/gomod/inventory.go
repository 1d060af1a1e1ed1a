package gomod

import (
	"cmp"
	"context"
	"go/version"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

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
		File: path.Join(l.root, file),
		List: func(ctx context.Context, _ []mirror.Download) ([]ecosystem.Dependency, error) {
			return l.list(ctx, tree)
		},
		Registry: func(ctx context.Context, _ *mirror.Mirror) ecosystem.Registry {
			return &inquiry{h, sync.OnceValue(func() *host { return askHost(ctx, "GOENV=off", "GOPROXY=", "GOSUMDB=") })}
		},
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
	if release := goRelease.FindStringSubmatch(cmp.Or(strings.TrimPrefix(l.suggested, "default"), l.need)); release != nil {
		all = append(all, ecosystem.Dependency{Name: standardLibrary, Version: "v" + release[1] + cmp.Or(release[2], ".0"), Direct: true, Standard: true, Script: ecosystem.NoScript})
	}
	return all, nil
}

// standardLibrary is its name in OSV's records.
const standardLibrary = "stdlib"

var goRelease = regexp.MustCompile(`^go(\d+\.\d+)(\.\d+)?`)

// inquiry is what the audit asks of the host's settings.
type inquiry struct {
	*host
	// defaults holds Go's own settings, which name the public proxy and database.
	defaults func() *host
}

// Private implements ecosystem.Registry. A proxy cannot say which of its modules
// are public, and asking the checksum database would give the name away. So a name
// counts as public only if this machine tells it to a public service anyway.
func (q inquiry) Private(_ context.Context, pkg mirror.Download) (string, error) {
	if pkg.Name == standardLibrary {
		return "", nil
	} else if err := cmp.Or(q.err, q.defaults().err); err != nil {
		return "", err
	}
	switch public := q.defaults(); {
	case module.MatchPrefixPatterns(q.NoSumDB+","+q.NoProxy+","+q.host.Private, pkg.Name):
		return "GOPRIVATE, GONOSUMDB or GONOPROXY covers it", nil
	case strings.HasPrefix(q.firstProxy(), "https:") && q.firstProxy() == public.firstProxy():
		return "", nil
	case q.SumDB != "off" && q.SumDB == public.SumDB && q.NoSumDB != "":
		// With no such patterns the database shows nothing: a complete go.sum spares Go from asking it.
		return "", nil
	}
	return "it does not come from the public proxy, and this machine's settings do not show it to be public", nil
}
