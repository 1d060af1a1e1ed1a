package npm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

// lockfileNames is in npm's order of preference.
var lockfileNames = []string{"npm-shrinkwrap.json", "package-lock.json"}

// lockfile is package-lock.json. Versions 2 and 3 have "packages", by location.
// Version 1 has only "dependencies", nested by name.
type lockfile struct {
	entries map[string]entry
	// legacy says that the file is of version 1.
	legacy bool
	// pathBytes is the length of all locations together.
	pathBytes int
}

type entry struct {
	Name, Version, Resolved  string
	Link, InBundle, Optional bool
	HasInstallScript         bool
	HasShrinkwrap            bool
	Integrity                string
	// script is unknown in a file of version 1.
	script ecosystem.Script
	node.Platform
	// needs names its dependencies of every kind.
	needs []string
	// programs names what it puts in .bin.
	programs []string
}

// object is a JSON object. Decoding into a struct would take "Resolved" for
// "resolved" where npm does not, so that a file could tell each something else.
type object = map[string]any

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
	var file object
	if err := node.DecodeJSON(text, &file); err != nil {
		return err
	}
	l.entries = map[string]entry{}
	packages := node.Field[object](file, "packages")
	if packages == nil {
		l.legacy = len(node.Field[object](file, "dependencies")) > 0
		return l.addLegacy("", file)
	}
	for location, p := range packages {
		e := entry{
			Name: node.Field[string](p, "name"), Version: node.Field[string](p, "version"), Resolved: node.Field[string](p, "resolved"),
			Link: node.Field[bool](p, "link"), InBundle: node.Field[bool](p, "inBundle"), Optional: node.Field[bool](p, "optional"),
			HasInstallScript: node.Field[bool](p, "hasInstallScript"), Integrity: node.Field[string](p, "integrity"),
			Platform: node.Platform{OS: node.Field[any](p, "os"), CPU: node.Field[any](p, "cpu"), Libc: node.Field[any](p, "libc")},
		}
		e.programs = slices.Collect(maps.Keys(node.Field[object](p, "bin")))
		e.HasShrinkwrap = node.Field[any](p, "hasShrinkwrap") != nil
		e.script = ecosystem.ScriptIf(e.HasInstallScript)
		for _, kind := range []string{"dependencies", "optionalDependencies", "peerDependencies"} {
			e.needs = slices.AppendSeq(e.needs, maps.Keys(node.Field[object](p, kind)))
		}
		if err := l.add(location, e); err != nil {
			return err
		}
	}
	return nil
}

func (l *lockfile) add(location string, e entry) error {
	l.pathBytes += len(location)
	switch {
	case len(location) > 4096 || strings.Count(location, "/") > 100:
		return errors.New("it nests a package deeper than the limit of 100 folders and 4,096 bytes")
	case l.pathBytes > node.MaxLockfileSize/4:
		return fmt.Errorf("its packages' paths come to more than the limit of %d MiB", node.MaxLockfileSize/4>>20)
	case strings.ContainsFunc(location, unicode.IsControl) || (location != "" && location != path.Clean(location)):
		// A location may become a word of a command, rm among them.
		return fmt.Errorf("%q is not a place for a package", location)
	}
	l.entries[location] = e
	return nil
}

func (l *lockfile) addLegacy(parent string, fields any) error {
	for name, old := range node.Field[object](fields, "dependencies") {
		e := entry{
			Version: node.Field[string](old, "version"), Resolved: node.Field[string](old, "resolved"),
			InBundle: node.Field[bool](old, "bundled"), Integrity: node.Field[string](old, "integrity"),
		}
		if alias, ok := strings.CutPrefix(e.Version, "npm:"); ok && strings.LastIndexByte(alias, '@') > 0 {
			at := strings.LastIndexByte(alias, '@')
			e.Name, e.Version = alias[:at], alias[at+1:]
		} else if strings.Contains(e.Version, ":") {
			e.Resolved = e.Version
		}
		location := parent + "node_modules/" + name
		if err := l.add(location, e); err != nil {
			return err
		}
		if err := l.addLegacy(location+"/", old); err != nil {
			return err
		}
	}
	return nil
}

func (l *lockfile) has(location string) bool {
	_, ok := l.entries[location]
	return ok
}

// split divides a location into the folder that holds its node_modules, and its name there.
func split(location string) (owner, name string, ok bool) {
	i := strings.LastIndex("/"+location, "/node_modules/")
	if i < 0 {
		return "", "", false
	}
	return location[:max(0, i-1)], location[i+len("node_modules/"):], true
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
	for _, location := range slices.Sorted(maps.Keys(l.entries)) {
		e := l.entries[location]
		if _, name, ok := split(location); ok && !e.Link {
			e.Name, e.InBundle = cmp.Or(e.Name, name), e.InBundle && l.insideDownload(location)
			packages = append(packages, installed{e, location, !here[location]})
		} else if !ok && location != "" {
			folders = append(folders, location)
		}
	}
	return packages, folders
}

// insideDownload tells a dependency's bundle from the project's own, whose
// packages are marked alike but downloaded like any other.
func (l *lockfile) insideDownload(location string) bool {
	for owner, _, _ := split(location); ; {
		outer, _, isPackage := split(owner)
		if !isPackage || !l.entries[owner].InBundle {
			return isPackage
		}
		owner = outer
	}
}

func locked(packages []installed) (all []node.Locked) {
	for _, p := range packages {
		l := node.Locked{
			Package: node.Package{Name: p.Name, Version: p.Version}, Source: p.Resolved, Elsewhere: p.elsewhere,
			Digest: p.Integrity, Script: p.script, Bundled: p.InBundle,
		}
		owner, _, _ := split(p.location)
		_, _, l.Indirect = split(owner)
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
		if _, decided := here[location]; decided {
			return
		}
		here[location] = l.entries[location].Here()
		if here[location] {
			queue = append(queue, location)
		}
	}
	// modules holds the locations in each folder's node_modules, by name.
	modules := map[string]map[string]string{}
	for location, e := range l.entries {
		if !e.Optional {
			add(location)
		}
		if owner, name, ok := split(location); ok {
			if modules[owner] == nil {
				modules[owner] = map[string]string{}
			}
			modules[owner][name] = location
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		// As Node does, take each from the nearest folder above that has it.
		needs := slices.Clone(l.entries[queue[0]].needs)
		for from := queue[0]; len(needs) > 0; from = from[:max(0, strings.LastIndexByte(from, '/'))] {
			if near := modules[from]; near != nil {
				needs = slices.DeleteFunc(needs, func(name string) bool {
					location, ok := near[name]
					if ok {
						add(location)
					}
					return ok
				})
			}
			if from == "" {
				break
			}
		}
	}
	return here
}
