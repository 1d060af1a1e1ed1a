package source

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Permit decides whether the host may connect to a source that a commit names, and returns the addresses to use,
// or an error that names the setting. It may be called concurrently. A nil Permit allows nothing.
type Permit func(ctx context.Context, host string, port uint16) ([]netip.Addr, error)

func (p Permit) ask(ctx context.Context, l location) ([]netip.Addr, error) {
	if p == nil {
		return nil, fmt.Errorf("%s is not an allowed source", l.host)
	}
	addrs, err := p(ctx, l.host, l.port)
	if err == nil && len(addrs) == 0 {
		err = fmt.Errorf("%s has no address that may be used", l.host)
	}
	return addrs, err
}

var (
	// transportKey matches the config that says how to get through the network, and proves nothing to a server.
	transportKey = regexp.MustCompile(`^http\.(?:.+\.)?(?:proxy|proxyauthmethod|proxysslcainfo|sslcainfo|sslcapath|sslbackend|version)$`)
	insteadOfKey = regexp.MustCompile(`^url\.(.+)\.insteadof$`)
)

// A reach is what the user's git config says about getting to servers.
type reach struct {
	req    Request
	config []setting     // all of it, a local target's own included
	own    []setting     // a local target's own
	target location      // where its remote really is; zero if it has none on a server
	user   *url.Userinfo // the credential in the target's URL
}

func (r *Repo) reach(ctx context.Context) (*reach, error) {
	x := &reach{req: r.req}
	var origin string
	if r.folder != nil {
		origin, x.own = r.folder.origin()
	}
	if r.remote != nil {
		origin, x.user = r.remote.address, r.remote.user
	}
	out, err := r.store.git().with(x.own...).output(ctx, "", "config", "--list", "-z")
	if err != nil {
		return nil, fmt.Errorf("reading git's config: %w", err)
	}
	x.config = parseConfig(out)
	if origin != "" {
		x.target, _ = parseLocation(x.rewrite(origin, true))
	}
	if x.target.isWeb() && x.target.user != nil {
		x.user, x.target.user = x.target.user, nil
	}
	return x, nil
}

// parseConfig reads the output of git config -z.
func parseConfig(out string) (all []setting) {
	for line := range strings.SplitSeq(out, "\x00") {
		if key, value, ok := strings.Cut(line, "\n"); ok {
			all = append(all, setting{key, value})
		}
	}
	return all
}

// rewrite applies the insteadOf rules as git would. Unless authorized, it leaves out each rule that brings a credential,
// be it in the URL, in ssh's keys or in the right to read a folder.
func (x *reach) rewrite(address string, authorized bool) string {
	result, longest := address, -1
	for _, s := range x.config {
		m := insteadOfKey.FindStringSubmatch(s.key)
		rest, matches := strings.CutPrefix(address, s.value)
		if m == nil || !matches || len(s.value) <= longest {
			continue
		}
		if l, err := parseLocation(m[1] + rest); authorized || err == nil && l.scheme != "ssh" && l.user == nil {
			result, longest = m[1]+rest, len(s.value)
		}
	}
	return result
}

// A route is one way to a server that a commit names.
type route struct {
	location                // where the connection goes, after the user's rules
	address    string       // what to tell git
	addrs      []netip.Addr // what the Permit gave
	authorized bool
	git        git     // with no credential of cordon's yet
	req        Request // the credentials that may be used
	admit      func(location, []netip.Addr) error
}

// route asks permit about the server that l leads to, and prepares a git that goes only there.
func (x *reach) route(ctx context.Context, g git, l location, authorized bool, permit Permit) (*route, error) {
	actual, err := parseLocation(x.rewrite(l.String(), authorized))
	if err != nil {
		return nil, fmt.Errorf("after git's insteadOf rules, %s", err.Error())
	}
	if actual.user == nil && l.isWeb() && actual.origin() == l.origin() {
		actual.user = l.user
	}
	to := &route{location: actual, address: actual.String(), authorized: authorized, admit: x.req.admit}
	to.addrs, err = permit.ask(ctx, actual)
	if err != nil {
		return nil, err
	}
	if err := to.admit(actual, to.addrs); err != nil {
		return nil, err
	}
	if authorized {
		to.address, to.req = l.String(), x.req // git applies the rules itself
	}
	g.sealed = !authorized
	switch {
	case authorized && actual.origin() == x.target.origin():
		g = g.with(x.own...)
		if to.user == nil && to.isWeb() {
			to.user = x.user
		}
	case authorized:
		if to.req.tokenScope == toTarget {
			to.req.Token = ""
		}
		g = g.with(slices.DeleteFunc(slices.Clone(x.own), func(s setting) bool { return !insteadOfKey.MatchString(s.key) })...)
		fallthrough
	default:
		for _, s := range x.config {
			if transportKey.MatchString(s.key) {
				g = g.with(setting{s.key, expandHome(s.value)})
			}
		}
	}
	if !authorized {
		g = g.with(setting{"http.emptyAuth", "false"}) // or a Kerberos ticket would be offered
	}
	to.git = to.pin(g)
	return to, nil
}

// expandHome does for a path in the user's config what a sealed git cannot.
func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}

// pin keeps git to the permitted addresses. ssh resolves names by its own config, so it cannot be pinned.
func (to *route) pin(g git) git {
	var addrs []string
	for _, addr := range to.addrs {
		addrs = append(addrs, bracketed(addr.String()))
	}
	g = g.with(setting{"fetch.uriProtocols", ""}, setting{"transfer.bundleURI", "false"})
	switch {
	case to.isWeb():
		// The setting for the longest matching URL wins, so these name the whole of it.
		for _, section := range []string{"http.", "http." + to.String() + "."} {
			g = g.with(setting{section + "followRedirects", "false"})
			if _, err := netip.ParseAddr(to.host); err != nil && to.addrs[0].IsValid() {
				g = g.with(setting{section + "curloptResolve", fmt.Sprintf("%s:%d:%s", to.host, to.port, strings.Join(addrs, ","))})
			}
		}
	case to.scheme == "git":
		g.always = []string{fmt.Sprintf("GIT_OVERRIDE_VIRTUAL_HOST=%s:%d", bracketed(to.host), to.port)}
		pinned := fmt.Sprintf("git://%s:%d%s", addrs[0], to.port, to.path)
		g = g.with(setting{"url." + pinned + ".insteadOf", to.address})
		g.sealed = true // the protocol has no use for a credential
	}
	g.always = append(g.always, "GIT_ALLOW_PROTOCOL="+to.scheme)
	return g
}

// credential returns the HTTP credential that the URL itself holds.
func (to *route) credential() *url.Userinfo {
	if !to.isWeb() {
		return nil
	}
	return to.user
}

// whyAnonymous explains the refusal of a fetch that carried no credential.
func (r *Repo) whyAnonymous() error {
	const private = "it is private or does not exist, and cordon sends your credentials "
	if !r.trusted() {
		return errors.New(private + "to what a repository names only if you vouch for that repository; if you do, pass --trust")
	}
	return errors.New(private + "only for URLs that the base uses, " +
		"or a pull request could print any repository that you can read; if you trust it, add it to the base first")
}
