package source

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/forge"
)

// maxMoves is how many redirects of a repository cordon follows.
const maxMoves = 3

// fullHistory, as a depth, is git's own "no limit".
const fullHistory = 1<<31 - 1

// What git says, in the C locale, for each cause that cordon tells apart.
var (
	saysRefused = []string{"Authentication failed", "could not read Username", "could not read Password",
		"returned error: 401", "returned error: 403", "Permission denied ("}
	saysNoRepository = []string{"' not found", "epository not found", "could not be found", "not exported",
		"does not appear to be a git repository", "is this a git repository?", "returned error: 410"}
	saysRedirect = "returned error: 30"
	saysNoRef    = []string{"couldn't find remote ref", "invalid refspec", "not our ref", "unadvertised object",
		"Unable to find", "no such remote ref"}
	saysMalformed = []string{"fsck error", "in tree entry", "too-short tree", "bad tree object", "not a tree",
		"not a blob", "maximum allowed tree depth"}
)

// A remote is a server that fills a store. Only its processes ever hold the credential.
type remote struct {
	store    *store
	address  string
	user     *url.Userinfo // the credential that address was given with
	route    *route        // nil if git finds the way itself
	logins   []git
	withheld bool         // there is a token, but not for this server
	used     func() int64 // the bytes that count towards the limit on fetches
	noFiles  bool         // ask the server for commits and trees alone
	refspecs []string     // of the fetch that found the commits
	whole    bool         // the server's history is all here, so deepening is pointless
}

var fetching = []setting{
	{"fetch.unpackLimit", "1"}, // one pack is quicker to write and to measure than loose objects
	{"fetch.writeCommitGraph", "false"},
	{"http.lowSpeedLimit", "1"}, // a silent server must not hold a check for ever
	{"http.lowSpeedTime", "120"},
}

// connect makes the target's server the remote. config is a local target's own.
func (r *Repo) connect(ctx context.Context, address string, user *url.Userinfo, config []setting) (err error) {
	withheld := forge.Origin(address) != "" && r.req.TokenFor(address) != r.req.Token
	r.remote = &remote{store: r.store, address: address, user: user, used: r.store.diskUse, withheld: withheld}
	g := r.store.git().with(fetching...).with(config...)
	if r.req.PublicOnly {
		to, err := r.publicRoute(ctx, g, address)
		if err != nil {
			return err
		}
		g, r.remote.address, r.remote.route = to.git, to.address, to
	}
	r.remote.logins, err = logins(ctx, g, r.remote.address, user, r.req)
	return err
}

// publicRoute is the way to the target's server under PublicOnly.
func (r *Repo) publicRoute(ctx context.Context, g git, address string) (*route, error) {
	l, err := parseLocation(address)
	if err != nil {
		return nil, err
	}
	x, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	return x.route(ctx, g, l, true, resolveChosen)
}

func (r *remote) run(ctx context.Context, args ...string) (out string, err error) {
	for _, g := range r.logins {
		out, err = g.output(ctx, "", args...)
		if !said(err, saysRefused...) {
			break
		}
	}
	return out, err
}

// fetch gets refspecs to that depth, or whole from a server that cannot cut history.
func (r *remote) fetch(ctx context.Context, depth int, refspecs []string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := limits.fetchBytes
	measure := func() {
		if r.used() > limit {
			stop(badInput("the fetch from %s is over the limit of %s; clone it yourself and check that folder", displayURL(r.address), size(limit)))
		}
	}
	go func() {
		for ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
			measure()
		}
	}()

	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--update-shallow"}
	if r.noFiles {
		args = append(args, "--filter=blob:none")
	}
	what := append([]string{"--", r.address}, refspecs...)
	cut := []string{"--depth=" + strconv.Itoa(depth)}
	_, err := r.run(ctx, slices.Concat(args, cut, what)...)
	if r.store.format == sha1Format && said(err, "mismatched algorithms", "does not support our object format") {
		err = r.store.create(sha256Format)
		if err == nil {
			_, err = r.run(ctx, slices.Concat(args, cut, what)...)
		}
	}
	if said(err, "does not support shallow") {
		depth = fullHistory
		_, err = r.run(ctx, slices.Concat(args, what)...)
	}
	measure()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.whole = err == nil && depth == fullHistory
	return err
}

// deepen fetches more of the commits' history: by ID, since the refs may have moved; by ref for a server that serves only its tips.
func (r *remote) deepen(ctx context.Context, depth int, ids []string, more ...string) error {
	err := r.fetch(ctx, depth, slices.Concat(more, ids))
	if said(err, saysNoRef...) {
		err = r.fetch(ctx, depth, slices.Concat(more, r.refspecs))
	}
	return r.explain(err)
}

// A listing is what a server has.
type listing struct {
	ids           map[string]string // by ref
	defaultBranch string
}

func (r *remote) list(ctx context.Context) (listing, error) {
	out, err := r.run(ctx, "ls-remote", "--symref", "--", r.address)
	l := listing{ids: map[string]string{}}
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if branch, ok := strings.CutPrefix(id, "ref: refs/heads/"); ok && ref == "HEAD" {
			l.defaultBranch = branch
		} else if isHex(id) && !strings.HasSuffix(ref, "^{}") {
			l.ids[ref] = id
		}
	}
	return l, err
}

// explain sorts a failure into the user's doing and everything else.
func (r *remote) explain(err error) error {
	name := displayURL(r.address)
	if _, ok := errors.AsType[*gitError](err); !ok {
		return err
	}
	switch {
	case r.withheld && (said(err, saysRefused...) || said(err, saysNoRepository...)):
		return badInput("%s is private or does not exist, and CORDON_GIT_TOKEN goes only to the configured forges and to --git-token-host; "+
			"if the token is for this server, add --git-token-host %s (%v)", name, forge.Origin(r.address), err)
	case said(err, saysRefused...):
		return badInput("%s refused the credentials, or wants some; check the address, and set CORDON_GIT_TOKEN to a token that can read it (%v)", name, err)
	case said(err, saysNoRepository...):
		return badInput("repository %s was not found; check the address, and set CORDON_GIT_TOKEN if it is private (%v)", name, err)
	case said(err, saysMalformed...):
		return badInput("%s sent a malformed commit; it must be rewritten before it can be checked (%v)", name, err)
	}
	return fmt.Errorf("could not fetch from %s; check that git can reach it from this machine, and try again (%w)", name, err)
}
