package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

func savedFiles(w *testbed.World, pattern string) []string {
	found, err := filepath.Glob(filepath.Join(w.State, "service-v1/saved", pattern))
	testbed.Must(w.T, err)
	return found
}

func TestWhatIsSavedOutlivesTheService(t *testing.T) {
	t.Parallel()
	testbed.EachUser(t, func(t *testing.T, w *testbed.World) {
		c := newConsole(w)
		c.prints("cordon snapshot ls -q; cordon snapshot ls --json; cordon snapshot rm -f none; ls $CORDON_HOME | grep -c service || true", "[]\n0\n")
		d := startDaemon(w, &http.Transport{}, "--spares", "0")
		c.sh(`cordon run -d --name box base -- sh -c 'word=kept; mkfifo /tmp/ask; echo file >f; while :; do echo $word >/tmp/ask; done'`).Want(0)
		processes := descendants(t, d.cmd.Process.Pid)
		c.sh("cordon snapshot create warm --from box; cordon pause box").Want(0, "saved box as warm", "paused box")
		equal(t, "processes before and after the pause", []bool{len(processes) > 0, len(descendants(t, d.cmd.Process.Pid)) > 0}, []bool{true, false})
		c.sh("cordon exec box -- true").Want(125, "cordon resume box")
		c.sh("cordon create --name lost; cordon fork -n twin box; cordon create --name spared --on-timeout pause; cordon shutdown; cordon gc --max-size 0 --max-age 0").Want(0)

		c.prints("cordon ls -q --stopped; cordon ls -q --running", "box\nspared\n")
		c.sh("cordon ls; cordon snapshot ls").Want(0, "box paused base", "MiB", "warm base memory and files", "of 50GiB")
		const ask = " -- sh -c 'head -n 1 /tmp/ask; cat f';"
		c.prints("cordon snapshot verify warm; cordon resume box; cordon exec box"+ask+"cordon run --from-snapshot warm"+ask, "kept\nfile\nkept\nfile\n")
		c.sh("cordon run --from-snapshot wrm -- true").Want(125, `no snapshot "wrm"`)
		if w.UID != 0 {
			return
		}

		// Another toolchain comes first on the PATH.
		c.sh("cordon pause box; cordon shutdown").Want(0)
		tools := publicFolder(t) + "/bin"
		c.sh("install -D /bin/echo "+tools+"/node; export PATH="+tools+`:$PATH; cordon ls --json | grep -c 'preserved": false'
			cordon resume box; cordon exec box -- sh -c 'cat f; node new; pgrep -fc "[m]kfifo" || true'`).
			Want(0, "2 file new 0", "keeps its files but not its processes")
		flipByte(t, savedFiles(w, "snapshots/warm/files.erofs")[0])
		c.sh("cordon snapshot verify warm").Want(1, "damaged, in files.erofs")
		c.sh("cordon shutdown; cordon rm spared; cordon snapshot rm warm").Want(0, "removed spared", "removed warm")
		equal(t, "what is left", len(savedFiles(w, "[ps]*/*")), 0)
	})
}

func TestSIGKILLWhileSaving(t *testing.T) {
	w := world(t)
	c, ctx := newConsole(w), t.Context()
	d := startDaemon(w, &http.Transport{}, "--spares", "0")
	c.sh(`cordon create --name a; cordon exec a -- sh -c 'echo old >state'; cordon snapshot create s --from a
		cordon exec a -- sh -c 'echo new >state; yes | head -c 32M >big'; cordon fork -n b a`).Want(0)
	processes := descendants(t, d.cmd.Process.Pid)
	var calls sync.WaitGroup
	var answered atomic.Bool
	for _, call := range []func(){
		func() { _, _ = d.Snapshot(ctx, "a", api.CreateSnapshot{Name: "s", Replace: true}) },
		func() { _, _ = d.Pause(ctx, "b", api.Pause{}) },
	} {
		calls.Go(func() { call(); answered.Store(true) })
	}
	// Both have begun to write, and one has got to its memory.
	for !answered.Load() && (len(savedFiles(w, "work/draft-*/files.erofs")) < 2 || len(savedFiles(w, "work/*/out/*")) == 0) {
		time.Sleep(time.Millisecond)
	}
	testbed.Must(t, d.cmd.Process.Kill())
	calls.Wait()
	awaitGone(t, processes)

	d = startDaemon(w, &http.Transport{}, "--spares", "0")
	equal(t, "drafts left", len(savedFiles(w, "work/*")), 0)
	const content, whole = " -- sh -c 'cat state; cat big | wc -c'", "new\n33554432\n"
	if got := c.sh("cordon snapshot verify s; cordon run --from-snapshot s" + content).Want(0).Stdout; !slices.Contains([]string{"old\n0\n", whole}, got) {
		t.Errorf("the snapshot is neither the old nor the new: %q", got)
	}
	if _, err := d.Get(ctx, "b"); err == nil {
		c.prints("cordon resume b; cordon exec b"+content, whole)
	} else {
		testbed.Contains(t, err.Error(), "the service was killed")
		equal(t, "what is left of the pause", len(savedFiles(w, "paused/*")), 0)
	}
}

func TestSavingOntoAFullDisk(t *testing.T) {
	c := newConsole(world(t))
	saved := filepath.Join(c.State, "service-v1/saved")
	testbed.Must(t, os.MkdirAll(saved, 0o700))
	// The first file stops the saving of the files, and the second that of the memory.
	files{"script": `#!/bin/sh -e
		cordon run -d --name box base -- sleep 600
		cordon snapshot create s --from box
		for big in /workspace/big /dev/shm/big; do
			cordon exec box -- sh -c "yes | head -c 20M >$big"
			cordon pause box 2>&1 | grep -c "the host's disk is full"
			cordon snapshot create -f s --from box 2>&1 | grep -c "the host's disk is full"
			cordon exec box -- sh -c "rm $big; ps -o state= -C sleep"
		done
		cordon snapshot verify s
		cordon snapshot rm s
		cordon pause box
		cordon resume box
		cordon exec box -- pgrep -c sleep
		cordon shutdown
		find ` + saved + ` -type f
	`}.Write(t, c.Dir)
	equal(t, "the script's output", mounted(c.World, saved, "./script").Want(0).Stdout, "box\n1\n1\nS\n1\n1\nS\n1\n")
}

func TestWarmWorkerRecipe(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("plain", nil, files{"index.js": "module.exports = 42"})
	repo := w.Repo(registry.Project("", nodeTest, "plain").With(files{"a.test.js": testFile(`
		assert.equal(require('plain'), 42)
		fs.writeFileSync('mine', '', {flag: 'wx'})
		await assert.rejects(require('dns/promises').lookup('` + testbed.PublicName + `'))`)}))
	c := newConsole(w)
	c.sh("cd "+repo.Dir+"\n"+documentedIn(t, "snapshots.md", "Warm workers")+"cordon ls -q | wc -l").Want(0, "added 1 package", "pass 1", "removed builder")
}
