package cargo

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
)

// Limits on what is read.
const (
	maxManifest  = 4 << 20
	maxLockfile  = 64 << 20
	maxManifests = 500
)

// workspace is a project's folder, with the crates around it.
type workspace struct {
	ecosystem.Project
	// root is the folder of the lockfile, and manifests has those within it, by their folders.
	root      string
	manifests map[string]*manifest
	// lockfile is empty if there is none.
	lockfile string
	locked   []locked
	// host is the toolchain's folder on the host, if it is there.
	host string
}

type manifest struct {
	Package struct {
		Rust any `toml:"rust-version"`
	}
	Workspace *struct {
		Default []string `toml:"default-members"`
		Exclude []string
		Package struct {
			Rust string `toml:"rust-version"`
		}
		tables
	}
	tables
	Target                    map[string]tables
	Bin, Test, Bench, Example []struct{ Name string }
}

// tables has the dependencies, each a version or a table.
type tables struct {
	Dependencies map[string]any
	Dev          map[string]any `toml:"dev-dependencies"`
	Build        map[string]any `toml:"build-dependencies"`
}

type locked struct{ Name, Version, Source, Checksum string }

func readTOML(ctx context.Context, tree ecosystem.Tree, file string, limit int64, into any) (bool, error) {
	return ecosystem.Read(ctx, tree, file, limit, func(text []byte) error { return ecosystem.ParseTOML(text, into) })
}

func readWorkspace(ctx context.Context, project ecosystem.Project) (*workspace, error) {
	w := &workspace{Project: project, root: project.Dir, manifests: map[string]*manifest{}}
	for dir := range ecosystem.Upward(project.Dir) {
		m := new(manifest)
		if _, err := readTOML(ctx, project.Head, path.Join(dir, "Cargo.toml"), maxManifest, m); err != nil {
			return nil, err
		}
		w.manifests[dir] = m
		if m.Workspace != nil && !slices.ContainsFunc(m.Workspace.Exclude, func(own string) bool { return plain.Within(project.Dir, path.Join(dir, own)) }) {
			w.root = dir
		}
		if m.Workspace != nil {
			break
		}
	}
	for _, file := range project.Paths {
		if dir := path.Dir(file); path.Base(file) == "Cargo.toml" && plain.Within(dir, w.root) && w.manifests[dir] == nil && len(w.manifests) < maxManifests {
			w.manifests[dir] = new(manifest)
			_, _ = readTOML(ctx, project.Head, file, maxManifest, w.manifests[dir]) // It may be a test's fixture. If not, Cargo says what is wrong.
		}
	}
	var lock struct{ Package []locked }
	found, err := readTOML(ctx, project.Head, path.Join(w.root, "Cargo.lock"), maxLockfile, &lock)
	if found {
		w.lockfile, w.locked = path.Join(w.root, "Cargo.lock"), lock.Package
	}
	return w, err
}

// wanted maps the crates that the manifests name to their registries, which are empty for the default one.
func (w *workspace) wanted() map[string]string {
	all := map[string]string{}
	for _, m := range w.manifests {
		every := append(slices.Collect(maps.Values(m.Target)), m.tables)
		if m.Workspace != nil {
			every = append(every, m.Workspace.tables)
		}
		for _, t := range every {
			for name, spec := range plain.Merge(t.Dependencies, t.Dev, t.Build) {
				fields, _ := spec.(map[string]any)
				renamed, _ := fields["package"].(string)
				registry, _ := fields["registry"].(string)
				all[cmp.Or(renamed, name)] = cmp.Or(registry, all[cmp.Or(renamed, name)])
			}
		}
	}
	return all
}

// ofDefault reports whether a lockfile's source is the default registry, which it names by the repository of its index.
func ofDefault(source string) bool {
	return strings.HasPrefix(source, "registry+") && strings.HasSuffix(source, "/rust-lang/crates.io-index")
}

// dependencies lists the lockfile's or, with none, what was served.
func (w *workspace) dependencies(served []mirror.Download) (all []ecosystem.Dependency) {
	wanted, entries := w.wanted(), w.locked
	for _, d := range served {
		if w.lockfile == "" {
			entries = append(entries, locked{Name: d.Name, Version: d.Version, Source: "served"})
		}
	}
	for _, l := range entries {
		registry, direct := wanted[l.Name]
		d := ecosystem.Dependency{Name: l.Name, Version: l.Version, Direct: direct, Script: ecosystem.NoScript}
		if l.Checksum != "" {
			d.Digest = "sha256-" + l.Checksum
		}
		switch {
		case l.Source == "":
			continue
		case l.Source == "served" && registry == "", ofDefault(l.Source):
		default:
			d.Source, d.Foreign = ecosystem.WithoutLogins(l.Source), "it comes from git or from another registry"
		}
		all = append(all, d)
	}
	return all
}

// targets lists the files without which a manifest cannot be read, by their paths from the project's folder.
func (w *workspace) targets() (files []string) {
	for dir, m := range w.manifests {
		names := []string{"src/lib.rs", "src/main.rs"}
		for folder, targets := range map[string][]struct{ Name string }{"src/bin": m.Bin, "tests": m.Test, "benches": m.Bench, "examples": m.Example} {
			for _, t := range targets {
				names = append(names, path.Join(folder, t.Name+".rs"), path.Join(folder, t.Name, "main.rs"))
			}
		}
		for _, name := range names {
			if relative, _ := filepath.Rel(w.Dir, path.Join(dir, name)); w.Head.Has(path.Join(dir, name)) && !strings.Contains(relative, "\n") {
				files = append(files, "./"+relative)
			}
		}
	}
	slices.Sort(files)
	return files
}
