package job

import (
	"context"
	"path"
	"strings"

	"cordon/internal/check/source"
)

// TestChanged reports whether the test command means something else than in an earlier commit, or might if that is nil.
func (p *Plan) TestChanged(ctx context.Context, before *source.Commit) (bool, error) {
	dir, command, test := p.Settings.Workdir, p.TestCommand(), p.Recipe.Test
	words := command
	if test.Expand != nil {
		expanded, err := test.Expand(ctx, command)
		if err != nil {
			return false, err
		}
		words = expanded
	}
	for _, word := range strings.FieldsFunc(words, func(r rune) bool { return strings.ContainsRune(" \t\n\"';&|()", r) }) {
		scripts := []string{word}
		if word == "make" {
			scripts = []string{"Makefile", "makefile", "GNUmakefile"}
		} else if path.Ext(word) != ".sh" {
			continue
		}
		for _, script := range scripts {
			if file := path.Join(dir, script); before != nil && source.ObjectOf(before, file) != source.ObjectOf(p.Commit, file) {
				return true, nil
			}
		}
	}
	if test.Changed == nil {
		return false, nil
	}
	return test.Changed(ctx, tree(before), command)
}
