package treetest

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"cordon/internal/ecosystem"
)

// Project is the root of a tree that is its own base.
func (t *Tree) Project() ecosystem.Project {
	paths := slices.Sorted(maps.Keys(t.Files))
	return ecosystem.Project{Head: t, Base: t, Dir: ".", Paths: paths, BasePaths: paths}
}

// Spellings returns the tree as it is, and as editors on Windows save it.
func (t *Tree) Spellings() map[string]*Tree {
	all := map[string]*Tree{}
	for name, spell := range map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"CRLF and BOM": func(text string) string { return "\ufeff" + strings.ReplaceAll(text+"\n\n", "\n", "\r\n") },
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return encoded
		},
	} {
		all[name] = Of()
		for file, text := range t.Files {
			all[name].Files[file] = spell(text)
		}
	}
	return all
}
