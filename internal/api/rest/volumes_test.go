package rest

import (
	"archive/tar"
	"bytes"
	"net/http"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/api"
	"cordon/internal/service/volume"
	"cordon/internal/testbed"
)

func (r *rig) volume(name string, mib int64) *volume.Volume {
	r.t.Helper()
	testbed.Must(r.t, errOf(r.CreateVolume(r.t.Context(), api.CreateVolume{Name: name, SizeMiB: mib})))
	return sure(r.server.Sandboxes.Volumes.Find(name))
}

// stored reads the host's copy of a file, or says why it cannot.
func stored(t *testing.T, v *volume.Volume, path string) string {
	var content bytes.Buffer
	if err := v.Read(t.Context(), path, &content); err != nil {
		return string(api.AsError(err).Code)
	}
	return strings.TrimSpace(content.String())
}

// mapFile overwrites a file's first byte through memory, and then runs its third argument.
const mapFile = `python3 -c 'import mmap, os, sys, time
m = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
m[0] = ord(sys.argv[2])
exec(sys.argv[3])' `

func TestSandboxesShareAVolume(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	v, with := r.volume("shared", 4), api.CreateSandbox{Volumes: map[string]string{"/data/": "shared"}}
	a := r.create(with)
	same(t, "its volumes", sure(r.Get(ctx, a)).Volumes, map[string]string{"/data": "shared"})
	same(t, "an empty one", r.sh(a, "stat -c '%U %a' /data; ls -A /data"), "user 755")

	const describe = `cd /data; find . -mindepth 1 ! -type p -printf '%p %y %m %U %l\n' -type f -printf '%T@ ' -exec sha1sum {} \; | LC_ALL=C sort`
	r.sh(a, `cd /data; mkdir -p d/e empty swap; echo one >d/e/f; chmod 4750 d/e/f; touch -d 2001-02-03 d/e/f; : >swap/in; echo x >kind; mkfifo pipe
		head -c 1500000 /dev/urandom >big; ln -s /etc/passwd out; ln -s ../../.. up; echo odd >"$(printf 'caf\351\n ')"`)
	same(t, "stored when the command ends", stored(t, v, "d/e/f"), "one")
	same(t, "a link", stored(t, v, "out"), "invalid")
	same(t, "through a link", stored(t, v, "up/etc/passwd"), "not_found")
	b := r.create(api.CreateSandbox{Volumes: map[string]string{"/data": "shared:ro"}})
	testbed.Contains(t, r.sh(b, describe), "./d/e/f f 4750 1000", "./out l 777 1000 /etc/passwd", "./empty d")
	same(t, "the other's copy", r.sh(b, describe), r.sh(a, describe))

	r.sh(a, `cd /data; mv d moved; rm -r swap kind up; echo file >swap; mkdir kind; ln -sfn big out; chmod 600 big; chmod 750 .`)
	same(t, "after moves and changes of kind", r.sh(a, describe), r.sh(b, describe))
	same(t, "what they left", r.sh(b, "cd /data; cat moved/e/f swap; stat -c %a . big; ls -d d up"), "one\nfile\n750\n600")
	r.sh(a, "head -c 3000000 /dev/urandom >/data/big")
	same(t, "a file that fits only in place of the old", r.sh(b, "wc -c </data/big")+r.sh(a, "rm /data/big"), "3000000")

	same(t, "a file's upload", r.raw("PUT /v1/sandboxes/"+a+"/files?path=/data/put", "sent").status, http.StatusOK)
	same(t, "stored by then", stored(t, v, "put"), "sent")
	same(t, "a download catches up", r.raw("GET /v1/sandboxes/"+b+"/files?path=/data/put", "").body, "sent")

	r.sh(a, mapFile+"/data/put b pass")
	same(t, "a write through memory", stored(t, v, "put"), "bent")

	sure(r.server.Sandboxes.Commands.Background(ctx, a, api.Exec{Cmd: "echo late >/data/late; exec sleep 600"}))
	eventually(t, "a background write is stored unasked", func() bool { return stored(t, v, "late") == "late" })

	same(t, "the guest's limit", r.sh(a, "head -c 5M /dev/zero 2>&1 >/data/big | grep -c 'No space'; rm /data/big"), "1")
	for _, line := range []string{"truncate -s 1T sparse", "mkdir sparse; cd sparse; seq 1100 | xargs touch"} {
		refused(t, errOf(r.Exec(ctx, a, api.Exec{Cmd: "cd /data; " + line + "; echo lost >/data/with"})), api.DiskFull, "exit code 0, but /data has changes that are not stored")
		same(t, "nothing of a refused change", stored(t, v, "with"), "not_found")
		r.sh(a, "rm -r /data/sparse")
		same(t, "the rest, once it fits", stored(t, v, "with"), "lost")
		r.sh(a, "rm /data/with")
	}

	refused(t, errOf(r.Exec(ctx, a, api.Exec{Cmd: "truncate -s 1T /data/sparse"})), api.DiskFull, "is full")
	refused(t, errOf(r.Pause(ctx, a, api.Pause{})), api.DiskFull, "not stored")
	refused(t, errOf(r.Delete(ctx, a)), api.DiskFull, "is deleted, but /data has changes that are not stored")
}

