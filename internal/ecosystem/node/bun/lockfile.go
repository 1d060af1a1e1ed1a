package bun

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

const lockfileName = "bun.lock"

type lockfile struct {
	// text is empty if there is none.
	text    string
	entries []node.Locked
}

func readLockfile(ctx context.Context, tree ecosystem.Tree, dir string) (lock lockfile, err error) {
	_, err = ecosystem.Read(ctx, tree, path.Join(dir, lockfileName), node.MaxLockfileSize, func(text []byte) error {
		lock.text = string(text)

		// It is JSON with trailing commas. Each entry is a list, whose first item says what the others are.
		var file struct{ Packages map[string][]any }
		value, err := ecosystem.ParseJSON(text)
		if err == nil {
			value.Standardize()
			err = json.Unmarshal(value.Pack(), &file)
		}
		for _, key := range slices.Sorted(maps.Keys(file.Packages)) {
			if entry, ok := parseEntry(file.Packages[key]); ok {
				lock.entries = append(lock.entries, entry)
			}
		}
		return err
	})
	return lock, err
}

func parseEntry(items []any) (entry node.Locked, ok bool) {
	texts := node.Strings(items)
	if len(texts) == 0 || len(texts[0]) < 2 {
		return entry, false
	}
	name, spec, _ := strings.Cut(texts[0][1:], "@")
	entry.Package = node.Package{Name: texts[0][:1] + name, Version: spec}
	switch {
	case strings.HasPrefix(spec, "workspace:"), strings.HasPrefix(spec, "link:"), strings.HasPrefix(spec, "root:"):
		return entry, false
	case !entry.Valid() && strings.Contains(spec, ":"):
		entry.Source = spec
	case !entry.Valid():
		entry.Source = "file:" + spec
	case len(items) == 4:
		entry.Source, _ = items[1].(string)
		entry.Digest, _ = items[3].(string)
		entry.Bundled = node.Field[bool](items[2], "bundled")
		entry.Elsewhere = !node.Platform{OS: node.Field[any](items[2], "os"), CPU: node.Field[any](items[2], "cpu")}.Here()
	}
	return entry, true
}

// forSandbox returns the lockfile with the mirror's addresses. For an entry that has none, some versions of Bun ask the default registry.
func (l lockfile) forSandbox() string {
	var pairs []string
	for _, entry := range l.entries {
		if _, ok := node.FromRegistry(entry.Package, entry.Source); ok || entry.Source == "" {
			start := `["` + entry.Name + "@" + entry.Version + `", "`
			pairs = append(pairs, start+entry.Source+`"`, start+entry.InMirror()+`"`)
		}
	}
	return strings.NewReplacer(pairs...).Replace(l.text)
}
