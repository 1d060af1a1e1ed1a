package pnpm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

const lockfileName = "pnpm-lock.yaml"

// lockfile is pnpm-lock.yaml. From pnpm 11 a first document may lock pnpm
// itself, and the last is the project's.
type lockfile struct {
	text    []byte
	version string
	entries []node.Locked
	// scripted is empty from version 9, which no longer records it.
	scripted []string
	// copiesFolder says that a package is injected, or a `file:` folder.
	copiesFolder bool
}

// readLockfile returns an empty one if the folder has none.
func readLockfile(ctx context.Context, tree ecosystem.Tree, dir string) (lock lockfile, found bool, err error) {
	found, err = ecosystem.Read(ctx, tree, path.Join(dir, lockfileName), node.MaxLockfileSize, lock.parse)
	return lock, found, err
}

var (
	// Version 5 writes /name/1.0.0_peers, 6 /name@1.0.0(peers) and 9 name@1.0.0.
	// The first two may have a registry's host before the slash.
	oldKey = regexp.MustCompile(`^[^/]*/((?:@[^/]+/)?[^/@]+)[/@]([^_(]+)`)
	newKey = regexp.MustCompile(`^((?:@[^/]+/)?[^/@]+)@([^(]+)`)
)

func (l *lockfile) parse(text []byte) error {
	file, err := node.DecodeYAML(text)
	if err != nil {
		return err
	}
	l.text, l.version = text, node.Field[string](file, "lockfileVersion")
	if l.version == "" {
		return fmt.Errorf("it has no lockfileVersion; run `pnpm install` and commit %s", lockfileName)
	}
	pattern := newKey
	if l.version[0] == '5' || l.version[0] == '6' {
		pattern = oldKey
	}
	imported := importedVersions(file)
	packages := node.Field[map[string]any](file, "packages")
	for _, key := range slices.Sorted(maps.Keys(packages)) {
		p, entry := packages[key], node.Locked{Package: node.Package{Name: key}}
		if m := pattern.FindStringSubmatch(key); m != nil {
			entry.Package = node.Package{Name: m[1], Version: m[2]}
		}
		entry.Name, entry.Version = cmp.Or(node.Field[string](p, "name"), entry.Name), cmp.Or(node.Field[string](p, "version"), entry.Version)
		entry.Source = source(node.Field[any](p, "resolution"))
		l.copiesFolder = l.copiesFolder || node.Field[string](node.Field[any](p, "resolution"), "type") == "directory"
		entry.Elsewhere = !node.Platform{OS: node.Field[any](p, "os"), CPU: node.Field[any](p, "cpu"), Libc: node.Field[any](p, "libc")}.Here()
		entry.Digest = node.Field[string](node.Field[any](p, "resolution"), "integrity")
		entry.Indirect = entry.Source == "" && !imported[entry.String()]
		if pattern == oldKey {
			entry.Script = ecosystem.ScriptIf(node.Field[string](p, "requiresBuild") == "true")
		}
		l.entries = append(l.entries, entry)
		if node.Field[string](p, "requiresBuild") == "true" && !entry.Elsewhere {
			l.scripted = append(l.scripted, entry.String())
		}
	}
	return nil
}

// importedVersions returns what the project's own folders get, as "name@version".
func importedVersions(file map[string]any) map[string]bool {
	imported := map[string]bool{}
	// Before version 9, a project with no workspaces is not listed under importers.
	for _, importer := range append(slices.Collect(maps.Values(node.Field[map[string]any](file, "importers"))), file) {
		for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies"} {
			for name, value := range node.Field[map[string]any](importer, kind) {
				version, _ := value.(string)
				version = cmp.Or(version, node.Field[string](value, "version"))
				// The first two are an alias.
				for _, m := range [][]string{oldKey.FindStringSubmatch(version), newKey.FindStringSubmatch(version), oldKey.FindStringSubmatch("/" + name + "@" + version)} {
					if m != nil {
						imported[m[1]+"@"+m[2]] = true
					}
				}
			}
		}
	}
	return imported
}

func source(resolution any) string {
	field := func(key string) string { return node.Field[string](resolution, key) }
	switch kind := field("type"); {
	case kind == "git" && strings.HasPrefix(field("repo"), "http"):
		return "git+" + field("repo") + "#" + field("commit")
	case kind == "git":
		return field("repo") + "#" + field("commit")
	case kind == "directory":
		return "file:" + field("directory")
	case kind != "":
		return "a download of type " + kind
	case !strings.Contains(field("tarball"), ":"):
		return "" // None, or a path within the registry.
	}
	return field("tarball")
}

var (
	tarballField  = regexp.MustCompile(`tarball: ['"]?(https?://[^\s,}'"]+)['"]?`)
	checksumField = regexp.MustCompile(`(?m)^pnpmfileChecksum:.*\n`)
)

// forSandbox returns the lockfile with each download pointed at the mirror or at
// the host's copy of a commit, and without the checksum of the ignored pnpmfile.
// Versions and digests stay as they are.
func (l *lockfile) forSandbox() string {
	replacements := map[string]string{}
	for _, entry := range l.entries {
		if _, ok := node.FromRegistry(entry.Package, entry.Source); ok {
			replacements[entry.Source] = fmt.Sprintf("tarball: %q", entry.InMirror()) // From 11.5.2, pnpm wants the address that the mirror lists.
		} else if git, ok := node.GitOf(entry.Source); ok && git.Commit != "" {
			replacements[entry.Source] = fmt.Sprintf("type: git, repo: %q, commit: %q", "file://"+git.Dir(), git.Commit)
		}
	}
	return tarballField.ReplaceAllStringFunc(checksumField.ReplaceAllString(string(l.text), ""), func(field string) string {
		return cmp.Or(replacements[tarballField.FindStringSubmatch(field)[1]], field)
	})
}

// majors lists the releases of pnpm that take the lockfile as it is and run on
// that Node.js, the likeliest first.
func (l *lockfile) majors(nodeVersion string) []uint64 {
	switch {
	case l.version == "5.4":
		return []uint64{7}
	case strings.HasPrefix(l.version, "5"):
		return []uint64{6}
	case strings.HasPrefix(l.version, "6"), l.version == "" && node.Satisfies(nodeVersion, "<18.12"):
		return []uint64{8}
	case oldChecksum.Match(l.text):
		return []uint64{9, 10}
	case strings.HasPrefix(string(l.text), "---"):
		return []uint64{12, 11, 10}
	}
	return []uint64{10, 9, 12, 11}
}

// oldChecksum matches the digests that pnpm 9 wrote, and that 10 takes for stale.
var oldChecksum = regexp.MustCompile(`(?m)^(    hash|packageExtensionsChecksum): (\w{26}|\w{32})\r?$`)
