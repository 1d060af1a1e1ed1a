package e2e

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"cordon/internal/testbed"
)

// missing names a part of an old JSON value that a new one lacks. The new one may have more fields, and more items at the end of a list.
func missing(at string, old, now any) string {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			if found := missing(at+"."+name, value, fields[name]); found != "" {
				return found
			}
		}
		return ""
	case []any:
		if items, _ := now.([]any); len(items) >= len(old) {
			for i := range old {
				if found := missing(fmt.Sprint(at, ".", i), old[i], items[i]); found != "" {
					return found
				}
			}
			return ""
		}
	default:
		if old == now {
			return ""
		}
	}
	return fmt.Sprintf("%s was %v, and is %v", at, old, now)
}

// testdata/a7c8188/home.zip is the home folder that write.sh, beside it, left with the
// programs of that commit. Every later cordon must open it. Never write it anew.
func TestStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	w := world(t)
	fixture, err := zip.OpenReader("testdata/a7c8188/home.zip")
	testbed.Must(t, err)
	defer fixture.Close()
	testbed.Must(t, os.CopyFS(w.Dir, fixture))
	w.Setenv("CORDON_HOME", "")
	w.State = filepath.Join(w.Dir, ".local/state/cordon")
	var old struct {
		Key, Revoked, Done, Running, Queued string
		Answers                             map[string]any
	}
	testbed.Must(t, json.Unmarshal([]byte(textOf(t, w.Dir, "said.json")), &old))

	d := startDaemon(w, &http.Transport{}, "--max-checks", "1")
	equal(t, "answers were recorded", len(old.Answers), 8)
	for path, answer := range old.Answers {
		var now any
		testbed.Must(t, json.Unmarshal(d.page(path), &now))
		equal(t, "lost from "+path, missing("", answer, now), "")
	}
	d.wantAs(401, old.Revoked, "GET /v1/key", "")
	testbed.Contains(t, d.wantAs(200, old.Key, "GET /v1/checks/"+old.Running, ""), `"attempts":2`)
	testbed.Contains(t, d.wantAs(200, old.Key, "GET /v1/checks/"+old.Queued, ""), `"status":"queued"`)

	d.wantAs(200, old.Key, "POST /v1/checks/"+old.Running+"/cancel", "")
	equal(t, "the log", d.wantAs(200, old.Key, "GET /v1/checks/"+old.Done+"/logs/test", ""), "said\n")
	equal(t, "the artifact", d.wantAs(200, old.Key, "GET /v1/checks/"+old.Done+"/artifact?path=artifacts/made.txt", ""), "made\n")
	testbed.Contains(t, d.wantAs(200, old.Key, "GET /v1/checks/"+old.Done+"/report.html", ""), "<html")
	d.wantAs(200, old.Key, "GET /v1/checks/"+old.Queued+"/events", "")
	equal(t, "the queued check's log", d.wantAs(200, old.Key, "GET /v1/checks/"+old.Queued+"/logs/test", ""), "uploaded\n")

	// Both were paused with the one volume, for writing.
	const content = `{"cmd": "echo $GREETING $(cat note /data/*)"}`
	d.wantAs(409, old.Key, "DELETE /v1/volumes/data", "")
	for _, name := range []string{"second", "first"} {
		d.wantAs(200, old.Key, "POST /v1/sandboxes/"+name+"/resume", "")
		testbed.Contains(t, d.wantAs(200, old.Key, "POST /v1/sandboxes/"+name+"/exec", content), `"hello `+name+` first second\n"`)
		d.wantAs(409, old.Key, "POST /v1/sandboxes/first/resume", "")
		d.wantAs(200, old.Key, "DELETE /v1/sandboxes/"+name, "")
	}
	made := d.wantAs(201, old.Key, "POST /v1/sandboxes", `{"name": "heir", "template": "snap", "volumes": {"/data": "data"}}`)
	testbed.Contains(t, made, `"mode":"deny"`, `"egress_locked":true`)
	testbed.Contains(t, d.wantAs(200, old.Key, "POST /v1/sandboxes/heir/exec", content), `"hello first first second\n"`)
}

func TestAServiceDoesNotStartAnewOverWhatItStored(t *testing.T) {
	w := world(t)
	c, database := newConsole(w), filepath.Join(w.State, "service-v1/state.db")
	c.sh("cordon volume create data; cordon shutdown").Want(0)
	kept := textOf(t, database)
	for _, lose := range []string{": >", "rm "} {
		c.sh(lose+database+"; cordon serve --listen 127.0.0.1:0").Want(1, "missing or empty", "restore a backup")
	}
	testbed.Must(t, os.WriteFile(database, []byte(kept), 0o600))
	c.prints("cordon volume ls -q", "data\n")
}

func TestAFullDiskIsSaidToBeFull(t *testing.T) {
	w := world(t)
	// The service's state is on a small disk that only the service sees, and its caches have room.
	folder := filepath.Join(w.State, "service-v1")
	testbed.Must(t, os.MkdirAll(folder, 0o700))
	d := startDaemonAs(w, &http.Transport{}, onSmallDisk(w, folder, "exec "+w.Cordon+" serve --listen 127.0.0.1:0"))
	filler := filepath.Join(fmt.Sprint("/proc/", d.cmd.Process.Pid, "/root"), folder, "filler")
	volume := d.wantAs(201, d.key, "POST /volumes", `{"name": "unmounted"}`)
	d.wantAs(201, d.key, "POST /v1/volumes", `{"name": "data"}`)
	d.wantAs(201, d.key, "POST /v1/sandboxes", `{"name": "box", "memory_mib": 256, "volumes": {"/data": "data"}}`)
	writes := []struct {
		status           int
		key, route, body string
	}{
		{201, d.key, "POST /v1/keys", `{"name": "key", "scopes": ["read"]}`},
		{201, d.key, "POST /v1/volumes", `{"name": "rest"}`},
		{201, d.key, "POST /volumes", `{"name": "e2b"}`},
		{201, fieldOf(t, volume, "token"), "PUT /volumecontent/" + fieldOf(t, volume, "volumeID") + "/file?path=f", "content"},
		{200, d.key, "PUT /v1/sandboxes/box/files?path=/data/f", "content"},
		{200, d.key, "POST /v1/sandboxes/box/exec", `{"cmd": "echo more >>/data/f"}`},
		{201, d.key, "POST /v1/sandboxes", `{"memory_mib": 256}`},
		{201, d.key, "POST /sandboxes", `{}`},
		{201, d.key, "POST /v1/checks", object{"target": bare(w), "plan": true}.String()},
		{200, d.key, "POST /v1/sandboxes/box/pause", `{"files_only": true}`},
		{201, d.key, "POST /v1/sandboxes/box/snapshots", `{}`},
	}

	if err := os.WriteFile(filler, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk did not fill:", err)
	}
	testbed.Contains(t, d.wantAs(503, "", "GET /healthz", ""), "not ready", "disk is full")
	for _, write := range writes {
		testbed.Contains(t, d.wantAs(507, write.key, write.route, write.body), "disk is full")
	}
	testbed.Must(t, os.Remove(filler))
	testbed.Contains(t, d.wantAs(200, "", "GET /healthz", ""), `"status":"ok"`)
	for _, write := range writes {
		d.wantAs(write.status, write.key, write.route, write.body)
	}
}
