package gomod

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/host/hostnet"
	"cordon/internal/testbed"
)

// isolate gives a test none of the machine's Go settings, and a module cache of its own.
func isolate(t *testing.T) {
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOAUTH", "GOVCS"} {
		t.Setenv(name, "")
	}
	cache := t.TempDir()
	for name, value := range map[string]string{"GOENV": "off", "GOPROXY": "off", "GOSUMDB": "off", "GOMODCACHE": cache, "NETRC": filepath.Join(cache, "netrc")} {
		t.Setenv(name, value)
	}
	t.Cleanup(func() {
		// The go command leaves its folders read-only.
		testbed.Must(t, filepath.WalkDir(cache, func(name string, _ os.DirEntry, _ error) error { return os.Chmod(name, 0o700) }))
	})
}

// ask makes one request as a sandbox would, with the host's settings as they are now.
func ask(t *testing.T, target string, trusted ...string) (status int, body, problems string) {
	m := mirror.New(hostnet.System{}, func(name string) bool { return name == sumDBName || slices.Contains(trusted, name) })
	defer m.Close()
	w := httptest.NewRecorder()
	newProxy(m, askHost(t.Context()), "").serve(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w.Code, w.Body.String(), strings.Join(m.Problems(), "\n")
}

const depMod = "/dep.test/a/@v/v1.0.0.mod"

func TestFallbacks(t *testing.T) {
	isolate(t)
	empty, broken, locked := testbed.NewGoProxy(t), testbed.NewGoProxy(t), testbed.NewGoProxy(t).Protect("hunter2")
	broken.Break(http.StatusTeapot)
	for name, c := range map[string]struct {
		first, noSumDB string
		goesOn         bool
		problem        string
	}{
		"not found":           {" " + empty.URL + "/ ,,", "", true, ""},
		"a fault and a comma": {broken.URL + ",", "", false, "418"},
		"a fault and a pipe":  {broken.URL + "|", "", true, ""},
		"withheld and public": {locked + ",", "", true, ""},
		"withheld, private":   {locked + "|", "dep.test", false, "trust_packages"},
		"direct ends it":      {"direct,", "", false, "trust_packages"},
		"no address":          {"hunter2,", "", false, "GOPROXY on this machine has an entry"},
	} {
		last := testbed.NewGoProxy(t)
		last.Publish("dep.test/a", "v1.0.0", nil)
		t.Setenv("GOPROXY", c.first+last.URL)
		t.Setenv("GOSUMDB", last.SumDB)
		t.Setenv("GONOSUMDB", c.noSumDB)
		_, body, problems := ask(t, depMod)
		equal(t, name, []bool{body == "module dep.test/a\n", last.Asked() != "", problems == ""}, []bool{c.goesOn, c.goesOn, c.goesOn})
		if testbed.Contains(t, problems, c.problem); strings.Contains(body+problems, "hunter2") {
			t.Errorf("%s: the password is in %q or %q", name, body, problems)
		}
	}
}

func TestPrivateModuleFromGit(t *testing.T) {
	isolate(t)
	public, server := testbed.NewGoProxy(t), t.TempDir()
	const name = "git.test/lib.git"
	testbed.NewRepo(t, filepath.Join(server, "lib"), testbed.Files{"go.mod": "module " + name + "\n"}).Git("tag", "v1.0.0")
	for key, value := range map[string]string{
		"GOPROXY": public.URL, "GOSUMDB": public.SumDB, "GOPRIVATE": "git.test", "GOFLAGS": "-modfile=missing.mod", "GIT_CONFIG_GLOBAL": os.DevNull,
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + server + "/.insteadOf", "GIT_CONFIG_VALUE_0": "https://git.test/",
	} {
		t.Setenv(key, value)
	}
	for kind, want := range map[string]string{"mod": "module " + name, "info": `"v1.0.0"`, "zip": name + "@v1.0.0/go.mod"} {
		target := "/" + name + "/@v/v1.0.0." + kind
		_, body, _ := ask(t, target, name)
		testbed.Contains(t, body, want)
		// Not even now that the host's cache has it.
		status, _, problems := ask(t, target)
		equal(t, "untrusted", status, http.StatusForbidden)
		testbed.Contains(t, problems, name, "trust_packages")
	}
	for _, target := range []string{"/" + name + "/@v/v1.0.1.mod", "/" + name + "/@v/main.info", "/sumdb/sum.test/lookup/" + name + "@v1.0.0"} {
		status, _, _ := ask(t, target, name)
		equal(t, target, status, http.StatusNotFound)
	}
	equal(t, "asked of the public proxy", public.Asked(), "")
}

func TestUntrustedRepositoryGetsOnlyPublicModules(t *testing.T) {
	isolate(t)
	locked, open := testbed.NewGoProxy(t), testbed.NewGoProxy(t)
	locked.Publish("dep.test/locked", "v1.0.0", nil)
	open.Publish("dep.test/public", "v1.0.0", nil)
	open.Publish("corp.test/inside", "v1.0.0", nil)
	t.Setenv("GOPROXY", locked.Protect("hunter2")+","+open.URL)
	t.Setenv("GOSUMDB", open.SumDB)
	t.Setenv("GONOSUMDB", "corp.test")
	for name, c := range map[string]struct {
		trust    mirror.Trust
		withheld []string
	}{
		"untrusted": {nil, []string{"corp.test/inside", "dep.test/locked"}},
		"trusted":   {func(string) bool { return true }, nil},
	} {
		m := mirror.New(hostnet.System{}, c.trust)
		p := newProxy(m, askHost(t.Context()), "")
		for _, module := range []string{"dep.test/locked", "dep.test/public", "corp.test/inside"} {
			w := httptest.NewRecorder()
			p.serve(w, httptest.NewRequest(http.MethodGet, "/"+module+"/@v/v1.0.0.mod", nil))
			equal(t, name+" "+module, w.Code == http.StatusOK, !slices.Contains(c.withheld, module))
		}
		equal(t, name, m.Withheld(), c.withheld)
		m.Close()
	}
}

func TestProxyOnDisk(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	testbed.Files{depMod: "module dep.test/a\n", "/dep.test/a/@v/v1.0.0.info": `{"Version": "v1.0.0"}`}.Write(t, dir)
	t.Setenv("GOPROXY", "file://"+dir)
	_, body, _ := ask(t, depMod, "dep.test/a")
	equal(t, "trusted", body, "module dep.test/a\n")
	_, _, problems := ask(t, depMod)
	testbed.Contains(t, problems, "trust_packages")
}

func TestChecksumDatabase(t *testing.T) {
	isolate(t)
	p := testbed.NewGoProxy(t)
	sum := p.Publish("dep.test/a", "v1.0.0", nil)
	const lookup = "/sumdb/any.test/lookup/dep.test/a@v1.0.0"
	for proxy, database := range map[string]string{p.URL: p.SumDB, "off": p.SumDB + " " + p.URL + "/sumdb/sum.test"} {
		t.Setenv("GOPROXY", proxy)
		t.Setenv("GOSUMDB", database)
		_, body, _ := ask(t, lookup)
		testbed.Contains(t, body, sum)
		equal(t, "the guest's", askHost(t.Context()).guestEnv(nil)["GOSUMDB"], p.SumDB)
	}
	// A data tile would list a private database's modules.
	for target, want := range map[string]int{"/sumdb/sum.test/tile/8/0/000.p/1": http.StatusOK, "/sumdb/sum.test/tile/8/data/000.p/1": http.StatusNotFound} {
		status, _, _ := ask(t, target)
		equal(t, target, status, want)
	}
}

func TestNetrc(t *testing.T) {
	isolate(t)
	testbed.Must(t, os.WriteFile(os.Getenv("NETRC"), []byte("\ufeff# mine\r\nmachine other.test login o password o\r\nmacdef m\r\nmachine p.test login m password m\r\n\r\n"+
		"machine p.test\r\n  login a\r\n  password b\r\ndefault login d password d\r\n"), 0o600))
	for entry, want := range map[string]string{"p.test/go": "Basic YTpi", "https://c:d@p.test": "Basic Yzpk", "http://p.test": "", "https://p.test.evil.test": ""} {
		s, _ := new(host).server(entry)
		equal(t, entry, s.access.Authorization(s.address, s.address), want)
		equal(t, entry+" redirected", s.access.Authorization(s.address, &url.URL{Scheme: "https", Host: "other.test"}), "")
	}
	s, _ := (&host{Auth: "off"}).server("p.test")
	equal(t, "GOAUTH=off", s.access.Authorization(s.address, s.address), "")
}

func FuzzRequest(f *testing.F) {
	if _, ok := parseRequest(depMod); !ok {
		f.Fatal("a plain request was refused")
	}
	for _, seed := range []string{depMod, "/a.test/../b/@v/list", "/-x.test/a/@latest", "/a.test/b/@v/...zip", "/a.test/b?c/@latest"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if req, ok := parseRequest(target); ok && (path.Clean(req.path) != target || strings.ContainsAny(target, "?#% \\") || req.name[0] == '-') {
			t.Errorf("accepted %q", target)
		}
	})
}

