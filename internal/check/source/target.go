package source

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/forge"
)

const targetForms = "a repository's path, a git URL, owner/repo#N, or a pull or merge request's URL"

var (
	protocols = []string{"file", "git", "http", "https", "ssh"}

	scpLike     = regexp.MustCompile(`^(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[\w:.]+\]):[^:]`)
	userAndPass = regexp.MustCompile(`^[^/@]*:[^@]*@`)
)

// Display names a target as Repo.Name would. It holds no credential, even when the target is malformed.
func Display(target string) string {
	if exists(target) {
		return target
	}
	if ref, ok := forge.Parse(target); ok {
		return ref.Project
	}
	return displayURL(target)
}

// WithNumber is forge.WithNumber, unless the target is a path on this machine.
func WithNumber(target string, pr int) string {
	if exists(target) {
		return target
	}
	return forge.WithNumber(target, pr)
}

func displayURL(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		return userAndPass.ReplaceAllString(address, "")
	}
	// Only a URL that parses, and has no user, can be trusted to have its "@" in the path.
	if u, err := url.Parse(address); err != nil || u.User != nil || u.Opaque != "" {
		rest = rest[strings.LastIndex(rest, "@")+1:]
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	return scheme + "://" + rest
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// splitURL returns an address that is safe among git's arguments, and the HTTP credential that it held.
func splitURL(address string) (string, *url.Userinfo, error) {
	if !strings.Contains(address, "://") {
		if filepath.IsAbs(address) || scpLike.MatchString(address) && !userAndPass.MatchString(address) {
			return address, nil, nil
		}
		return "", nil, badInput("%q is neither a folder nor an address; give %s", displayURL(address), targetForms)
	}
	if strings.HasPrefix(address, "file://") {
		return address, nil, nil
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Host[0] == '-':
		return "", nil, badInput("%q is not a valid URL; check it, and percent-encode any credential in it", displayURL(address))
	case !slices.Contains(protocols, u.Scheme):
		return "", nil, badInput("cannot fetch %q; use one of the protocols %s", displayURL(address), strings.Join(protocols, ", "))
	}
	user := u.User
	u.User, u.RawQuery, u.ForceQuery, u.Fragment = nil, "", false, ""
	if u.Scheme == "ssh" && user != nil {
		u.User, user = url.User(user.Username()), nil
	}
	return u.String(), user, nil
}

// fromURL fetches a target that is not on this machine's disk.
func (r *Repo) fromURL(ctx context.Context, req Request) error {
	ref, named := forge.Parse(req.Target)
	address := req.Target
	switch {
	case named && req.PR != 0 && req.PR != ref.Number:
		return badInput("--pr %d disagrees with the target, which names %s; leave --pr out", req.PR, ref)
	case named:
		r.PR, address = ref.Number, req.Forge.CloneURL(ref)
	case filepath.IsAbs(address):
		return badInput("%q does not exist; give %s", address, targetForms)
	}
	address, user, err := splitURL(address)
	if err != nil {
		return err
	}
	var pull forge.Pull
	if named {
		if u, err := url.Parse(req.Target); err == nil {
			user = u.User
		}
		// With the server, the commit and the branch all given, the forge has nothing to add, and no say in the address.
		if ref.Server == "" || !forge.IsCommit(req.Head) || !strings.HasPrefix(req.Base, "refs/heads/") {
			pull = r.ask(ctx, req, ref, user)
		}
	} else if ref, ok := req.Forge.Locate(address, r.PR); ok {
		pull = r.ask(ctx, req, ref, user)
	}
	if clone, _, err := splitURL(pull.CloneURL); named && err == nil {
		if forge.Origin(clone) != forge.Origin(address) {
			user = nil // it was typed for another host
		}
		address = clone
	}
	if err := r.store.create(sha1Format); err != nil {
		return err
	}
	if r.remote, err = newRemote(ctx, r.store, address, user, req, nil); err != nil {
		return err
	}

	head, base := r.headWant(req.Head, ref.Kind), baseWant(req.Base, pull.Branch)
	if err := r.remote.get(ctx, head, base); err != nil {
		return err
	}
	if r.PR != 0 {
		if err := r.checkHead(head.id, req.Head, pull.Head); err != nil {
			return err
		}
	}
	r.nameBase(base, pull.Branch)
	return r.load(ctx, head.id, base.id)
}

// ask looks a pull request up. A failure is only a warning, since git has the last word on what exists.
func (r *Repo) ask(ctx context.Context, req Request, ref forge.Ref, user *url.Userinfo) forge.Pull {
	token := req.TokenFor(req.Forge.CloneURL(ref))
	if token == "" {
		token = secretOf(user)
	}
	pull, err := req.Forge.Lookup(ctx, ref, token)
	switch {
	case err != nil && req.Base == "":
		r.warn("The default branch is taken as the base, since the forge did not name the target branch: %v.", err)
	case err != nil:
		r.warn("The forge did not confirm the head: %v.", err)
	}
	return pull
}

// nameBase sets BaseRef, and warns if the forge's target branch had to be replaced.
func (r *Repo) nameBase(base *want, branch string) {
	r.BaseRef = base.name
	if base.rev == "" && branch != "" && base.name != branch {
		r.warn("The target branch %q no longer exists, so it is not the base.", branch)
	}
}
