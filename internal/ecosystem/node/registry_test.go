package node

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"cordon/internal/testbed"

	"github.com/google/go-cmp/cmp"
)

var plainHTTP, withTLS = (*httptest.Server).Start, (*httptest.Server).StartTLS

const withToken = "registry=http://127.0.0.1/npm\n//127.0.0.1/npm/:_authToken=SECRET\n"

// private guards a handler as a registry with no public package does.
func private(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer SECRET" {
			http.Error(w, "SECRET body", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func TestAddressesAreBuiltFromNameAndVersion(t *testing.T) {
	isolate(t)
	s := newServer(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			archive(w, r)
		} else {
			fmt.Fprint(w, `{"versions":{}}`)
		}
	})
	locked := map[string]Package{"/their/prefix/a/-/a-1.0.0.tgz": {"a", "1.0.0"}, "/download/@corp/b/2.0.0/abc": {"@corp/b", "2.0.0"}}
	g := newGuest(t, s, withToken+"@corp:registry=http://127.0.0.2/corp/\n//127.0.0.2/:_authToken=corp", locked, "a", "@corp/b")
	for asked, want := range map[string]string{
		"/a":                              "127.0.0.1/npm/a Bearer SECRET",
		"/a?write=true":                   "127.0.0.1/npm/a Bearer SECRET",
		"/a/-/a-1.0.0-rc.1+b.tgz":         "127.0.0.1/npm/a/-/a-1.0.0-rc.1+b.tgz Bearer SECRET",
		"/their/prefix/a/-/a-1.0.0.tgz":   "127.0.0.1/npm/a/-/a-1.0.0.tgz Bearer SECRET",
		"/JSONStream":                     "127.0.0.1/npm/JSONStream",
		"/@other%2fa":                     "127.0.0.1/npm/@other%2fa",
		"/@corp%2Fb":                      "127.0.0.2/corp/@corp%2fb Bearer corp",
		"/@corp/b/-/@corp/b-2.0.0.tgz":    "127.0.0.2/corp/@corp/b/-/b-2.0.0.tgz Bearer corp",
		"/download/@corp/b/2.0.0/abc?x=y": "127.0.0.2/corp/@corp/b/-/b-2.0.0.tgz Bearer corp",
	} {
		status, _ := g.get(asked)
		if seen := s.drain(); status != http.StatusOK || !slices.Equal(seen, []string{want}) {
			t.Errorf("%s: status %d, and the registry saw %q, want %q", asked, status, seen, want)
		}
	}
	if status, _ := g.get("/@corp/c/-/c-1.0.0.tgz"); status != http.StatusForbidden || s.drain() != nil {
		t.Errorf("a private package that is not trusted: status %d", status)
	}
}

var hostilePaths = []string{
	"/a/../b", "/a/%2e%2e/b", "/a%2f..%2fb", "/a%252f..%252fb", `/a\..\b`, "/a/..;/b", "//b", "/./b", "/A", "/a%00", "/a%0a", "/a%3fb", "/a%23b", "/@a/b", "/@a/..",
	"/a/-/../../b/-/b-1.0.0.tgz", "/a/-/a-1.0.0.tgz/../../../b/-/b-1.0.0.tgz", "/a/-/a-1%2f..%2f..%2f..%2fb.tgz", "/a/-/a-1%252f..tgz", "/a/-/b-1.0.0.tgz",
	"/b/-/a-1.0.0.tgz", "/a/../b/-/b-1.0.0.tgz", "/@b/a/-/a-1.0.0.tgz", "/a/-/a-1%3fb.tgz", "/-/whoami", "/-/npm/v1/tokens", "/http://127.0.0.2/a", "/",
}

// FuzzServe holds that whatever the guest asks, the credential goes only with the files of "a".
func FuzzServe(f *testing.F) {
	for _, target := range append(hostilePaths, "/a", "/a/-/a-1.0.0.tgz") {
		f.Add(target)
	}
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		own := r.RequestURI == "/npm/a" || (path.Dir(r.RequestURI) == "/npm/a/-" && !strings.ContainsAny(r.RequestURI, `%?\;`))
		if sent := r.Header.Get("Authorization") != ""; sent != own || r.Host != "127.0.0.1" || !strings.HasPrefix(path.Clean(r.URL.Path), "/npm/") {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.seen = append(s.seen, r.Host+r.RequestURI)
		}
		archive(w, r)
	}))
	f.Cleanup(s.Close)
	f.Fuzz(func(t *testing.T, target string) {
		if _, err := url.ParseRequestURI(target); err != nil || !strings.HasPrefix(target, "/") || strings.Contains(target, " ") {
			return
		}
		newGuest(t, s, withToken, nil, "a").get(target)
		if wrong := s.drain(); wrong != nil {
			t.Fatalf("%q led to %q", target, wrong)
		}
	})
}

