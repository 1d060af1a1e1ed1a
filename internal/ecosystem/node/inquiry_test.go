package node

import (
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
		asking.public = func() string { return public }
		if why, err := asking.Private(t.Context(), mirror.Download(entry.Package)); err != nil || (why != "") != private {
			t.Errorf("%s: %q, %v", host, why, err)
		}
	}
}