func TestVolumesThroughALife(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	v, other := r.volume("kept", 8), r.volume("other", 8)
	for path, why := range map[string]string{"data": "absolute", "/": "absolute", "/a\nb": "absolute", "/proc/x": "/proc", "/x/../usr/local": "/usr", "/.cordon": "/.cordon", "/ok/in": "overlaps /ok", "/ok/": "overlaps /ok"} {
		refused(t, errOf(r.Create(ctx, api.CreateSandbox{Volumes: map[string]string{"/ok": "kept", path: "other"}})), api.Invalid, why)
	}
	refused(t, errOf(r.Create(ctx, api.CreateSandbox{Volumes: map[string]string{"/data": "none"}})), api.NotFound, "no volume")
	refused(t, errOf(r.CreateVolume(ctx, api.CreateVolume{Name: "kept"})), api.Conflict, "already")
	refused(t, errOf(r.CreateVolume(ctx, api.CreateVolume{Name: "../up"})), api.Invalid, "name")

	// It writes with no command's end to store it.
	writeUnseen := func(id, text string) {
		sure(r.server.Sandboxes.Commands.Background(ctx, id, api.Exec{Cmd: "echo " + text + " >unseen; touch /tmp/did-" + text + "; exec sleep 600"}))
		eventually(t, "it has written", func() bool { return errOf(r.server.Sandboxes.Files.Stat(ctx, id, "/tmp/did-"+text)) == nil })
	}
	id := r.create(api.CreateSandbox{Volumes: map[string]string{"/workspace": v.ID}})
	writeUnseen(id, "paused")
	sure(r.Pause(ctx, id, api.Pause{}))
	same(t, "stored by a pause", stored(t, v, "unseen"), "paused")
	refused(t, errOf(r.Volumes.Delete(ctx, "kept")), api.Conflict, id)
	same(t, "resumed with its processes", sure(r.Resume(ctx, id, api.Resume{})).ProcessesPreserved, true)
	r.sh(id, "echo mapped >mapped")

	r.sh(id, "echo own >/tmp/own")
	sure(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "snap"}))
	sure(r.Pause(ctx, id, api.Pause{FilesOnly: true}))
	sure(r.Resume(ctx, id, api.Resume{}))
	same(t, "resumed from its files", r.sh(id, "cat mapped"), "mapped")
	r.sh(id, mapFile+`mapped M 'time.sleep(600)' >/dev/null 2>&1 & until grep -q M mapped; do sleep 0.05; done`)
	sure(r.Delete(ctx, id))
	same(t, "stored by a delete, though still mapped", stored(t, v, "mapped"), "Mapped")
	sure(other.Write(ctx, "others", strings.NewReader(""), volume.Options{}))
	for want, volumes := range map[string]map[string]string{"own": nil, "own\nothers": {"/workspace": "other"}} {
		id = r.create(api.CreateSandbox{Template: "snap", Volumes: volumes})
		same(t, "a snapshot has the request's volumes", r.sh(id, "cat /tmp/own; ls"), want)
	}

	id = r.create(api.CreateSandbox{Volumes: map[string]string{"/workspace": "kept"}})
	writeUnseen(id, "expired")
	sure(r.KeepAlive(ctx, id, api.KeepAlive{TimeoutS: 1}))
	eventually(t, "its deadline frees the volume", func() bool { return len(sure(r.Volumes.List(ctx))[0].Sandboxes) == 0 })
	same(t, "stored by the deadline", stored(t, v, "unseen"), "expired")
	same(t, "what it held", sure(r.Volumes.Delete(ctx, "kept")).UsedBytes, 8192)
	same(t, "deleted", r.raw("GET /v1/volumes/kept", "").status, http.StatusNotFound)
}

