package keys

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/api"
	"cordon/internal/service/db"
	"cordon/internal/testbed"
)

func open(t *testing.T, path string) *Ring {
	t.Helper()
	database, err := db.Open(path)
	testbed.Must(t, err)
	t.Cleanup(func() { _ = database.Close() })
	r, err := Open(t.Context(), database)
	testbed.Must(t, err)
	return r
}

func create(t *testing.T, r *Ring, name string, scopes ...api.Scope) api.NewKey {
	t.Helper()
	made, err := r.Create(api.CreateKey{Name: name, Scopes: scopes})
	testbed.Must(t, err)
	return made
}

func TestKeysOutlastARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	r := open(t, path)
	kept, gone := create(t, r, "kept", api.ScopeRead, api.ScopeChecks, api.ScopeRead), create(t, r, "gone", api.ScopeRead)
	_, err := r.Revoke("GONE")
	testbed.Must(t, err)
	testbed.Must(t, r.db.Close())
	if stored, err := os.ReadFile(path); err != nil || bytes.Contains(stored, []byte(kept.Secret[4:])) || !bytes.Contains(stored, []byte(kept.ID)) {
		t.Errorf("the database must have the key, and not its secret: %v", err)
	}

	r = open(t, path)
	if k := r.Bearer(kept.Secret, ""); k == nil || k.ID != kept.ID || fmt.Sprint(k.Scopes) != "[checks read]" || !k.CreatedAt.Equal(kept.CreatedAt) {
		t.Errorf("after a restart the key is %+v, want %+v", k, kept)
	}
	for _, wrong := range []string{gone.Secret, "", kept.ID, digestOf(kept.Secret), kept.Secret + "0"} {
		if r.Bearer(wrong, "") != nil {
			t.Errorf("%q got in", wrong)
		}
	}
	if r.Bearer("own", "own") != Main {
		t.Error("the main key did not get in")
	}
}

func TestNamesAndTheLimit(t *testing.T) {
	r := open(t, filepath.Join(t.TempDir(), "state.db"))
	first := create(t, r, "ci", api.ScopeRead)
	refused := func(name string) {
		t.Helper()
		if _, err := r.Create(api.CreateKey{Name: name}); !api.Is(err, api.Conflict) {
			t.Errorf("%s: got %v, want a conflict", name, err)
		}
	}
	for _, taken := range []string{"CI", "Main", first.ID} {
		refused(taken)
	}
	for ref, want := range map[string]api.Code{"main": api.Conflict, "other": api.NotFound} {
		if _, err := r.Revoke(ref); !api.Is(err, want) {
			t.Errorf("revoking %s: got %v, want %s", ref, err, want)
		}
	}
	for i := range maxKeys - 1 {
		create(t, r, fmt.Sprint(i), api.ScopeRead)
	}
	refused("one-more")
	_, err := r.Revoke(first.ID)
	testbed.Must(t, err)
	create(t, r, "ci", api.ScopeRead)
}

func TestRevokingFreesAHandlerWhateverItWaitsFor(t *testing.T) {
	r := open(t, filepath.Join(t.TempDir(), "state.db"))
	waits := map[string]func(http.ResponseWriter, *http.Request){
		"context": func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() },
		"body":    func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(io.Discard, req.Body) },
		"reader": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		},
	}
	begun, ended := make(chan context.Context), make(chan string, len(waits))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req, done := Watch(w, req)
		defer done()
		name := req.URL.Path[1:]
		Admit(req.Context(), r.Named(name))
		begun <- req.Context()
		waits[name](w, req)
		ended <- name
	}))
	defer server.Close()
	requests := map[string]context.Context{}
	for name := range waits {
		create(t, r, name, api.ScopeRead)
		conn, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		testbed.Must(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", name, map[string]int{"body": 1}[name])
		requests[name] = <-begun
	}
	for name, ctx := range requests {
		if ctx.Err() != nil || Of(ctx).Name != name {
			t.Fatalf("%s ended before its key was revoked, or bears another", name)
		}
		_, err := r.Revoke(name)
		testbed.Must(t, err)
		if got := <-ended; got != name {
			t.Errorf("revoking %s ended %s", name, got)
		}
	}
}
