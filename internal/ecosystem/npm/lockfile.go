package npm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

// lockfileNames is in npm's order of preference.
var lockfileNames = []string{"npm-shrinkwrap.json", "package-lock.json"}

// lockfile is package-lock.json. Versions 2 and 3 have Packages, by path.
// Version 1 has only Dependencies, nested by name.
type lockfile struct {
	Packages     map[string]entry
	Dependencies map[string]legacyEntry
	// legacy says that Packages was derived from Dependencies.
	legacy bool
}

type entry struct {
	Name, Version, Resolved  string
	Link, InBundle, Optional bool
	HasInstallScript         bool
	node.Platform
	Dependencies, OptionalDependencies, PeerDependencies map[string]any
}

type legacyEntry struct {
	Version string
	// Resolved is false, not a string, in files from npm 5.
	Resolved     any
	Bundled      bool
	Dependencies map[string]legacyEntry
}

// readLockfile returns nil if the folder has none.
func readLockfile(ctx context.Context, tree ecosystem.Tree, dir string) (*lockfile, error) {
	for _, name := range lockfileNames {
		var lock lockfile
		found, err := ecosystem.Read(ctx, tree, path.Join(dir, name), node.MaxLockfileSize, lock.parse)
		if found || err != nil {
			return &lock, err
		}
	}
	return nil, nil
}

func (l *lockfile) parse(text []byte) error {
	if err := node.DecodeJSON(text, l); err != nil {
		return err
	}
	if l.Packages == nil {
		l.Packages, l.legacy = map[string]entry{}, len(l.Dependencies) > 0
		return l.addLegacy("", l.Dependencies)
	}
	for location := range l.Packages {
		if tooDeep(location) {
			return errTooDeep
		}
	}
	return nil
}

var errTooDeep = errors.New("it nests a package deeper than the limit of 100 folders and 4,096 bytes")

func tooDeep(location string) bool { return len(location) > 4096 || strings.Count(location, "/") > 100 }

func (l *lockfile) addLegacy(parent string, dependencies map[string]legacyEntry) error {
	if tooDeep(parent) {
		return errTooDeep
	}
	for name, old := range dependencies {
		e := entry{Version: old.Version, InBundle: old.Bundled}
		e.Resolved, _ = old.Resolved.(string)
		if alias, ok := strings.CutPrefix(old.Version, "npm:"); ok && strings.LastIndexByte(alias, '@') > 0 {
			at := strings.LastIndexByte(alias, '@')
			e.Name, e.Version = alias[:at], alias[at+1:]
		} else if strings.Contains(old.Version, ":") {
			e.Resolved = old.Version
		}
		location := path.Join(parent, "node_modules", name)
		l.Packages[location] = e
		if err := l.addLegacy(location, old.Dependencies); err != nil {
			return err
		}
	}
	return nil
}

// installed is an entry under some node_modules that is not a link.
type installed struct {
	entry
	location string
	// elsewhere says that it is installed only on other platforms.
	elsewhere bool
}

// contents splits the entries into packages, and the project's own folders
// (workspaces and the like). Both are sorted.
func (l *lockfile) contents() (packages []installed, folders []string) {
	if l == nil {
		return nil, nil
	}
	here := l.neededHere()
	for _, location := range slices.Sorted(maps.Keys(l.Packages)) {
		e := l.Packages[location]
		if i := strings.LastIndex("/"+location, "/node_modules/"); i >= 0 && !e.Link {
			e.Name = cmp.Or(e.Name, location[i+len("node_modules/"):])
			packages = append(packages, installed{e, location, !here[location]})
		} else if i < 0 && location != "" {
			folders = append(folders, location)
		}
	}
	return packages, folders
}

func locked(packages []installed) (all []node.Locked) {
	for _, p := range packages {
		l := node.Locked{Package: node.Package{Name: p.Name, Version: p.Version}, Source: p.Resolved, Elsewhere: p.elsewhere}
		if p.InBundle {
			l.Source = "file:" + p.location // It arrives inside its parent's tarball.
		}
		all = append(all, l)
	}
	return all
}

// neededHere returns the locations that npm fills on this platform: those that
// are not optional, and the optional ones that a package installed here asks for.
func (l *lockfile) neededHere() map[string]bool {
	here := map[string]bool{}
	var queue []string
	add := func(location string) {
		if !here[location] && l.Packages[location].Here() {
			here[location], queue = true, append(queue, location)
		}
	}
	for location, e := range l.Packages {
		if !e.Optional {
			add(location)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		e := l.Packages[queue[0]]
		for _, dependencies := range []map[string]any{e.Dependencies, e.OptionalDependencies, e.PeerDependencies} {
			for name := range dependencies {
				if location, ok := l.resolve(queue[0], name); ok {
					add(location)
				}
			}
		}
	}
	return here
}

// resolve finds the package that Node would load from a location.
func (l *lockfile) resolve(from, name string) (string, bool) {
	for {
		location := strings.TrimPrefix(from+"/node_modules/"+name, "/")
		if _, ok := l.Packages[location]; ok || from == "" {
			return location, ok
		}
		from = from[:max(0, strings.LastIndexByte(from, '/'))]
	}
}
