package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// depths are the steps by which history is deepened. Most pull requests fork within the first.
var depths = []int{64, 1024, fullHistory}

// MergeBase returns the commit at which the head left the base, fetching as much history as that takes.
// It returns nil, nil when there is no base or no common history.
func (r *Repo) MergeBase(ctx context.Context) (*Commit, error) {
	if r.Base == nil || r.Base == r.Head {
		return r.Base, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.searched {
		return r.mergeBase, nil
	}
	id, err := r.findMergeBase(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding the merge base with %s: %w", r.BaseRef, err)
	}
	if id != "" {
		r.mergeBase, err = r.commit(ctx, id)
		if err != nil {
			return nil, err
		}
	}
	r.searched = true
	return r.mergeBase, nil
}

func (r *Repo) findMergeBase(ctx context.Context) (string, error) {
	if m := r.uploaded; m != nil && m.NoMergeBase != "" {
		return "", errors.New(m.NoMergeBase)
	} else if m != nil {
		return m.MergeBase, nil
	}
	for step := 0; ; step++ {
		id, err := r.store.git().output(ctx, "", "merge-base", r.Head.ID, r.Base.ID)
		if err != nil && !exited(err, 1) {
			return "", err
		}
		if r.remote == nil || r.remote.whole || step == len(depths) {
			return id, nil
		}
		if cut, err := r.cutAbove(ctx, id); err != nil || !cut {
			return id, err
		}
		if err := r.remote.deepen(ctx, depths[step], []string{r.Head.ID, r.Base.ID}); err != nil {
			return "", err
		}
	}
}

// cutAbove reports whether history ends early on a line that does not pass through candidate, which may be empty.
// A newer common ancestor could hide behind such a cut.
func (r *Repo) cutAbove(ctx context.Context, candidate string) (bool, error) {
	shallow, err := r.store.shallow()
	if len(shallow) == 0 {
		return false, err
	}
	args := []string{"rev-list", "--max-parents=0", r.Head.ID, r.Base.ID}
	if candidate != "" {
		args = append(args, "^"+candidate)
	}
	ends, err := r.store.git().output(ctx, "", append(args, "--")...)
	return slices.ContainsFunc(strings.Fields(ends), func(end string) bool { return slices.Contains(shallow, end) }), err
}

// Behind counts the base's commits that the head lacks. It is 0 if the history at hand does not tell.
func (r *Repo) Behind(ctx context.Context) int {
	if r.Base == nil || r.uploaded != nil {
		return 0
	}
	text, _ := r.store.git().output(ctx, "", "rev-list", "--count", r.Base.ID, "^"+r.Head.ID, "--")
	n, _ := strconv.Atoi(text)
	return n
}
