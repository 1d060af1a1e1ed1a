// Package treetest is a commit's files in memory, for the tests of ecosystems.
package treetest

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

// Tree implements ecosystem.Tree.
type Tree struct {
	// Files maps paths to contents.
	Files map[string]string
}

// Of takes each file's path and then its content.
func Of(pathsAndTexts ...string) *Tree {
	t := &Tree{map[string]string{}}
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		t.Files[pair[0]] = pair[1]
	}
	return t
}

// Has reports whether there is such a file.
func (t *Tree) Has(path string) bool {
	_, ok := t.Files[path]
	return ok
}

// ReadFile refuses what a real commit would.
func (t *Tree) ReadFile(_ context.Context, path string, limit int64) ([]byte, error) {
	switch {
	case !fs.ValidPath(path):
		return nil, errors.New("outside the repository")
	case !t.Has(path):
		return nil, fs.ErrNotExist
	case int64(len(t.Files[path])) > limit:
		return nil, errors.New("over the limit")
	}
	return []byte(t.Files[path]), nil
}
