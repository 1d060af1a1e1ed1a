package mirror

import (
	"context"
	"crypto/sha512"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestArchiveCache(t *testing.T) {
	dir := t.TempDir()
	pinned := Archive{"registry", Download{"a", "1"}, string(new(sha512.Sum512([]byte("content")))[:]), false}
	open := func(trusted bool) *Mirror {
		m := New(nil, func(string) bool { return trusted })
		m.CacheIn(dir)
		return m
	}
	sends := func(text string) Fetch {
		return func(context.Context) (*http.Response, error) {
			return &http.Response{Body: io.NopCloser(strings.NewReader(text))}, nil
		}
	}
	const fresh = "from the registry"
	expect := func(what string, m *Mirror, a Archive, want string) {
		t.Helper()
		response, err := m.Archive(t.Context(), a, sends(fresh))
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || string(got) != want || m.Missed() != (want == fresh) {
			t.Errorf("%s: got %q, want %q; missed is %v; %v", what, got, want, m.Missed(), err)
		}
	}

	m := open(false)
	m.Prefetch(t.Context(), pinned, sends("other content"))
	m.Prefetch(t.Context(), pinned, func(context.Context) (*http.Response, error) { return nil, ErrWithheld })
	if left, _ := os.ReadDir(dir); len(left) > 0 || m.Missed() || len(m.Problems()) > 0 {
		t.Errorf("failed prefetches left %v, a miss (%v) or %q", left, m.Missed(), m.Problems())
	}

	m = open(true)
	m.Authorize("a")
	m.Prefetch(t.Context(), pinned, sends("content"))
	expect("private, not trusted", open(false), pinned, fresh)
	m = open(true)
	if expect("private, trusted", m, pinned, "content"); !m.isPrivate("a") {
		t.Error("a private copy does not count as private")
	}

	open(false).Prefetch(t.Context(), pinned, sends("content"))
	expect("public", open(false), pinned, "content")
	expect("kept before its scope was private", open(false), Archive{"registry", pinned.Download, pinned.Digest, true}, fresh)
	expect("another registry", open(true), Archive{"other", pinned.Download, pinned.Digest, false}, fresh)
	expect("another name", open(true), Archive{"registry", Download{"b", "1"}, pinned.Digest, false}, fresh)
	expect("another version", open(true), Archive{"registry", Download{"a", "2"}, pinned.Digest, false}, fresh)
	if err := os.Truncate(m.file(pinned, false), 3); err != nil {
		t.Fatal(err)
	}
	expect("cut", open(false), pinned, fresh)
}
