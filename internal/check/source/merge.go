package source

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Merge returns the merge of the head into the base: the head itself when it already contains the base, and the base
// when that contains the head. Conflicts, no base and no common history are InputErrors.
func (r *Repo) Merge(ctx context.Context) (*Commit, error) {
	if r.Base == nil {
		return nil, badInput("--merge needs a base, and %s has no default branch; name one with --base", r.Name)
	}
	if m := r.uploaded; m != nil && m.Merge == "" {
		return nil, badUpload("it holds no merge")
	} else if m != nil {
		return r.commit(ctx, m.Merge)
	}
	fork, err := r.MergeBase(ctx)
	switch {
	case err != nil:
		return nil, err
	case fork == nil:
		return nil, badInput("commit %.12s shares no history with %s, so they cannot be merged; deepen a shallow clone, or leave --merge out", r.Head.ID, r.BaseRef)
	case fork == r.Base:
		return r.Head, nil
	case fork == r.Head:
		return r.Base, nil
	}

	// Sealed, git knows no merge driver, filter or signing program that an attribute could call for.
	g := r.store.sealedGit()
	out, err := g.output(ctx, "", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", r.Base.ID, r.Head.ID)
	tree, conflicts, _ := strings.Cut(strings.TrimSuffix(out, "\x00"), "\x00")
	switch {
	case exited(err, 1) && isHex(tree):
		return nil, badInput("commit %.12s conflicts with %s in %s; resolve that in the pull request, or leave --merge out",
			r.Head.ID, r.BaseRef, someOf(strings.Split(conflicts, "\x00")))
	case exited(err, 129), said(err, "unknown rev --write-tree"):
		return nil, fmt.Errorf("--merge needs git 2.38 or later; install it (%w)", err)
	case err != nil:
		return nil, fmt.Errorf("merging with %s: %w", r.BaseRef, err)
	}

	// The same two commits always give the same merge, dated like the later of them.
	date, err := g.output(ctx, "", "log", "--max-count=1", "--format=%ct", r.Base.ID, r.Head.ID, "--")
	if err != nil {
		return nil, fmt.Errorf("merging with %s: %w", r.BaseRef, err)
	}
	seconds, _ := strconv.ParseUint(date, 10, 32)
	return r.newCommit(ctx, tree, int64(seconds), "Merge "+r.Head.ID+" into "+r.Base.ID, r.Base.ID, r.Head.ID)
}

// newCommit gives the same commit for the same arguments, on any machine.
func (r *Repo) newCommit(ctx context.Context, tree string, seconds int64, message string, parents ...string) (*Commit, error) {
	who := fmt.Sprintf("cordon <cordon@cordon.invalid> %d +0000", seconds)
	text := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %[3]s\n\n%s\n", tree, strings.Join(parents, "\nparent "), who, message)
	id, err := r.store.sealedGit().output(ctx, text, "hash-object", "-t", "commit", "-w", "--stdin")
	if err != nil {
		return nil, err
	}
	return r.commit(ctx, id)
}

func someOf(paths []string) string {
	const most = 10
	var quoted []string
	for _, path := range paths[:min(len(paths), most)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", path))
	}
	if len(paths) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(quoted, ", ")
}
