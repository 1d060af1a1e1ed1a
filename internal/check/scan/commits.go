package scan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/check/source"
	"cordon/internal/plain"
	"cordon/internal/report"
)

const (
	// maxTotal bounds the text that one scan holds.
	maxTotal = 256 << 20
	// maxFollowed bounds the links that are followed through other links, which takes a process for each.
	maxFollowed = 100
)

// Result is what a scan found.
type Result struct {
	Findings []report.Finding
	// Gaps say what was not read.
	Gaps []string
}

// Commits scans what head has changed. With no before, every file counts as new.
func Commits(ctx context.Context, before, head *source.Commit) (result Result) {
	head = head.Copy()
	if before == nil {
		before = new(source.Commit)
	}
	files, changed, holdsChange := map[string]*File{}, []string{}, map[string]bool{".": true}
	for _, change := range head.ChangesSince(before) {
		files[change.Path], changed = &File{Path: change.Path}, append(changed, change.Path)
		for dir := path.Dir(change.Path); !holdsChange[dir]; dir = path.Dir(dir) {
			holdsChange[dir] = true
		}
	}
	for _, e := range head.Files() {
		if len(changed) > 0 && files[e.Path] == nil && !e.IsSymlink() && holdsChange[home(e.Path)] && watched(e.Path) {
			files[e.Path] = &File{Path: e.Path, Unchanged: true}
		}
	}

	names, total, followed := slices.Sorted(maps.Keys(files)), 0, 0
	err := head.ReadEach(ctx, names, func(e source.Entry, r io.Reader) error {
		f := files[e.Path]
		content, whole, err := read(e.Path, r)
		total += len(content)
		switch {
		case e.IsSymlink():
			f.Link = string(content)
			target := strings.ToLower(path.Join(path.Dir(e.Path), f.Link))
			followed++
			f.Leaves = path.IsAbs(f.Link) || plain.Within(target, "..") || plain.Within(target, ".git") || followed <= maxFollowed && head.LeadsOut(ctx, e.Path)
		case total > maxTotal && len(triggersOf(e.Path)) == 0 || total > 2*maxTotal:
			result.Gaps = append(result.Gaps, quote(e.Path)+" (the changes are too large)")
			delete(files, e.Path)
		default:
			f.After = content
			if f.Unchanged {
				f.Before = content
			}
			if !whole {
				result.Gaps = append(result.Gaps, fmt.Sprintf("%s past its first %d MiB", quote(e.Path), maxFile>>20))
			}
		}
		return err
	})
	total = 0
	err = cmp.Or(err, before.ReadEach(ctx, changed, func(e source.Entry, r io.Reader) (err error) {
		if f := files[e.Path]; f != nil && !e.IsSymlink() && total < maxTotal {
			f.Before, _, err = read(e.Path, r)
			total += len(f.Before)
		}
		return err
	}))
	if err != nil {
		return Result{Gaps: []string{fmt.Sprintf("the changed files (%v)", err)}}
	}
	var all []File
	for _, name := range names {
		if f := files[name]; f != nil {
			all = append(all, *f)
		}
	}
	result.Findings = Files(all)
	return result
}
