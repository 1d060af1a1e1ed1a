package node

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFormsOfCredential(t *testing.T) {
	const basicUP = "Basic dTpw" // u:p
	for settings, want := range map[string]string{
		"//r.test/npm/:_authToken=t":                                "Bearer t",
		"//r.test/npm:_authToken=t":                                 "Bearer t",
		"//r.test/:_authToken=t":                                    "Bearer t",
		"//r.test:_authToken=t":                                     "Bearer t",
		"//r.test/npm:_authToken=short\n//r.test/npm/:_authToken=t": "Bearer t",
		"//r.test/:_auth=dTpw":                                      basicUP,
		"//r.test/:username=u\n//r.test/:_password=\"cA==\"":        basicUP,
		"//r.test/:username=u\n//r.test/:_password=cA":              basicUP,
		"registry=https://u:p@r.test/npm":                           basicUP,
		"registry=https://t@r.test/npm":                             "Basic dDo=",
		"registry=https://R.test:443/npm\n//r.test/:_authToken=t":   "Bearer t",
		"registry=https://r.test:8443/npm\n//r.test/:_authToken=t":  "",
		"//r.test/:username=u":                                      "",
		"//r.test/np:_authToken=t":                                  "",
		"//r.test/other/:_authToken=t":                              "",
		"//r.tes:_authToken=t":                                      "",
		"_authToken=t":                                              "",
	} {
		up, err := parseNpmrc([]byte("registry=https://r.test/npm\n" + settings)).upstream()
		if err != nil {
			t.Fatal(err)
		}
		registry := up.registries["registry"]
		for address, want := range map[*url.URL]string{
			registry.JoinPath("a"):                                want,
			{Scheme: "https", Host: registry.Host, Path: "/dl/a"}: want,
			{Scheme: "https", Host: "r.test.test", Path: "/npm/"}: "",
		} {
			if got := up.access.Authorization(registry, address); got != want || registry.User != nil {
				t.Errorf("%q: %s gets %q, want %q", settings, address, got, want)
			}
		}
	}
}

func TestARegistryWithItsOwnAuthority(t *testing.T) {
	home := isolate(t)
	s := newServer(t, withTLS, archive)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	file := filepath.Join(home, "ca.pem")
	write(t, file, certificate)
	for _, c := range []struct {
		setting, variable string
		want              int
	}{
		{"cafile=" + file, "", 200},
		{"cafile=~/ca.pem", "", 200},
		{fmt.Sprintf("ca=%q", certificate), "", 200},
		{fmt.Sprintf("ca[]=other\nca[]=%q", certificate), "", 200},
		{"cafile=missing", file, 200},
		{"strict-ssl=false", "", 502},
	} {
		t.Setenv("NODE_EXTRA_CA_CERTS", c.variable)
		g := newGuest(t, s, "registry=https://127.0.0.1\n"+c.setting, nil)
		if status, _ := g.get("/a/-/a-1.0.0.tgz"); status != c.want {
			t.Errorf("%.30s: got %d, problems %q", c.setting, status, g.problems())
		}
	}
}

func TestProxySettings(t *testing.T) {
	isolate(t)
	s := newServer(t, plainHTTP, archive)
	for _, c := range []struct {
		setting, variable string
		proxied           bool
	}{
		{"", "", false},
		{"", s.URL, true},
		{"proxy=" + s.URL, "", true},
		{"https-proxy=" + s.URL, "", true},
		{"proxy=null", "", false},
		{"noproxy[]=x.test\nnoproxy[]=r.test", s.URL, false},
		{"noproxy=x.test", s.URL, true},
	} {
		t.Setenv("HTTP_PROXY", c.variable)
		// A loopback address is never proxied, so this one has a name.
		status, _ := newGuest(t, s, "registry=http://r.test\n"+c.setting, nil).get("/a/-/a-1.0.0.tgz")
		proxied := slices.ContainsFunc(s.drain(), func(seen string) bool { return strings.Contains(seen, "http://r.test/") })
		if status != http.StatusOK || proxied != c.proxied {
			t.Errorf("%+v: status %d, proxied %v", c, status, proxied)
		}
	}
}
