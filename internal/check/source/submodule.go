package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A module is a gitlink, with what .gitmodules says about it.
type module struct {
	Entry
	name, url string
	skipped   bool // by update = none, as in a developer's checkout
}

// readConfig parses a committed file in git's config format. A missing file is empty.
func (c *Commit) readConfig(ctx context.Context, name string) ([]setting, error) {
	text, err := c.ReadFile(ctx, name, 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	out, err := c.store.sealedGit().output(ctx, string(bytes.TrimPrefix(text, []byte("\ufeff"))), "config", "--file", "-", "--no-includes", "--list", "-z")
	if err != nil {
		return nil, fmt.Errorf("%s is malformed; correct it (%w)", name, err)
	}
	return parseConfig(out), nil
}

// modules returns the gitlinks of c's own tree, even when .gitmodules cannot be read.
func (c *Commit) modules(ctx context.Context) (all []module, err error) {
	for _, e := range c.files {
		if e.IsGitlink() {
			all = append(all, module{Entry: e})
		}
	}
	if all == nil {
		return nil, nil
	}
	config, err := c.readConfig(ctx, ".gitmodules")
	values, names := map[string]string{}, map[string]string{}
	for _, s := range config {
		values[s.key] = s.value
		if name, ok := strings.CutSuffix(s.key, ".path"); ok && strings.HasPrefix(name, "submodule.") {
			names[strings.TrimSuffix(s.value, "/")] = name
		}
	}
	for i := range all {
		if m, section := &all[i], names[all[i].Path]; section != "" {
			m.name, m.url, m.skipped = strings.TrimPrefix(section, "submodule."), values[section+".url"], values[section+".update"] == "none"
		}
	}
	return all, err
}

func (x *completion) addModules(ctx context.Context, c *Commit, prefix string, depth int, base func() *Commit) error {
	modules, unreadable := c.modules(ctx)
	modules = slices.DeleteFunc(modules, func(m module) bool { return m.skipped || x.omits(prefix+m.Path) })
	x.modules += len(modules)
	switch {
	case len(modules) == 0:
		return nil
	case x.modules > limits.modules:
		return overall(fmt.Errorf("it is over the limit of %d submodules", limits.modules))
	case depth >= limits.moduleDepth:
		return overall(fmt.Errorf("submodule %.200q is over the limit of %d levels", prefix+modules[0].Path, limits.moduleDepth))
	}
	from, err := x.locate(ctx, c)
	if err != nil {
		return err
	}
	var trusted []module
	if b := base(); b != nil {
		trusted, _ = b.modules(ctx) // what cannot be read vouches for nothing
	}

	fetched, failures := make([]*Commit, len(modules)), make([]error, len(modules))
	var g errgroup.Group
	g.SetLimit(4)
	for i, m := range modules {
		g.Go(func() error {
			failures[i] = unreadable
			if unreadable == nil {
				fetched[i], failures[i] = x.fetchModule(ctx, from, m, trusted)
			}
			return nil
		})
	}
	_ = g.Wait()

	c.checkout.modules = map[string]*Commit{}
	for i, m := range modules {
		sub := fetched[i]
		if failures[i] != nil {
			x.miss(prefix+m.Path, "a submodule", failures[i])
			continue
		}
		if err := sub.list(ctx); err != nil {
			return fmt.Errorf("submodule %.200q: %w", prefix+m.Path, err)
		}
		c.checkout.modules[m.Path] = sub
		subBase := sync.OnceValue(func() *Commit { return x.baseOf(ctx, from, m, sub, trusted) })
		if err := x.complete(ctx, sub, prefix+m.Path+"/", depth+1, subBase); err != nil {
			return err
		}
	}
	return nil
}

// counterpart finds the base's submodule with the same URL as m, at the same path if there is one.
func counterpart(remote location, m module, trusted []module) (same module, found bool) {
	l, err := remote.resolve(m.url)
	for _, t := range trusted {
		other, otherErr := remote.resolve(t.url)
		if t.url == m.url || err == nil && otherErr == nil && other.String() == l.String() {
			same, found = t, true
			if t.Path == m.Path {
				break
			}
		}
	}
	return same, found
}

// fetchModule returns m's commit, not listed yet. from is that of the repository around it.
func (x *completion) fetchModule(ctx context.Context, from provenance, m module, trusted []module) (*Commit, error) {
	if m.url == "" {
		return nil, errors.New(".gitmodules gives no URL for it; add one, or remove the gitlink")
	}
	same, authorized := counterpart(from.remote, m, trusted)
	l, unusable := from.remote.resolve(m.url)
	authorized = authorized && x.trusted()
	own := &provenance{authorized: authorized}
	if unusable == nil {
		own.remote = l
	}
	if c := x.uploadedModule(m.Object); c != nil {
		own.gitDir, c.from = x.store.dir, own
		return c, nil
	}
	// The folder's name is the base's, so the head cannot choose which of the user's clones is read.
	if authorized && same.Path == m.Path && from.gitDir != "" && filepath.IsLocal(same.name) && !hasControl(same.name) {
		own.gitDir = filepath.Join(from.gitDir, "modules", same.name)
		if c := x.borrowed(ctx, own.gitDir, m.Object); c != nil {
			c.from = own
			return c, nil
		}
	}
	if unusable != nil {
		return nil, unusable
	}
	c, err := x.fetchPinned(ctx, x.reached, l, m.Object, authorized, x.Permit)
	if err == nil {
		c.from = own
	}
	return c, err
}

// borrowed returns a commit that a clone on this machine has, or nil.
func (r *Repo) borrowed(ctx context.Context, gitDir, id string) *Commit {
	if !exists(filepath.Join(gitDir, "objects")) {
		return nil
	}
	s, err := r.newStore(id)
	if err != nil || s.borrow(gitDir) != nil {
		return nil
	}
	if ids, err := s.git().commits(ctx, id); err != nil || ids[0] != id {
		return nil
	}
	return &Commit{ID: id, store: s}
}

// baseOf returns the version of a submodule that the base pins, or nil. Only that one vouches for the URLs inside
// it: on a forge, anyone's fork can put a commit within reach of the submodule's own URL.
func (x *completion) baseOf(ctx context.Context, from provenance, m module, sub *Commit, trusted []module) *Commit {
	same, found := counterpart(from.remote, m, trusted)
	switch {
	case !found:
		return nil
	case same.Object == m.Object:
		return sub
	}
	c, err := x.fetchModule(ctx, from, same, trusted)
	if err != nil || c.list(ctx) != nil {
		return nil
	}
	return c
}
