package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

func TestBackupOfALiveServiceRestores(t *testing.T) {
	w := world(t)
	backUp := func(to string) testbed.Result { return w.Output(w.Command(w.Cordon, "backup", to)) }
	backUp("early").Want(1, "found no service's records")
	d := startDaemon(w, &http.Transport{})
	key := fieldOf(t, d.wantAs(201, d.key, "POST /v1/keys", `{"name": "kept", "scopes": ["read"]}`), "secret")
	revoked := d.newKey("revoked", api.ScopeSandboxes)
	repo := bare(w)
	check := func(test string) string {
		return fieldOf(t, d.wantAs(201, d.key, "POST /v1/checks", object{"target": repo, "no_audit": true, "test": test, "artifacts": "*.db"}.String()), "id")
	}
	done := check("echo said; printf 'no database' >state.db")
	d.wantAs(200, key, "GET /v1/checks/"+done+"/events", "")
	unfinished := check("sleep 600")
	d.wantAs(201, d.key, "POST /v1/volumes", `{"name": "data"}`)
	d.wantAs(201, d.key, "POST /v1/sandboxes", `{"name": "box", "volumes": {"/data": "data"}}`)
	d.wantAs(200, d.key, "POST /v1/sandboxes/box/exec", `{"cmd": "echo on-volume >/data/f; echo on-disk >f"}`)
	d.wantAs(201, d.key, "POST /v1/sandboxes/box/snapshots", `{"name": "snap"}`)

	backUp(filepath.Join(w.State, "checks-v1", "inside")).Want(1, "cannot lie in what it copies")
	stop, stopped := make(chan struct{}), make(chan error)
	go func() { // The records change all the while.
		for i := 0; ; i++ {
			_, err := d.CreateKey(t.Context(), api.CreateKey{Name: strconv.Itoa(i), Scopes: []api.Scope{api.ScopeRead}})
			if err == nil {
				_, err = d.Keys.Delete(t.Context(), strconv.Itoa(i))
			}
			select {
			case <-stop:
			default:
				if err == nil {
					continue
				}
			}
			stopped <- err
			return
		}
	}()
	made := backUp("copy")
	close(stop)
	testbed.Must(t, <-stopped)
	made.Want(0)
	backUp("copy").Want(1, "there already")
	later := fieldOf(t, d.wantAs(201, d.key, "POST /v1/keys", `{"name": "later", "scopes": ["read"]}`), "secret")
	d.wantAs(200, d.key, "DELETE /v1/keys/revoked", "")
	before := d.wantAs(200, key, "GET /v1/checks/"+done, "")
	testbed.Must(t, d.cmd.Process.Signal(syscall.SIGTERM))
	testbed.Must(t, d.cmd.Wait())
	backUp("stopped").Want(0)
	testbed.Must(t, os.RemoveAll(w.State))

	w.State = filepath.Join(w.Dir, "copy")
	w.Setenv("CORDON_HOME", w.State)
	info, err := os.Stat(w.State)
	testbed.Must(t, err)
	equal(t, "the copy's mode", info.Mode().Perm(), os.FileMode(0o700))
	restored := startDaemon(w, &http.Transport{})
	for _, old := range []string{later, d.key, revoked} {
		restored.wantAs(401, old, "GET /v1/key", "")
	}
	testbed.Contains(t, restored.wantAs(401, key, "GET /v1/checks", ""), "cordon key enable kept")
	newConsole(w).sh("cordon key ls; cordon key enable kept").Want(0, "read (disabled)", "enabled kept")
	restored.wantAs(401, revoked, "GET /v2/sandboxes", "")
	equal(t, "the finished check", restored.wantAs(200, key, "GET /v1/checks/"+done, ""), before)
	equal(t, "its log", restored.wantAs(200, key, "GET /v1/checks/"+done+"/logs/test", ""), "said\n")
	equal(t, "its artifact", restored.wantAs(200, key, "GET /v1/checks/"+done+"/artifact?path=artifacts/state.db", ""), "no database")
	testbed.Contains(t, restored.wantAs(200, key, "GET /v1/checks/"+unfinished, ""), `"status":"running"`, `"attempts":2`)
	restored.wantAs(201, restored.key, "POST /v1/sandboxes", `{"name": "again", "template": "snap", "volumes": {"/data": "data"}}`)
	testbed.Contains(t, restored.wantAs(200, restored.key, "POST /v1/sandboxes/again/exec", `{"cmd": "cat /data/f f"}`), `on-volume\non-disk\n`)
}
