package source

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"cordon/internal/forge"
)

func TestAdmit(t *testing.T) {
	req := Request{PublicOnly: true, TokenHosts: []string{"http://git.test:3000"}, Forge: forge.Settings{GitLabServer: "https://lab.test/sub"}}
	for _, c := range []struct {
		address, addrs string
		admitted       bool
	}{
		{"https://any.test/r", "8.8.8.8", true},
		{"https://any.test/r", "8.8.8.8 10.0.0.1", false},
		{"https://any.test/r", "::ffff:127.0.0.1", false},
		{"git://any.test/r", "fe80::1", false},
		{"git@any.test:r", "8.8.8.8", false},
		{"https://lab.test/r", "10.0.0.1", true},
		{"https://lab.test:8443/r", "10.0.0.1", false},
		{"git@lab.test:r", "10.0.0.1", true},
		{"ssh://lab.test:23/r", "10.0.0.1", false},
		{"http://git.test:3000/r", "10.0.0.1", true},
		{"http://git.test/r", "10.0.0.1", false},
	} {
		l, err := parseLocation(c.address)
		must(t, err)
		var addrs []netip.Addr
		for addr := range strings.FieldsSeq(c.addrs) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		if err := req.admit(l, addrs); (err == nil) != c.admitted {
			t.Errorf("%+v: got %v", c, err)
		}
		must(t, Request{}.admit(l, addrs))
	}
}

func TestPublicOnlyTarget(t *testing.T) {
	isolate(t)
	p := newProject(t)
	private := (&server{api: gitHubAnswer("release", p.pull, "")}).start(t, p.dir)
	home := (&server{intercept: func(w http.ResponseWriter, r *http.Request) bool {
		for prefix, to := range map[string]string{"/o/r.git/renamed": "/o/r.git", "/o/r.git/gone": private.repo()} {
			if rest, ok := strings.CutPrefix(r.RequestURI, prefix); ok {
				http.Redirect(w, r, to+rest, http.StatusMovedPermanently)
				return true
			}
		}
		return false
	}}).start(t, p.dir)
	forges := forge.Settings{GitHubServer: home.url}

	targets := map[string]string{
		string(p.dir): "may not name a path", "file://" + string(p.dir): "may not name a path",
		private.repo(): "no public address", private.url + "/o/r/pull/7": "no public address",
		strings.Replace(private.repo(), "127.0.0.1", "localhost", 1): "no public address",
		home.repo() + "/gone": "redirects to another server",
	}
	for target, words := range targets {
		_, err := try(t, Request{Target: target, Forge: forges, PublicOnly: true})
		fails(t, err, words)
	}
	if private.count("") != 0 {
		t.Errorf("a private server saw %q", private.seen)
	}
	for target := range targets {
		fetch(t, Request{Target: target, Forge: forges})
	}
	expect(t, fetch(t, Request{Target: home.repo() + "/renamed", Forge: forges, PublicOnly: true}), p.main, p.main, "main")
	expect(t, fetch(t, Request{Target: private.url + "/o/r/pull/7", TokenHosts: private.listed(), PublicOnly: true}), p.pull, p.release, "release")
}

func TestPublicOnlyHoldsWhateverThePermitAllows(t *testing.T) {
	isolate(t)
	lib, d := newRepo(t), newLFSRepo(t)
	id := lib.commit(t, "file", "lib")
	private := (&server{}).start(t, lib)
	d.link(t, "lib", private.repo(), id)
	files, downloads := storage(t, d, "127.0.0.1")
	home := (&server{intercept: batchAPI(files + "/%s?needs=ticket")}).start(t, d)
	req := Request{Target: home.repo(), Forge: forge.Settings{GitHubServer: home.url}, PublicOnly: true}
	extras := Extras{Permit: allow(private.url).permit, Omit: func(path string) bool { return path != "lib" && path != "b.bin" }}

	r := fetch(t, req)
	complete(t, r, r.Head, extras, "b.bin", "no public address", "lib", "no public address")
	_, err := r.Pinned(t.Context(), private.repo(), id, true, extras.Permit)
	if fails(t, err, "no public address"); private.count("") != 0 || downloads.Load() != 0 {
		t.Errorf("private servers saw %q and %d downloads", private.seen, downloads.Load())
	}
	req.PublicOnly = false
	r = fetch(t, req)
	complete(t, r, r.Head, extras)
	holds(t, r.Head, "lib/file", "lib")
	holds(t, r.Head, "b.bin", sound)
}

func TestBaseVouched(t *testing.T) {
	isolate(t)
	p := newProject(t)
	s := (&server{api: gitHubAnswer("main", p.pull, "")}).start(t, p.dir)
	clone := p.clone(t)
	clone.git(t, "remote", "set-url", "origin", s.repo())
	pull := Request{Target: string(clone), PR: 7, Forge: forge.Settings{GitHubServer: s.url}}
	vouched := func(req Request, want bool) {
		t.Helper()
		if got := fetch(t, req).BaseVouched; got != want {
			t.Errorf("%s: got %v", req.Target, got)
		}
	}
	vouched(Request{Target: string(p.dir)}, true)
	vouched(Request{Target: "file://" + string(p.dir)}, true)
	vouched(uploadOf(t, packed(t, pull, false, Extras{})), true)
	vouched(Request{Target: s.repo(), Trusted: true}, false)
	vouched(pull, true)
	p.commit(t, "who", "a base that the clone has not seen")
	vouched(pull, true)
}

func TestTokenGoesOnlyWhereItIsFor(t *testing.T) {
	own, listed := forge.Settings{GitLabServer: "https://lab.test"}, []string{"https://git.test"}
	for i, c := range []struct {
		req     Request
		to, not string
	}{
		{Request{}, "https://github.com/o/r", "https://other.test/o/r"},
		{Request{}, "https://gitlab.com/o/r", "http://gitlab.com/o/r"},
		{Request{Forge: own}, "https://lab.test/o/r", "https://github.com/o/r"},
		{Request{Forge: own, TokenHosts: listed}, "https://lab.test/o/r", "https://lab.test:8443/o/r"},
		{Request{TokenHosts: listed}, "https://git.test/o/r", "https://github.com/o/r"},
		{Request{TokenHosts: []string{"http://git.test"}}, "http://git.test/o/r", "http://sub.git.test/o/r"},
		{Request{Forge: own, TokenHosts: listed}.Unattended(""), "https://git.test/o/r", "https://lab.test/o/r"},
	} {
		c.req.Token = token
		if c.req.TokenFor(c.to) != token || c.req.TokenFor(c.not) != "" {
			t.Errorf("case %d: it must go to %s, and not to %s", i, c.to, c.not)
		}
	}
}