func TestAWithheldDownloadNamesTheKey(t *testing.T) {
	isolate(t)
	g := newGuest(t, newServer(t, plainHTTP, private(archive)), withToken, map[string]Package{"/a/-/a-2.0.0.tgz": {"b", "2.0.0"}}, "a")
	if status, _ := g.get("/a/-/a-1.0.0.tgz"); status != http.StatusOK || g.problems() != "" {
		t.Fatalf("the control got %d: %s", status, g.problems())
	}
	for _, asked := range []string{"/b", "/b/-/b-1.0.0.tgz", "/a/-/a-2.0.0.tgz"} {
		status, body := g.get(asked)
		if status != http.StatusForbidden || !strings.Contains(body, "trust_packages") || strings.Contains(body+g.problems(), "SECRET") {
			t.Errorf("%s: got %d %q", asked, status, body)
		}
	}
	if got := g.Problems(); len(got) != 1 || !strings.Contains(got[0], "download b:") || !strings.Contains(got[0], "trust_packages") {
		t.Errorf("the problems are %q", got)
	}
}

// A package's publisher may choose the address that its registry gives for it.
func TestTheRegistryCannotSendTheCredentialToAnotherPackage(t *testing.T) {
	isolate(t)
	for address, sent := range map[string]bool{
		"/files/a/-/a-1.0.0.tgz?sig=SECRET": true,
		"/download/a/1.0.0/abc":             true,
		"/npm/a/download/a-1.0.0.tgz":       true,
		"/npm/b/-/b-1.0.0.tgz":              false,
		"/npm/b/-/b-1.0.0.tgz?/a/-/a.tgz":   false,
		"/npm/@corp/a/-/a-1.0.0.tgz":        false,
		"/npm/@corp%2fa/-/a-1.0.0.tgz":      false,
		"/npm/b/-/a/-/b-1.0.0.tgz":          false,
		"/npm/a/-/%2e%2e/%2e%2e/b/-/b.tgz":  false,
		"/npm/a/-/..%252f..%252fb.tgz":      false,
		"/npm/a/-/..%5c..%5cb.tgz":          false,
		"/a/1.0.0/b/-/b-1.0.0.tgz":          false,
	} {
		for _, redirects := range []bool{false, true} {
			s := newServer(t, plainHTTP, private(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.RequestURI == "/npm/a":
					fmt.Fprintf(w, `{"versions":{"1.0.0":{"dist":{"tarball":"http://127.0.0.1%s"}}}}`, address)
				case r.RequestURI != "/npm/a/-/a-1.0.0.tgz":
					archive(w, r)
				case redirects:
					w.Header().Set("Location", address)
					w.WriteHeader(http.StatusFound)
				default:
					http.NotFound(w, r)
				}
			}))
			g := newGuest(t, s, withToken, nil, "a")
			status, _ := g.get("/a/-/a-1.0.0.tgz")
			if (status == http.StatusOK) != sent || strings.Contains(g.problems(), "not this package's") == sent {
				t.Errorf("%s, redirect %v: got %d, problems %q", address, redirects, status, g.problems())
			}
		}
	}
}