func FuzzSettings(f *testing.F) {
	f.Add("a.test,https://u:p@b.test|direct", "machine a.test login a password b")
	f.Fuzz(func(t *testing.T, proxies, netrc string) {
		list, _ := (&host{Proxy: proxies, Auth: "off"}).sources()
		for _, s := range list {
			if s.local == "" && s.address.User != nil {
				t.Errorf("%q and %q give a stray credential", proxies, netrc)
			}
		}
	})
}

func TestAModuleMustBeShownToBePublic(t *testing.T) {
	const open, corp, database = "https://open.test,direct", "https://corp.test,https://open.test", "sum.test"
	defaults := func() *host { return &host{Proxy: open, SumDB: database} }
	for settings, private := range map[host]bool{
		{Proxy: open, SumDB: database}:                        false,
		{Proxy: open, SumDB: "off"}:                           false,
		{Proxy: corp, SumDB: database, NoSumDB: "other.test"}: false,
		{Proxy: open, SumDB: database, NoSumDB: "x.test"}:     true,
		{Proxy: open, SumDB: database, NoProxy: "x.test"}:     true,
		{Proxy: corp, SumDB: database}:                        true,
		{Proxy: corp, SumDB: "off", NoSumDB: "other.test"}:    true,
		{Proxy: corp, SumDB: "own.test", NoSumDB: "o.test"}:   true,
		{Proxy: "direct", SumDB: "off"}:                       true,
	} {
		why, err := inquiry{&settings, defaults}.Private(t.Context(), mirror.Download{Name: "x.test/m", Version: "v1.0.0"})
		testbed.Must(t, err)
		equal(t, fmt.Sprint(settings), why != "", private)
	}
}
