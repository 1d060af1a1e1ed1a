package clients

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

// TestE2B runs E2B's own SDK, which `make test` installs, before and after a restart of the service.
func TestE2B(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", ":80")
	testbed.Must(t, err)
	site := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("reached")) })}
	go func() { _ = site.Serve(listener) }()
	defer site.Close()

	world, root := testbed.NewWorld(t), testbed.Root(t)
	world.Env = append(world.Env, "NODE_PATH="+filepath.Join(root, ".tools/e2b/node_modules"), "E2B_API_KEY="+apiKey, "E2B_DOMAIN=localhost",
		"ALLOWED="+testbed.PublicName, "OTHER="+testbed.OtherName, "ADDRESS="+testbed.PublicIPv4)
	for _, phase := range []string{"first", "restarted"} {
		t.Run(phase, func(t *testing.T) {
			w := *world
			w.T = t
			url, log := serve(&w)
			w.Env = append(w.Env, "E2B_API_URL="+url, "E2B_SANDBOX_URL="+url, "E2B_VOLUME_API_URL="+url, "PHASE="+phase)
			result := w.Output(w.Command("node", "--test-reporter=tap", filepath.Join(root, "e2e/clients/testdata/e2b.js"))).Want(0, "ok 1 ", "# fail 0")
			t.Log(result.Stdout)

			testbed.Contains(t, read(t, log), `"path":"envd"`)
			for _, secret := range []string{apiKey, "hush-hush"} {
				if strings.Contains(read(t, log), secret) {
					t.Errorf("the log has %s", secret)
				}
			}
			// The program keeps a token in the user's home, which shows that the search would find one.
			found := w.Output(w.Command("grep", "-rlE", "-D", "skip", "cordon_token_[0-9a-f]{48}", w.Dir)).Want(0)
			if want := filepath.Join(w.Dir, "kept.json") + "\n"; found.Stdout != want {
				t.Errorf("tokens are in:\n%s", found.Stdout)
			}
		})
	}
}

func TestAnAgentsJobInPython(t *testing.T) {
	t.Parallel()
	w, root := testbed.NewWorld(t), testbed.Root(t)
	host := w.TLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer hush-hush", " ", r.Header.Get("Authorization"))
	}), true)
	url, _ := serve(w)
	w.Env = append(w.Env, "PYTHONPATH="+filepath.Join(root, ".tools/e2b-python"), "E2B_API_KEY="+apiKey, "E2B_DOMAIN=localhost", "E2B_API_URL="+url, "E2B_SANDBOX_URL="+url, "API_TOKEN=hush-hush")
	w.Output(w.Command("/usr/bin/python3", filepath.Join(root, "examples/service/agent.py"), host)).
		Want(0, "true ****************", "<h1>Built once</h1>")
	w.Output(w.Command("grep", "-rlD", "skip", "hush-hush", w.Dir, w.State)).Want(1)
}
