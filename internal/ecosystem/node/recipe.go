package node

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

// Locked is one entry of a lockfile, whichever manager wrote it.
type Locked struct {
	Package
	// Source is where the lockfile says that it comes from, or empty for the registry.
	Source string
	// Elsewhere says that it is installed only on other platforms.
	Elsewhere bool
	// Digest and Script are as in ecosystem.Dependency.
	Digest string
	Script ecosystem.Script
	// Bundled says that it arrives inside another package's tarball.
	Bundled bool
	// Indirect says that the lockfile shows that no package.json of the project asks for it.
	Indirect bool
	// Wanted holds the ranges that a yarn.lock resolves to it, as "name@range".
	Wanted []string
}

// ReadLock reads a tree's lockfile.
type ReadLock func(ctx context.Context, tree ecosystem.Tree) ([]Locked, error)

// NewRecipe does the part of a recipe that does not depend on the manager. root
// is the folder of the lockfile, and head is what the head's lockfile holds.
func NewRecipe(ctx context.Context, project ecosystem.Project, root string, head []Locked, read ReadLock) (*ecosystem.Recipe, error) {
	return newRecipe(ctx, project, root, nil, head, read)
}

func newRecipe(ctx context.Context, project ecosystem.Project, root string, yarn *Yarn, head []Locked, read ReadLock) (*ecosystem.Recipe, error) {
	recipe := &ecosystem.Recipe{
		Guest: ecosystem.Guest{Env: map[string]string{
			"npm_config_update_notifier": "false", "npm_config_audit": "false", "npm_config_fund": "false",
			"npm_config_fetch_retries": "0", // The mirror retries, and the later stages have no network to wait for.
		}},
		Install: ecosystem.Install{Env: map[string]string{
			"npm_config_registry": MirrorURL, "npm_config_replace_registry_host": "always",
			"npm_config_ignore_scripts": "true", "npm_config_noproxy": MirrorHost,
		}},
		Test: ecosystem.Test{Missing: "package.json has no test script"},
	}
	if err := useNode(ctx, recipe, project, root); err != nil {
		return nil, err
	}
	if prefix, ok := project.Prefixes["node"]; ok {
		recipe.Guest.Env["npm_config_nodedir"] = prefix // Or node-gyp would download the headers.
	} else if len(recipe.Install.Obstacles) == 0 {
		recipe.Install.Obstruct(ecosystem.InstallToolchain, "this is a Node.js project, and there is no node on this machine's PATH")
	}
	chosen, err := Choose(ctx, project)
	if err != nil {
		return nil, err
	}
	chosen.tell(recipe)
	if err := explainFailures(ctx, recipe, project, root, head); err != nil {
		return nil, err
	}
	if manifest, _ := ReadManifest(ctx, project.Head, root); manifest != nil { // Any error has been returned.
		fetchForNpx(recipe, project, root, manifest, head)
	}
	base, err := readBase(ctx, project, root, head, read)
	if err := recipe.Tolerate(err, "A registry credential is sent only for trust_packages, because the base cannot be read"); err != nil {
		return nil, err
	}
	newHosts, seen := map[string]bool{}, map[string]bool{}
	for _, entry := range head {
		if !entry.Elsewhere {
			recipe.Install.Packages++
		}
		if address, ok := FromRegistry(entry.Package, entry.Source); ok {
			if base.hosts != nil && !base.hosts[address.Host] {
				newHosts[address.Host] = true
			}
		} else if entry.Source != "" && !entry.Elsewhere && !strings.HasPrefix(entry.Source, "file:") {
			addSource(recipe, entry, base.repositories, seen)
		}
	}
	public := publicHosts(ctx)
	if len(base.hosts) == 0 || len(newHosts) > 0 && slices.ContainsFunc(slices.Collect(maps.Keys(base.hosts)), public) {
		maps.DeleteFunc(newHosts, func(host string, _ bool) bool { return public(host) })
	}
	if len(newHosts) > 0 {
		recipe.Warn(
			"This pull request changes where a package comes from: its lockfile names %s, and the base's does not. cordon used the configured registry.",
			strings.Join(slices.Sorted(maps.Keys(newHosts)), ", "))
	}

	recipe.Mirror = &ecosystem.Mirror{Host: MirrorHost, BaseUses: base.names, BaseLocks: base.locks, Lists: packumentPath}
	recipe.Inventory = newInventory(project, root, chosen.Name, asInBase(head, base.sources, public))
	registries, err := chooseRegistries(ctx, project, root, yarn)
	registries.pnpm = chosen.Name == "pnpm"
	if err := recipe.Tolerate(err, "Some registries that the base names were not used"); err != nil {
		return nil, err
	}
	for key := range registries.ofHead {
		recipe.Install.Env[envPrefix+key] = MirrorURL
	}
	recipe.Withheld = registries.withheld
	AddExplanation(recipe, registries.explain)
	useRegistry(recipe, head, registries)
	return recipe, nil
}

var packumentPath = regexp.MustCompile(`^/(?:@[^/]+/)?[^/]+$`)

var login = regexp.MustCompile(`(https?://)[^/]*@`)

// baseFacts is what the base commit vouches for.
type baseFacts struct {
	// names holds its packages, and hosts the hosts in its lockfile.
	names, hosts map[string]bool
	// repositories holds the addresses of its git dependencies.
	repositories map[string]bool
	locks        map[mirror.Download]bool
	sources      map[Package]string
}

func readBase(ctx context.Context, project ecosystem.Project, root string, entries []Locked, read ReadLock) (baseFacts, error) {
	if project.Base == nil {
		return baseFacts{}, nil
	}
	facts := baseFacts{locks: map[mirror.Download]bool{}, sources: map[Package]string{}}
	if project.Base != project.Head {
		var err error
		entries, err = read(ctx, project.Base)
		if err != nil {
			return facts, err
		}
	}
	if len(entries) == 0 {
		// With no lockfile, the base vouches for the packages that it names.
		manifest, err := ReadManifest(ctx, project.Base, root)
		if err != nil {
			return facts, err
		}
		for _, name := range cmp.Or(manifest, &Manifest{}).fromRegistry {
			entries = append(entries, Locked{Package: Package{Name: name}})
		}
	}
	facts.names, facts.hosts, facts.repositories = map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		address, fromRegistry := FromRegistry(entry.Package, entry.Source)
		if fromRegistry {
			facts.hosts[address.Host], facts.sources[entry.Package] = true, entry.Source
		} else if git, ok := GitOf(entry.Source); ok {
			facts.repositories[git.URL] = true
		}
		if fromRegistry || entry.Source == "" {
			facts.names[entry.Name], facts.locks[mirror.Download(entry.Package)] = true, true
		}
	}
	return facts, nil
}