func TestVolumesOnAnImage(t *testing.T) {
	registry, logins := testbed.NewImageRegistry(t), t.TempDir()
	links := testbed.Layer(t, testbed.File("srv/hidden", 0o644, ""), testbed.Special(tar.TypeSymlink, "via", 0o777, "/srv"), testbed.Special(tar.TypeSymlink, "top", 0o777, "/"))
	ref, _ := registry.Push("test:1", testbed.Image(t, v1.Config{}, testbed.Layer(t, testbed.HostPrograms(t, "/bin", "bash", "stat")...), links))
	testbed.Files{"config.json": testbed.Login(registry.Host, testbed.ImagePassword)}.Write(t, logins)
	t.Setenv("DOCKER_CONFIG", logins)
	r := newRig(t)
	v := r.volume("v", 64)
	if _, err := r.Create(t.Context(), api.CreateSandbox{Template: ref, Volumes: map[string]string{"/top": "v"}}); err == nil {
		t.Error("a volume was mounted over the root")
	}
	id := r.create(api.CreateSandbox{Template: ref, User: "1234", Cwd: "/via/made", Volumes: map[string]string{"/via": "v"}})
	same(t, "the user's, and over what the image has", r.exec(id, api.Exec{Args: []string{"/bin/bash", "-c", "echo in >f; stat -c '%n %u' /srv /srv/*"}}).Stdout, "/srv 1234\n/srv/made 1234\n")
	same(t, "stored", stored(t, v, "made/f"), "in")
}

func TestAVolumeHasOneWriter(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	v, writing := r.volume("logs", 8), api.CreateSandbox{Volumes: map[string]string{"/data": "logs"}}
	edits := []func() error{
		func() error {
			return errOf(v.Write(ctx, "host", strings.NewReader("host"), volume.Options{Force: true}))
		},
		func() error { return errOf(v.Change(ctx, "host", volume.Options{Mode: new(uint32(0o600))})) },
		func() error { return errOf(v.MakeFolder(ctx, "dir", volume.Options{})) },
		func() error { return v.Remove(ctx, "dir") },
	}
	refused(t, errOf(r.Create(ctx, api.CreateSandbox{Volumes: map[string]string{"/a": "logs", "/b": v.ID}})), api.Conflict, "only once")

	const appendTen = "for i in $(seq 10); do echo $i >>/data/log; done"
	var rivals sync.WaitGroup
	for range 2 {
		rivals.Go(func() {
			if made, err := r.Create(ctx, writing); err == nil {
				r.sh(made.ID, appendTen)
			} else {
				refused(t, err, api.Conflict, "logs:ro")
			}
		})
	}
	rivals.Wait()
	same(t, "of two at once", len(r.listed("")), 1)
	writer := r.listed("")[0]
	same(t, "the volume's writer", sure(r.Volumes.List(ctx))[0].Writer, writer)
	reader := r.create(api.CreateSandbox{Volumes: map[string]string{"/data": "logs:ro"}})
	for _, status := range []api.Status{api.Running, api.Paused} {
		if status == api.Paused {
			sure(r.Pause(ctx, writer, api.Pause{}))
		}
		refused(t, errOf(r.Create(ctx, writing)), api.Conflict, writer)
		refused(t, errOf(r.Fork(ctx, writer, api.Fork{})), api.Conflict, writer)
		for _, edit := range edits {
			refused(t, edit(), api.Conflict, writer)
		}
	}

	sure(r.Delete(ctx, writer))
	for _, edit := range edits {
		testbed.Must(t, edit())
	}
	r.sh(r.create(writing), appendTen)
	for _, id := range []string{reader, sure(r.Fork(ctx, reader, api.Fork{})).ID} {
		tried := r.exec(id, api.Exec{User: "root", Cmd: "umount /data; mount -o remount,rw /data; echo >>/data/log; rm /data/host; wc -l </data/log; cat /data/host"})
		same(t, "what a reader has, and its refusals", []any{tried.Stdout, strings.Count(tried.Stderr, "Read-only")}, []any{"20\nhost", 2})
		same(t, "an upload to a reader", r.raw("PUT /v1/sandboxes/"+id+"/files?path=/data/put", "sent").status, http.StatusBadRequest)
	}
}

func TestNoProcessIsRestoredOntoAChangedVolume(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	v, mounted := r.volume("logs", 8), map[string]string{"/data": "logs"}
	id := r.create(api.CreateSandbox{Volumes: mounted})
	// It keeps the file open, and so would miss its being replaced.
	r.sh(id, "mkfifo /tmp/say /tmp/said; exec 3>>/data/log; (while read -r word </tmp/say; do echo $word >&3; echo >/tmp/said; done) >/dev/null 2>&1 &")
	sure(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "open"}))
	sure(r.Delete(ctx, id))

	first := sure(r.Create(ctx, api.CreateSandbox{Template: "open", Volumes: mounted}))
	same(t, "preserved on the volume as it was", first.ProcessesPreserved, true)
	r.sh(first.ID, "echo newer >/tmp/say; cat /tmp/said")
	sure(r.Delete(ctx, first.ID))
	second := sure(r.Create(ctx, api.CreateSandbox{Template: "open", Volumes: mounted}))
	same(t, "on the changed volume", []any{second.ProcessesPreserved, r.sh(second.ID, "cat /data/log"), stored(t, v, "log")}, []any{false, "newer", "newer"})
}
