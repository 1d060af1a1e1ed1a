package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A history is what the sandbox's .git gets beyond its one commit.
type history struct {
	pack    string // the path, without the extension, of the commits, their trees and the tags
	tags    string // as in packed-refs
	shallow string // the commits whose parents are unknown, one to a line
	hasBase bool   // the base is among the commits
}

const refLine = "--format=%(objectname) %(refname)"

// addHistory packs the commits that lead up to c, and the tags on them. Their trees come too, for git log PATH.
func (x *completion) addHistory(ctx context.Context, c *Commit) error {
	h, err := x.packHistory(ctx, c)
	switch {
	case err != nil:
		x.miss(".git", "the history", err)
	case h.shallow != "" && h.tags == "":
		x.miss(".git", "the history", errors.New("the repository is a shallow clone with no tag in reach; run git fetch --unshallow --tags in it"))
	}
	c.checkout.history = h
	return ctx.Err()
}

func (r *Repo) packHistory(ctx context.Context, c *Commit) (*history, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// This store sees both the check's objects and the fetched history.
	s, err := r.newStore(c.ID)
	if err != nil {
		return nil, err
	}
	shallow, err := r.store.shallow()
	if err != nil {
		return nil, err
	}
	alternates := filepath.Join(r.store.dir, "objects") + "\n"
	var tagged git
	switch {
	case r.uploaded != nil:
		tagged = r.store.git()
	case r.remote == nil:
		tagged = r.folder.git
	default:
		full, err := r.fetchHistory(ctx, c)
		if err != nil {
			return nil, err
		}
		tagged, alternates = full.git(), alternates+filepath.Join(full.dir, "objects")+"\n"
		shallow, err = full.stillShallow(ctx, shallow)
		if err != nil {
			return nil, err
		}
	}
	tags, err := tagged.output(ctx, "", "for-each-ref", refLine, "refs/tags")
	if err != nil {
		return nil, err
	}
	err = errors.Join(s.write("objects/info/alternates", alternates), s.write("packed-refs", lines(tags)),
		s.write("shallow", lines(strings.Join(shallow, "\n"))))
	if err != nil {
		return nil, err
	}
	return s.packHistory(ctx, c.ID, c.checkout.origin.base, shallow)
}

func (s *store) packHistory(ctx context.Context, id, base string, shallow []string) (*history, error) {
	g := s.git()
	tags, err := g.output(ctx, "", "for-each-ref", refLine, "--merged="+id, "refs/tags")
	if err != nil {
		return nil, err
	}
	h, tips := &history{tags: lines(tags)}, []string{id}
	for line := range strings.Lines(tags) {
		tag, _, _ := strings.Cut(line, " ")
		tips = append(tips, tag)
	}
	objects, err := g.output(ctx, lines(strings.Join(tips, "\n")),
		"rev-list", "--objects", "--no-object-names", "--filter=blob:none", "--missing=allow-any", "--stdin")
	if err != nil {
		return nil, err
	}
	slices.Sort(shallow)
	for object := range strings.SplitSeq(objects, "\n") {
		h.hasBase = h.hasBase || object == base
		if _, cut := slices.BinarySearch(shallow, object); cut {
			h.shallow += object + "\n"
		}
	}
	h.pack, err = s.pack(ctx, lines(objects))
	if err != nil {
		return nil, err
	}
	return h, nil
}

// fetchHistory uses a store of its own, since one that was fetched without files can never be trusted to have them.
func (r *Repo) fetchHistory(ctx context.Context, c *Commit) (*store, error) {
	s, err := r.newStore(c.ID)
	if err != nil {
		return nil, err
	}
	server := &remote{store: s, address: r.remote.address, refspecs: r.remote.refspecs, used: r.diskUse, noFiles: !filepath.IsAbs(r.remote.address)}
	for _, g := range r.remote.logins {
		g.where = s.git().where
		server.logins = append(server.logins, g)
	}
	ids := []string{r.Head.ID}
	if c != r.Head && r.Base != nil {
		ids = append(ids, r.Base.ID)
	}
	return s, server.deepen(ctx, fullHistory, ids, "+refs/tags/*:refs/tags/*")
}

// stillShallow returns the cuts that remain once s has been added to a store that has the given ones.
func (s *store) stillShallow(ctx context.Context, cuts []string) ([]string, error) {
	remaining, err := s.shallow()
	if err != nil {
		return nil, err
	}
	// Asking s for a commit by name could make an older git fetch it, so list what it has.
	known, err := s.git().output(ctx, "", "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
	unknown := map[string]bool{}
	for _, id := range cuts {
		unknown[id] = true
	}
	for id := range strings.SplitSeq(known, "\n") {
		delete(unknown, id)
	}
	return slices.AppendSeq(remaining, maps.Keys(unknown)), err
}

func (s *store) shallow() ([]string, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, "shallow"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading where history ends: %w", err)
	}
	return strings.Fields(string(text)), nil
}

// lines ends text with a newline, unless it is empty.
func lines(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}
