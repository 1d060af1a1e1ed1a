package python

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/host/hostnet"
	"cordon/internal/testbed"
)

func TestAPrivateIndex(t *testing.T) {
	var heard []string
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard = append(heard, r.URL.Path)
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/own/secret/" && password == "hunter2":
			w.Header().Set("Content-Type", simpleJSON)
			fmt.Fprint(w, `{"files": [{"filename": "secret-1.0.tar.gz", "url": "../../f?token=hunter2", "hashes": {}}, {"filename": "../x", "url": "x"}]}`)
		case r.URL.Path == "/f" && password == "hunter2":
			fmt.Fprint(w, "the archive")
		default:
			http.NotFound(w, r)
		}
	}))
	defer upstream.Close()
	t.Setenv("UV_DEFAULT_INDEX", upstream.URL+"/public")
	t.Setenv("UV_INDEX", "ours="+strings.Replace(upstream.URL, "//", "//me:hunter2@", 1)+"/own")
	ask := func(trusted bool, path string) (string, *mirror.Mirror) {
		m, answer := mirror.New(hostnet.System{}, func(string) bool { return trusted }), httptest.NewRecorder()
		defer m.Close()
		newIndex(m, func() (host, error) { return askHost("") }).serve(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return fmt.Sprint(answer.Code, " ", answer.Body), m
	}

	refused, _ := ask(false, "/simple/Secret/")
	testbed.Contains(t, refused, "403", "trust")
	testbed.Equal(t, "asked for a stranger", heard, []string{"/public/secret/"})
	page, _ := ask(true, "/simple/Secret/")
	if testbed.Contains(t, page, `"url":"/files/secret/secret-1.0.tar.gz"`); strings.Contains(page, "hunter2") || strings.Contains(page, "../x") {
		t.Errorf("the guest got %s", page)
	}
	file, m := ask(true, "/files/secret/secret-1.0.tar.gz")
	testbed.Equal(t, "the file", []any{file, m.Served()}, []any{"200 the archive", []mirror.Download{{Name: "secret", Version: "1.0"}}})
	for _, path := range []string{"/files/secret/other.whl", "/simple/../f", "/f"} {
		answer, _ := ask(true, path)
		testbed.Contains(t, answer, "404")
	}
}