func TestAPackumentKeepsTheRegistrysAddressesBack(t *testing.T) {
	isolate(t)
	s := newServer(t, plainHTTP, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"name":"@s/a","dist-tags":{"latest":"1.0.0"},"_attachments":{"SECRET":{}},"versions":{
			"1.0.0":{"dependencies":{"b":"^1"},"_resolved":"SECRET","_hasShrinkwrap":true,
				"dist":{"tarball":"http://files.test/SECRET","integrity":"sha512-x","shasum":"y","attestations":{"url":"SECRET","provenance":{"predicateType":"p"}}},"_npmUser":{"trustedPublisher":{"id":"ci"}}},
			"2.0.0":{},"3.0.0":null,"../x":{"dist":{}}}}`)
	})
	_, body := newGuest(t, s, withToken, nil).get("/@s%2fa")
	var got, want any
	_ = json.Unmarshal([]byte(body), &got)
	if err := json.Unmarshal([]byte(`{"name":"@s/a","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"dependencies":{"b":"^1"},"_hasShrinkwrap":true,
		"dist":{"tarball":"`+MirrorURL+`@s/a/-/a-1.0.0.tgz","integrity":"sha512-x","shasum":"y","attestations":{"provenance":{"predicateType":"p"}}},"_npmUser":{"trustedPublisher":{"id":"ci"}}}}}`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAGuessThatIsRedirectedToAPage(t *testing.T) {
	isolate(t)
	s := newServer(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if body, ok := map[string]string{
			"/npm/a": `{"versions":{"1.0.0":{"dist":{"tarball":"a/download/a.tgz"}}}}`, "/npm/a/download/a.tgz": gzipMagic, "/home": "<html>",
		}[r.URL.Path]; ok {
			fmt.Fprint(w, body)
		} else {
			http.Redirect(w, r, "/home", http.StatusFound)
		}
	})
	g := newGuest(t, s, withToken, nil, "a")
	if status, body := g.get("/a/-/a-1.0.0.tgz"); status != http.StatusOK || body != gzipMagic || g.problems() != "" {
		t.Errorf("got %d %q, and the problems %q", status, body, g.problems())
	}
}

func TestPnpmsOwnSettingsAreRead(t *testing.T) {
	isolate(t)
	config := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", config)
	testbed.Files{"pnpm/config.yaml": "\ufeffregistries:\r\n  '@s': https://own.test/\r\n", "pnpm/auth.ini": "//own.test/:_authToken=token\r\n"}.Write(t, config)
	for pnpm, want := range map[bool]string{true: "https://own.test/token", false: ""} {
		rc, err := registryChoice{pnpm: pnpm}.usual()
		testbed.Equal(t, "the registry and its token", []any{rc["@s:registry"] + rc["//own.test/:_authToken"], err}, []any{want, nil})
	}
}

func TestWhatIsAProblem(t *testing.T) {
	isolate(t)
	const tarball, page = "/a/-/a-1.0.0.tgz", "<html>SECRET</html>"
	for _, c := range []struct {
		name, asked string
		// The registry has only the path at, and answers it with body.
		at, body string
		status   int
		problem  string
	}{
		{"gzip", tarball, tarball, gzipMagic + strings.Repeat("x", 9000), 200, ""},
		{"plain tar", tarball, tarball, strings.Repeat("\x00", 257) + "ustar\x0000", 200, ""},
		{"no package", "/a", "", "", 404, ""},
		{"no tarball", tarball, "", "", 404, ""},
		{"no such version", tarball, "/a", `{"versions":{}}`, 404, ""},
		{"unpublished", "/a", "/a", `{"time":{"unpublished":{}}}`, 404, ""},
		{"endless name", "/" + strings.Repeat("a", 215), "/" + strings.Repeat("a", 215), page, 404, ""},
		{"HTML tarball", tarball, tarball, page, 502, "not a package's archive"},
		{"empty tarball", tarball, tarball, "", 502, "not a package's archive"},
		{"HTML packument", "/a", "/a", page, 502, "not a list of versions"},
		{"cut packument", "/a", "/a", `{"versions":{"SECRET`, 502, "not a list of versions"},
		{"error as JSON", "/a", "/a", `{"error":"SECRET"}`, 502, "not a list of versions"},
		{"bad address", tarball, "/a", `{"versions":{"1.0.0":{"dist":{"tarball":"http://h:SECRET/"}}}}`, 502, "not valid"},
		{"scope's setting", "/@bad%2fa", "/@bad/a", `{"versions":{}}`, 502, `"@bad:registry" is not`},
	} {
		s := newServer(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/npm"+c.at {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, c.body)
		})
		g := newGuest(t, s, withToken+"@bad:registry=SECRET", nil, "a")
		status, body := g.get(c.asked)
		if status != c.status || (status == http.StatusOK && body != c.body) || strings.Contains(body+g.problems(), "SECRET") {
			t.Errorf("%s: got %d %.60q, problems %q", c.name, status, body, g.problems())
		}
		if (g.problems() == "") != (c.problem == "") || !strings.Contains(g.problems(), c.problem) {
			t.Errorf("%s: the problems are %q, want %q", c.name, g.problems(), c.problem)
		}
	}
}

func TestFromRegistry(t *testing.T) {
	for _, c := range []struct {
		name, address string
		want          bool
	}{
		{"a", "https://r.test/a/-/a-1.0.0.tgz", true},
		{"a", "http://r.test:8080/api/npm/all//a/-/a-1.0.0.tgz?x#y", true},
		{"a", "https://r.test/a/download/a-1.0.0.tgz", true},
		{"@s/a", "https://r.test/@s%2fa/-/a-1.0.0.tgz", true},
		{"@s/a", "https://r.test/@s/a/-/1.0.0/a-1.0.0.tgz", true},
		{"@s/a", "https://r.test/groups/1/-/packages/npm/@s/a/-/@s/a-1.0.0.tgz", true},
		{"@s/a", "https://r.test/download/@s/a/1.0.0/abc", true},
		{"@s/a", "https://r.test/~/11/@s/a/1.0.0.tgz", true},
		{"a", "https://r.test/b/-/b-1.0.0.tgz", false},
		{"a", "https://r.test/@s/a/-/a-1.0.0.tgz", false},
		{"a", "https://forge.test/owner/a/-/archive/v1/a-v1.tar.gz", false},
		{"a", "https://forge.test/owner/a", false},
		{"a", "git+https://r.test/a/-/a-1.0.0.tgz", false},
		{"..", "https://r.test/../-/..-1.0.0.tgz", false},
	} {
		if _, got := FromRegistry(Package{c.name, "1.0.0"}, c.address); got != c.want {
			t.Errorf("%s at %s: got %v", c.name, c.address, got)
		}
	}
}
