package node

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// maxRanges bounds the ranges that each version of a package is compared with.
const maxRanges = 50

func newInventory(project ecosystem.Project, root, manager string, entries []Locked) *ecosystem.Inventory {
	inventory := new(ecosystem.Inventory)
	if !supported(manager) {
		manager = "npm" // As in Choose.
	}
	for _, lock := range lockfiles {
		if file := path.Join(root, lock.file); lock.manager == manager && project.Head.Has(file) {
			inventory.File, inventory.Format = cmp.Or(inventory.File, file), manager
		}
	}
	inventory.List = func(ctx context.Context, served []mirror.Download) ([]ecosystem.Dependency, error) {
		wants, err := readWants(ctx, project, root)
		if err != nil {
			return nil, err
		}
		all := entries
		if inventory.File == "" {
			all = nil
			for _, download := range served {
				all = append(all, Locked{Package: Package(download)})
			}
		}
		return wants.list(all), nil
	}
	return inventory
}

// wants is what the project's own package.json files say.
type wants struct {
	// members holds their names.
	members map[string]bool
	// ranges holds what they ask of each package, aliases resolved, and written the same as "name@range".
	ranges  map[string][]string
	written map[string]bool
	// needed holds the packages that an install cannot leave out.
	needed map[string]bool
}

func readWants(ctx context.Context, project ecosystem.Project, root string) (*wants, error) {
	dirs, err := Workspaces(ctx, project, root)
	if err != nil {
		return nil, err
	}
	w := &wants{map[string]bool{}, map[string][]string{}, map[string]bool{}, map[string]bool{}}
	for _, dir := range append(dirs, root) {
		manifest, err := ReadManifest(ctx, project.Head, dir)
		if err != nil {
			return nil, err
		}
		fields := cmp.Or(manifest, &Manifest{}).Fields
		w.members[Field[string](fields, "name")] = true
		for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies"} {
			for name, value := range Field[map[string]any](fields, kind) {
				spec, _ := value.(string)
				w.written[name+"@"+spec], w.written[name+"@npm:"+spec] = true, true
				if alias := aliasSpec.FindStringSubmatch(spec); alias != nil && validName(alias[1]) && !versionPattern.MatchString(alias[1]) {
					name, spec = alias[1], strings.TrimPrefix(spec[len(alias[0]):], "@")
				}
				if len(w.ranges[name]) < maxRanges && !slices.Contains(w.ranges[name], spec) {
					w.ranges[name] = append(w.ranges[name], spec)
				}
				// A catalog may give the package another name.
				if !strings.HasPrefix(spec, "workspace:") && !strings.HasPrefix(spec, "catalog:") {
					w.needed[name] = w.needed[name] || kind == "dependencies" || kind == "devDependencies" || strings.ContainsAny(spec, ":/")
				}
			}
		}
	}
	return w, nil
}

func (w *wants) list(entries []Locked) (all []ecosystem.Dependency) {
	matched, listed := map[string]bool{}, map[string]bool{}
	var candidates []int
	for _, entry := range entries {
		d := entry.dependency()
		listed[d.Name] = true
		if d.Foreign == ecosystem.FromFolder && w.members[d.Name] {
			continue
		}
		if entry.Wanted != nil {
			d.Direct = slices.ContainsFunc(entry.Wanted, func(wanted string) bool { return w.written[wanted] })
		} else if !entry.Indirect {
			d.Direct = slices.ContainsFunc(w.ranges[d.Name], func(within string) bool { return Satisfies(d.Version, within) })
		}
		matched[d.Name] = matched[d.Name] || d.Direct
		if !entry.Indirect && w.ranges[d.Name] != nil {
			candidates = append(candidates, len(all))
		}
		all = append(all, d)
	}
	// A tag, an address or an override matches no version.
	for _, i := range candidates {
		all[i].Direct = all[i].Direct || !matched[all[i].Name]
	}
	// Lockfiles leave links out, and one that is stale may leave out anything.
	for _, name := range slices.Sorted(maps.Keys(w.needed)) {
		if !w.needed[name] || listed[name] || w.members[name] {
			continue
		}
		spec := w.ranges[name][0]
		d := ecosystem.Dependency{Name: name, Version: spec, Foreign: "no lockfile gives its version"}
		if strings.ContainsAny(spec, ":/") {
			d = Locked{Package: Package{Name: name}, Source: spec}.dependency()
		}
		d.Direct = true
		all = append(all, d)
	}
	return all
}

var (
	localSource = regexp.MustCompile(`^(file:|link:|portal:|\.{0,2}/)`)
	// urlQuery may hold a token.
	urlQuery = regexp.MustCompile(`\?[^#]*`)
)

func (l Locked) dependency() ecosystem.Dependency {
	d := ecosystem.Dependency{Name: l.Name, Version: l.Version, Digest: l.Digest, Script: l.Script, Bundled: l.Bundled}
	address, fromRegistry := FromRegistry(l.Package, l.Source)
	git, fromGit := GitOf(l.Source)
	d.Source = urlQuery.ReplaceAllString(login.ReplaceAllString(l.Source, "$1"), "")
	switch {
	case l.Source == "" || l.Bundled:
		d.Source = ""
		if !l.Valid() {
			d.Foreign = "no registry could have its name and version"
		}
	case fromRegistry && (strings.HasSuffix(address.Path, "-"+l.Version+".tgz") || strings.Contains(address.Path+"/", "/"+l.Version+"/")):
		d.Source = address.Scheme + "://" + address.Host + address.Path
	case localSource.MatchString(l.Source):
		d.Foreign = ecosystem.FromFolder
	case fromGit:
		d.Foreign = "it comes from git"
		if git.Commit != "" {
			d.Source = git.URL + "#" + git.Commit
		}
	default:
		d.Foreign = "its address is not a registry's for this name and version"
	}
	if d.Version == "" || d.Version == l.Source {
		d.Version = d.Source
	}
	return d
}

// SplitHeading returns the ranges in the heading of a yarn.lock's entry.
func SplitHeading(heading string) (ranges []string) {
	for wanted := range strings.SplitSeq(heading, ",") {
		ranges = append(ranges, strings.Trim(wanted, `" `))
	}
	return ranges
}
