package python

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
)

const uvLock, pyLock = "uv.lock", "pylock.toml"

// lockfiles is in order of preference.
var lockfiles = []string{uvLock, "poetry.lock", "pdm.lock", pyLock, "Pipfile.lock"}

type lockfile struct {
	// file is empty if there is none. ignored lists the others of the folder.
	file     string
	ignored  []string
	packages []locked
}

// locked is an entry of any of them.
type locked struct {
	Name, Version string
	Marker        string
	// Markers is Poetry's, for all groups or for each.
	Markers                         any
	Source, VCS, Directory, Archive map[string]any
	Git                             string
	Sdist                           artifact
	Wheels, Files                   []artifact
}

type artifact struct {
	Hash   string
	Hashes map[string]string
}

func (p *project) readLock(ctx context.Context) error {
	for _, name := range lockfiles {
		if p.Has(name) && p.lock.file != "" {
			p.lock.ignored = append(p.lock.ignored, name)
		} else if p.Has(name) {
			p.lock.file = name
		}
	}
	if p.lock.file == "" {
		return nil
	}
	_, err := p.readFile(ctx, p.lock.file, maxLockfile, func(text []byte) (err error) {
		var file struct{ Package, Packages []locked }
		if p.lock.file == "Pipfile.lock" {
			file.Package, err = parsePipfileLock(text)
		} else {
			err = ecosystem.ParseTOML(text, &file)
		}
		p.lock.packages = slices.Concat(file.Package, file.Packages)
		return err
	})
	for i := range p.lock.packages {
		p.lock.packages[i].Name = normalize(p.lock.packages[i].Name)
	}
	return err
}

func parsePipfileLock(text []byte) (all []locked, err error) {
	type entries map[string]struct {
		Version, Markers, Git string
		Hashes                []string
	}
	var file struct{ Default, Develop entries }
	err = json.Unmarshal(text, &file)
	merged := plain.Merge(file.Develop, file.Default)
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		entry := merged[name]
		one := locked{Name: name, Version: strings.TrimLeft(entry.Version, "="), Marker: entry.Markers, Git: entry.Git}
		for _, hash := range entry.Hashes {
			one.Files = append(one.Files, artifact{Hash: hash})
		}
		all = append(all, one)
	}
	return all, err
}

// folder is where an entry lies in the repository, or is empty.
func (l locked) folder() string {
	if kind := table[string](l.Source, "type"); kind == "directory" || kind == "file" {
		return table[string](l.Source, "url")
	}
	return cmp.Or(table[string](l.Source, "editable"), table[string](l.Source, "directory"), table[string](l.Source, "virtual"), table[string](l.Source, "path"), table[string](l.Directory, "path"))
}

// address is where an entry comes from if that is no index, or is empty.
func (l locked) address() string {
	if table[string](l.Source, "type") == "legacy" || l.folder() != "" {
		return ""
	}
	return cmp.Or(table[string](l.Source, "git"), table[string](l.Source, "url"), table[string](l.VCS, "url"), table[string](l.Archive, "url"), l.Git)
}

// hashes returns its files' digests, each as algorithm:value.
func (l locked) hashes() (all []string) {
	for _, file := range slices.Concat(l.Wheels, l.Files, []artifact{l.Sdist}) {
		if sum := file.Hashes["sha256"]; sum != "" {
			file.Hash = "sha256:" + sum
		}
		if digest.MatchString(file.Hash) {
			all = append(all, file.Hash)
		}
	}
	return all
}

var digest = regexp.MustCompile(`^sha(?:256|384|512):[0-9a-f]+$`)

// pins has a line for each entry that an index serves. A name that has several versions and nothing to choose by has none.
func (f lockfile) pins() (all []string) {
	versions := map[string]int{}
	for _, l := range f.packages {
		versions[l.Name]++
	}
	for _, l := range f.packages {
		line, marker := l.Name+"=="+l.Version, l.Marker
		if versions[l.Name] > 1 {
			marker = cmp.Or(marker, table[string](l.Markers), table[string](l.Markers, "main"))
			if marker == "" {
				continue
			}
		}
		if marker != "" {
			line += "; " + marker
		}
		for _, hash := range l.hashes() {
			line += " --hash=" + hash
		}
		if l.folder() == "" && l.address() == "" && nameOf(line) != "" && !strings.ContainsAny(line, "\r\n") {
			all = append(all, line)
		}
	}
	return all
}

// dependencies lists what the lockfile has or, with none, what was served or is pinned.
func (p *project) dependencies(served []mirror.Download) (all []ecosystem.Dependency) {
	direct := p.direct()
	add := func(d ecosystem.Dependency) {
		d.Direct, d.Script = direct[d.Name], ecosystem.NoScript
		all = append(all, d)
	}
	for _, l := range p.lock.packages {
		d := ecosystem.Dependency{Name: l.Name, Version: l.Version, Digest: strings.ReplaceAll(strings.Join(l.hashes(), " "), ":", "-")}
		switch {
		case l.folder() != "":
			continue
		case l.address() != "":
			d.Source, d.Foreign = ecosystem.WithoutLogins(l.address()), "it comes from git or from another address"
		}
		add(d)
	}
	if p.lock.file != "" {
		return all
	}
	seen := map[string]bool{}
	for _, d := range served {
		seen[d.Name] = true
		add(ecosystem.Dependency{Name: d.Name, Version: d.Version})
	}
	// An index takes malware down, so that it is asked for and never served.
	for _, line := range p.wants.requirements {
		match := requirement.FindStringSubmatch(line)
		if pin := pinned.FindStringSubmatch(match[3]); pin != nil && !seen[normalize(match[1])] {
			add(ecosystem.Dependency{Name: normalize(match[1]), Version: pin[1]})
		}
	}
	return all
}

// direct holds the names that the project's own files ask for.
func (p *project) direct() map[string]bool {
	all := slices.Concat(p.wants.requirements, p.declared(""), p.grouped("dev"))
	for group := range p.manifest.Groups {
		all = append(all, texts(p.manifest.Groups[group])...)
	}
	for _, extra := range p.wants.extras {
		all = append(all, p.declared(extra)...)
	}
	names := map[string]bool{}
	for _, line := range all {
		names[nameOf(line)] = true
	}
	return names
}
