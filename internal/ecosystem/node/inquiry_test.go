package node

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"cordon/internal/ecosystem/mirror"
)

func TestPrivacyDependsOnTheHost(t *testing.T) {
	isolate(t)
	t.Setenv("npm_config_registry", "http://127.0.0.1:1/")
	public := defaultHost(t.Context())
	if public == "" || public == "127.0.0.1:1" {
		t.Fatalf("npm's default is %q", public)
	}
	m := mirror.New(newServer(t, (*httptest.Server).Start, http.NotFound), func(string) bool { return false })
	defer m.Close()
	g := &registry{mirror: m, upstream: sync.OnceValues(parseNpmrc([]byte("registry=http://proxy.test/")).upstream)}
	for host, private := range map[string]bool{"npm.corp.example": true, public: false, "PROXY.test:443": false, "127.0.0.1:9": false, "localhost": false} {
		entry := from(host, "only")
		asking := newInquiry(t.Context(), g, []Locked{entry})
		asking.public = func(host string) bool { return host == public }
		if why, err := asking.Private(t.Context(), mirror.Download(entry.Package)); err != nil || (why != "") != private {
			t.Errorf("%s: %q, %v", host, why, err)
		}
	}
}

func TestAScopedNameMustBeShownToBePublic(t *testing.T) {
	m := mirror.New(newServer(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		answer, ok := map[string]string{
			"/@s/signed":   `{"name":"x","time":{"versions":1},"versions":{"0.1.0":{"dist":{}},"1.0.0":{"dist":{"signatures":[{"sig":"x"}]}},`,
			"/@s/unsigned": `{"signatures":[1],"versions":{"1.0.0":{"signatures":[1],"dist":{"signatures":[]}}}}`,
			"/@s/empty":    `{"name":"x"}`, "/@s/cut": `{"versions":{"1.0.0":{"di`, "/@s/odd": `{"versions":7}`,
		}[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answer)
	}), nil)
	defer m.Close()
	private := func(address, name string, named npmrc) bool {
		g := &registry{mirror: m, upstream: sync.OnceValues(npmrc{"registry": address}.upstream)}
		asking := newInquiry(t.Context(), g, nil, named)
		asking.public = func(host string) bool { return host == "public.test" }
		why, err := asking.Private(t.Context(), mirror.Download{Name: name, Version: "1.0.0"})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		return why != ""
	}
	for name, want := range map[string]bool{"@s/signed": false, "bare": false, "@s/unsigned": true, "@s/empty": true, "@s/cut": true, "@s/odd": true, "@s/missing": true} {
		if private("http://corp.test", name, nil) != want || private("http://public.test", name, nil) {
			t.Errorf("%s: want private to be %v behind a company's registry, and only there", name, want)
		}
	}
	// The repository names a registry that cordon does not ask.
	for settings, want := range map[string]bool{
		"registry=https://corp.test": true, "@s:registry=${CORP}": true, "@other:registry=https://corp.test": false, "registry=http://public.test": false,
	} {
		if private("http://public.test", "@s/missing", parseNpmrc([]byte(settings))) != want {
			t.Errorf("%s: want private to be %v", settings, want)
		}
	}
}
