package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cordon/internal/forge"
)

// defaultRefs are where a server's default branch may be.
var defaultRefs = []string{"HEAD", "refs/heads/main", "refs/heads/master"}

// A want is one commit to get from a server.
type want struct {
	rev     string   // as the user gave it, if they did
	refs    []string // where it may be, best first
	missing error    // nil if the check can go on without it

	from     string // the ref or ID to fetch
	id, name string // the result; empty if it is missing
}

func pullRefs(number int) []string {
	return []string{fmt.Sprintf("refs/pull/%d/head", number), fmt.Sprintf("refs/merge-requests/%d/head", number)}
}

func (r *Repo) headWant(rev string, kind forge.Kind) *want {
	switch {
	case r.PR != 0:
		refs := pullRefs(r.PR)
		if kind == forge.GitLab {
			slices.Reverse(refs) // a mirror may hold another forge's refs/pull
		}
		return &want{refs: refs, missing: badInput("%s"+saysNoPull+"%d (neither %s nor %s); check the number", r.Name, r.PR, refs[0], refs[1])}
	case rev != "":
		return revWant("--head", rev)
	}
	return &want{refs: []string{"HEAD"}, missing: badInput("%s has no default branch; name a commit with --head", r.Name)}
}

func baseWant(rev, branch string) *want {
	switch {
	case rev != "":
		return revWant("--base", rev)
	case branch != "":
		return &want{refs: append([]string{"refs/heads/" + branch}, defaultRefs...)}
	}
	return &want{refs: defaultRefs}
}

func revWant(flag, rev string) *want {
	return &want{rev: rev, refs: []string{rev, "refs/" + rev, "refs/tags/" + rev, "refs/heads/" + rev}, missing: unknownRev(flag, rev)}
}

func unknownRev(flag, rev string) error {
	return badInput("%s %q names no commit of the repository; give a branch, a tag or a commit that it has", flag, rev)
}

// get fetches the wants and fills in their results. As a rule one fetch of each want's first ref does it.
// The server's list of refs, which can be long, is read only to name the default branch or after a miss.
func (r *remote) get(ctx context.Context, wants ...*want) error {
	var listers sync.WaitGroup
	defer listers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	list := sync.OnceValues(func() (listing, error) { return r.list(ctx) })

	plain := true
	for _, w := range wants {
		w.from = w.refs[0]
		plain = plain && !strings.ContainsAny(w.from, ":*") // these would change the refspec's meaning
		if w.from == "HEAD" && w.missing == nil {
			listers.Go(func() { _, _ = list() })
		}
	}
	var err error
	if plain {
		err = r.fetchWants(ctx, 1, wants)
	}
	if !plain || said(err, saysNoRef...) {
		var l listing
		l, err = list()
		if err == nil {
			err = r.search(ctx, l, wants)
		}
	}
	if err != nil {
		return r.explain(err)
	}
	for _, w := range wants {
		switch {
		case w.id == "" && w.missing != nil:
			return w.missing
		case w.rev != "":
			w.name = w.rev
		case w.id != "" && w.missing == nil:
			w.name = strings.TrimPrefix(w.from, "refs/heads/")
			if w.from != "HEAD" {
				continue
			}
			if l, _ := list(); l.defaultBranch != "" {
				w.name = l.defaultBranch
			}
		}
	}
	return nil
}

// search finds each want among the server's refs or, for an ID or an expression such as main~2, in its history.
func (r *remote) search(ctx context.Context, l listing, wants []*want) error {
	if len(l.ids) == 0 {
		return badInput("repository %s is empty; push a commit first", displayURL(r.address))
	}
	var history []string
	for _, w := range wants {
		w.from = ""
		switch i := slices.IndexFunc(w.refs, func(ref string) bool { return l.ids[ref] != "" }); {
		case i >= 0:
			w.from = w.refs[i]
		case isHex(w.rev) || strings.ContainsAny(w.rev, "~^"):
			history = append(history, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
			// A tip that matches is not taken at its word: a stranger can forge a short ID, which git then finds ambiguous.
			for ref, id := range l.ids {
				if strings.HasPrefix(id, strings.ToLower(w.rev)) && !strings.ContainsAny(ref, ":*") {
					history = append(history, fmt.Sprintf("+%s:refs/cordon/tip%d", ref, len(history)))
				}
			}
			if l.ids["HEAD"] != "" {
				history = append(history, "+HEAD:refs/cordon/default")
			}
		case w.missing != nil:
			return w.missing
		}
	}
	if history != nil {
		return r.fetchWants(ctx, fullHistory, wants, history...)
	}
	return r.fetchWants(ctx, 1, wants)
}

func (r *remote) fetchWants(ctx context.Context, depth int, wants []*want, more ...string) error {
	r.refspecs = more
	revs := make([]string, len(wants))
	for i, w := range wants {
		revs[i] = w.rev
		if w.from != "" {
			revs[i] = fmt.Sprintf("refs/cordon/want%d", i)
			r.refspecs = append(r.refspecs, "+"+w.from+":"+revs[i])
		}
	}
	if err := r.fetch(ctx, depth, r.refspecs); err != nil {
		return err
	}
	ids, err := r.store.git().commits(ctx, revs...)
	for i, id := range ids {
		wants[i].id = id
	}
	return err
}
