package check

import (
	"context"
	"fmt"
	"path"
	"strings"

	"cordon/internal/check/source"
)

// judgeUnreadable lets the exit code decide, unless the pull request chose the command that gave it.
func (x *execution) judgeUnreadable(ctx context.Context, command string) error {
	const unreadable = "the test command exited with code 0 but printed no counts that cordon can read"
	if x.repo.Base == x.repo.Head {
		return nil
	}
	before, err := x.before(ctx)
	changed := false
	if err == nil {
		changed, err = x.testChanged(ctx, before, command)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s, and the test script could not be compared with the base's: %w", unreadable, err)
	case changed && before == nil:
		return fmt.Errorf("%s, and there is no base to compare the test script with", unreadable)
	case changed:
		return fmt.Errorf("%s, and this pull request changed the test script", unreadable)
	}
	return nil
}

// before returns the commit without the pull request's changes, or nil.
func (r *run) before(ctx context.Context) (*source.Commit, error) {
	if r.Merge {
		return r.repo.Base, nil
	}
	return r.repo.MergeBase(ctx)
}

func (x *execution) testChanged(ctx context.Context, before *source.Commit, command string) (bool, error) {
	dir := x.settings.Workdir
	words, err := x.recipe.Expand(ctx, command)
	if err != nil {
		return false, err
	}
	for _, word := range strings.FieldsFunc(words, func(r rune) bool { return strings.ContainsRune(" \t\n\"';&|()", r) }) {
		scripts := []string{word}
		if word == "make" {
			scripts = []string{"Makefile", "makefile", "GNUmakefile"}
		} else if path.Ext(word) != ".sh" {
			continue
		}
		for _, script := range scripts {
			if file := path.Join(dir, script); before != nil && objectOf(before, file) != objectOf(x.commit, file) {
				return true, nil
			}
		}
	}
	return x.recipe.TestChanged(ctx, tree(before), command)
}

// sameKindOfProject keeps a pull request from passing with another language's
// tests in place of the base's.
func (x *execution) sameKindOfProject(ctx context.Context) error {
	if x.settings.Test != nil || x.recipe.Displaced == nil {
		return nil
	}
	return x.recipe.Displaced(ctx)
}
