package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/forge"
)

// Pinned fetches one commit, by its full ID, of another repository. inBase says that the base uses this same URL, so
// the user's credentials may be used if the base is trusted. A malformed address, ID or tree is an InputError.
func (r *Repo) Pinned(ctx context.Context, address, commit string, inBase bool, permit Permit) (*Commit, error) {
	l, err := parseLocation(address)
	if err != nil {
		return nil, err
	}
	x, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	c, err := r.fetchPinned(ctx, x, l, strings.ToLower(commit), inBase && r.trusted(), permit)
	if err == nil {
		err = c.list(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// fetchPinned returns a commit that is not listed yet.
func (r *Repo) fetchPinned(ctx context.Context, x *reach, l location, id string, authorized bool, permit Permit) (*Commit, error) {
	if !forge.IsCommit(id) {
		return nil, badInput("%.80q is not the full ID of a commit of %s; pin one", id, l)
	}
	first := l
	if l.scheme == "ssh" {
		first = l.web()
	}
	c, err := r.fetchFrom(ctx, x, first, id, authorized, permit)
	if err != nil && ctx.Err() == nil && l.scheme == "ssh" && authorized {
		overHTTPS := err
		c, err = r.fetchFrom(ctx, x, l, id, authorized, permit)
		if err != nil {
			err = fmt.Errorf("%w; and over ssh, %w", overHTTPS, err)
		}
	}
	if err != nil {
		return nil, err
	}
	c.from = &provenance{remote: l, authorized: authorized}
	return c, nil
}

func (r *Repo) fetchFrom(ctx context.Context, x *reach, l location, id string, authorized bool, permit Permit) (*Commit, error) {
	s, err := r.newStore(id)
	if err != nil {
		return nil, err
	}
	for moves := 0; ; moves++ {
		to, err := x.route(ctx, s.git().with(fetching...), l, authorized, permit)
		if err != nil {
			return nil, err
		}
		found, err := r.fetchID(ctx, s, to, id)
		switch {
		case found != "":
			return &Commit{ID: found, store: s}, nil
		case err == nil:
			return nil, fmt.Errorf("%s has no commit %s; push it there, or pin another", l, id)
		case said(err, saysRedirect) && moves < maxMoves:
			l, err = to.movedTo(ctx)
			if err != nil {
				return nil, err
			}
		case !authorized && (said(err, saysRefused...) || said(err, saysNoRepository...)):
			return nil, fmt.Errorf("%s refused an anonymous fetch: %w", l, r.whyAnonymous())
		case said(err, ""):
			return nil, fmt.Errorf("could not fetch from %s; check that git can read it from this machine (%w)", l, err)
		default:
			return nil, err
		}
	}
}

// fetchID returns the commit that id names, or "" if the server has none.
func (r *Repo) fetchID(ctx context.Context, s *store, to *route, id string) (string, error) {
	logins, err := logins(ctx, to.git, to.address, to.credential(), to.req)
	if err != nil {
		return "", err
	}
	if !to.authorized {
		logins = logins[:1] // the rest rely on the user's helpers
	}
	server := &remote{store: s, address: to.address, logins: logins, used: r.diskUse}
	err = server.fetch(ctx, 1, []string{id})
	if said(err, saysNoRef...) {
		// Some servers hand out only what a ref names.
		err = server.fetch(ctx, fullHistory, []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"})
	}
	if err != nil {
		return "", err
	}
	ids, err := s.git().commits(ctx, id)
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// newStore makes one more repository, in the object format of id. Each source has its own, so that a commit which
// was fetched with a credential is never found by a request that has none.
func (r *Repo) newStore(id string) (*store, error) {
	dir, err := os.MkdirTemp(filepath.Dir(r.store.dir), "more-")
	if err != nil {
		return nil, fmt.Errorf("creating a scratch repository: %w", err)
	}
	s := &store{dir: dir}
	if err := s.create(formatOf(id)); err != nil {
		return nil, err
	}
	r.storesMu.Lock()
	defer r.storesMu.Unlock()
	r.more = append(r.more, s)
	return s, nil
}

func (r *Repo) stores() []*store {
	r.storesMu.Lock()
	defer r.storesMu.Unlock()
	return append([]*store{r.store}, r.more...)
}

func (r *Repo) diskUse() (total int64) {
	for _, s := range r.stores() {
		total += s.diskUse()
	}
	return total
}
