package rest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cordon/internal/api"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

// remembering starts a process that holds a word in its memory alone.
func (r *rig) remembering(req api.CreateSandbox) (id, word string) {
	id, word = r.create(req), rand.Text()
	r.exec(id, api.Exec{Stdin: word, Cmd: `read -r word; mkfifo /tmp/ask; (while :; do echo $word >/tmp/ask; done) >/dev/null 2>&1 &`})
	return id, word
}

func (r *rig) recollection(id string) string { return r.sh(id, "head -n 1 /tmp/ask") }

func (r *rig) saved(pattern string) []string {
	return sure(filepath.Glob(filepath.Join(r.home, "service-v1/saved", pattern)))
}

func (r *rig) awaitPaused(id string) {
	eventually(r.t, "it is paused", func() bool { return sure(r.Get(r.t.Context(), id)).Status == api.Paused })
}

func (r *rig) lastCommand(id string) api.Command {
	log := sure(r.Commands(r.t.Context(), id)).Items
	return log[len(log)-1]
}

func TestPauseAtTheDeadline(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id, word := r.remembering(api.CreateSandbox{OnTimeout: "pause", TimeoutS: 600})
	first := sure(r.Get(ctx, id)).ExpiresAt
	same(t, "keep-alive extends the deadline", sure(r.KeepAlive(ctx, id, api.KeepAlive{TimeoutS: 900})).ExpiresAt.After(*first), true)
	sure(r.KeepAlive(ctx, id, api.KeepAlive{TimeoutS: 1}))
	r.awaitPaused(id) // Which polls.

	paused := sure(r.Get(ctx, id))
	same(t, "the paused sandbox", []any{paused.ExpiresAt == nil, paused.ProcessesPreserved, paused.SavedBytes > 0, r.server.Sandboxes.Count()}, []any{true, true, true, 0})
	same(t, "the paused", r.listed(api.Paused), []string{id})
	refused(t, errOf(r.Exec(ctx, id, api.Exec{Cmd: "true"})), api.Conflict, "cordon resume "+id)
	refused(t, errOf(r.KeepAlive(ctx, id, api.KeepAlive{})), api.Conflict, "paused")
	refused(t, errOf(r.Pause(ctx, id, api.Pause{})), api.Conflict, "paused")

	resumed := sure(r.Resume(ctx, id, api.Resume{}))
	same(t, "the resumed sandbox", []any{resumed.Status, resumed.ExpiresAt.After(*first), resumed.ProcessesPreserved, r.recollection(id)}, []any{api.Running, true, true, word})
	refused(t, errOf(r.Resume(ctx, id, api.Resume{})), api.Conflict, "running")
	same(t, "what is saved", sure(r.Storage(ctx)).SavedBytes, 0)
}

func TestACommandsTimeLimitWaitsOutAPause(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := r.create(api.CreateSandbox{})
	const limit = 3 * time.Second
	sure(r.Start(ctx, id, api.Exec{Cmd: "sleep 600", TimeoutMS: limit.Milliseconds()}))
	sure(r.Pause(ctx, id, api.Pause{}))
	time.Sleep(limit)
	sure(r.Resume(ctx, id, api.Resume{}))
	eventually(t, "it times out", func() bool { return r.lastCommand(id).TimedOut })
	lines := 0
	testbed.Must(t, r.Output(ctx, id, false, func(line api.Output) error {
		lines += strings.Count(line.Text, "exit code 124")
		return nil
	}))
	same(t, "its ends since the resume", lines, 1)
	same(t, "what is left of it", r.sh(id, "pgrep sleep"), "")

	sure(r.Start(ctx, id, api.Exec{Cmd: "sleep 600"}))
	same(t, "preserved by a pause of files", sure(r.Pause(ctx, id, api.Pause{FilesOnly: true})).ProcessesPreserved, false)
	sure(r.Resume(ctx, id, api.Resume{}))
	same(t, "the log says that a lost command runs", r.lastCommand(id).Running, false)
}

func TestForkKeepsProcessesPolicyAndLock(t *testing.T) {
	t.Parallel()
	r, ctx, host := newRig(t), t.Context(), testbed.Listen(t, false)
	both := allowing(fmt.Sprint(testbed.PublicName, ":", host.TCP), fmt.Sprint(testbed.OwnName, ":", host.TCP))
	reach := fmt.Sprintf("for h in %s %s %s; do curl -s $h:%d || echo refused; done | xargs", testbed.PublicName, testbed.OwnName, testbed.OtherName, host.TCP)
	id, word := r.remembering(api.CreateSandbox{Name: "parent", Egress: &both})
	same(t, "with no lock", r.sh(id, reach), "reached reached refused")
	// Under a lock on public, a name reaches public addresses only, which the policy as written does not say.
	sure(r.SetEgress(ctx, id, api.Egress{Mode: policy.Public, Lock: true}))
	sure(r.SetEgress(ctx, id, both))
	refused(t, errOf(r.Fork(ctx, id, api.Fork{Name: "parent"})), api.Conflict, "name")

	ofRunning := sure(r.Fork(ctx, id, api.Fork{}))
	sure(r.Pause(ctx, id, api.Pause{}))
	time.Sleep(time.Second) // A clock that stood still would now be behind.
	ofPaused := sure(r.Fork(ctx, id, api.Fork{Name: "child"}))
	same(t, "the parent", sure(r.Get(ctx, id)).Status, api.Paused)
	random := map[string]bool{}
	for _, twin := range []api.Sandbox{ofRunning, ofPaused, sure(r.Resume(ctx, id, api.Resume{}))} {
		same(t, "the copy", []any{twin.Egress, twin.EgressLocked, twin.ProcessesPreserved, twin.ForkedFrom == id}, []any{both.Policy(), true, true, twin.ID != id})
		random[r.sh(twin.ID, "head -c 16 /dev/urandom | cksum")] = true
		same(t, "its process, files and reach", []string{r.recollection(twin.ID), r.sh(twin.ID, "ls; touch mine"), r.sh(twin.ID, reach)}, []string{word, "", "reached refused refused"})
		refused(t, errOf(r.SetEgress(ctx, twin.ID, api.Egress{Mode: policy.Public})), api.Conflict, "locked")
		before := time.Now().Add(-500 * time.Millisecond).UnixMilli()
		if now := sure(strconv.ParseInt(r.sh(twin.ID, "date +%s%3N"), 10, 64)); now < before || now > time.Now().UnixMilli()+500 {
			t.Errorf("the copy's time is %d, and the host's was %d", now, before)
		}
	}
	same(t, "different random bytes", len(random), 3)
}

func TestSnapshotsAndTheQuota(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, func(o *sandboxes.Options) { o.MaxSavedMiB = 40 }), t.Context()
	id, word := r.remembering(api.CreateSandbox{Env: map[string]string{"TOKEN": "a-secret-value"}})
	r.sh(id, "head -c 10M /dev/urandom >big; echo kept >small")
	made := sure(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "warm"}))
	var onDisk int64
	for _, file := range r.saved("snapshots/warm/*") {
		onDisk += sure(os.Stat(file)).Size()
	}
	if made.SavedBytes < 20<<20 || made.SavedBytes > onDisk || sure(r.Storage(ctx)) != (api.Storage{SavedBytes: made.SavedBytes, QuotaBytes: 40 << 20}) {
		t.Errorf("%d bytes are on the disk, for %+v and %+v", onDisk, made, sure(r.Storage(ctx)))
	}
	same(t, "the variable is shown", strings.Contains(r.raw("GET /v1/snapshots", "").body, "a-secret-value"), false)
	refused(t, errOf(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "warm"})), api.Conflict, "already")
	refused(t, errOf(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "base"})), api.Invalid, "name")
	refused(t, errOf(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "second"})), api.DiskFull, "--max-saved")
	refused(t, errOf(r.Pause(ctx, id, api.Pause{})), api.DiskFull, "--max-saved")
	same(t, "the process after the refusals", r.recollection(id), word)
	sure(r.Delete(ctx, id))

	worker := sure(r.Create(ctx, api.CreateSandbox{Template: "warm"}))
	same(t, "the worker", []any{worker.ProcessesPreserved, r.recollection(worker.ID), r.sh(worker.ID, "echo $TOKEN")}, []any{true, word, "a-secret-value"})
	same(t, "the sound snapshot", sure(r.VerifySnapshot(ctx, "warm")).OK, true)
	// A new file takes the old one's name, since the worker shares that.
	flip := func(name string) {
		path := r.saved("snapshots/warm/" + name)[0]
		content := sure(os.ReadFile(path))
		content[len(content)/2] ^= 1
		testbed.Must(t, errors.Join(os.Remove(path), os.WriteFile(path, content, 0o644)))
	}
	flip("memory-pages.img")
	same(t, "the flipped byte", sure(r.VerifySnapshot(ctx, "warm")), api.Verification{Name: "warm", Damaged: []string{"memory-pages.img"}})
	cold := sure(r.Create(ctx, api.CreateSandbox{Template: "warm"}))
	same(t, "a start from what is sound", []any{cold.ProcessesPreserved, r.sh(cold.ID, "cat small")}, []any{false, "kept"})
	flip("files.erofs")
	refused(t, errOf(r.Create(ctx, api.CreateSandbox{Template: "warm"})), api.Internal, "damaged")

	sure(r.Snapshots.Delete(ctx, "warm"))
	refused(t, errOf(r.VerifySnapshot(ctx, "warm")), api.NotFound, "warm")
	paused := sure(r.Pause(ctx, worker.ID, api.Pause{}))
	sure(r.Snapshot(ctx, worker.ID, api.CreateSnapshot{Name: "shared"}))
	same(t, "what is shared counts once", sure(r.Storage(ctx)).SavedBytes, paused.SavedBytes)
	testbed.Must(t, errors.Join(errOf(r.Delete(ctx, worker.ID)), errOf(r.Delete(ctx, cold.ID)), errOf(r.Snapshots.Delete(ctx, "shared"))))
	same(t, "what is left", []any{sure(r.Storage(ctx)).SavedBytes, len(r.saved("*/*"))}, []any{int64(0), 0})
}

// upgradable is the real engine, under a build that the test chooses.
type upgradable struct {
	engine.Engine
	build *atomic.Int32
}

func (u upgradable) Build() (string, error) { return fmt.Sprint(u.build.Load()), nil }

func TestFilesOutlastUpgrades(t *testing.T) {
	t.Parallel()
	var build atomic.Int32
	r, ctx := newRig(t, func(o *sandboxes.Options) { o.Engines[0] = upgradable{o.Engines[0], &build} }), t.Context()
	id := r.create(api.CreateSandbox{DiskMiB: 16})
	root := func(line string) string {
		result := r.exec(id, api.Exec{Cmd: "set -e; " + line, User: "root"})
		same(t, line+": "+result.Stderr, result.ExitCode, 0)
		return result.Stdout
	}
	const inventory = `find . /tmp /home /var -ignore_readdir_race \( -type d -printf '%p %m %U:%G %T@\n' \) -o -printf '%p %y %m %U:%G %T@ %s %n %l\n' 2>/dev/null | sort
		find . /tmp -type f | sort | xargs cksum`
	// There are enough rounds for the layers to be merged.
	for i, change := range []string{
		`rm -r /var; mkdir -p empty redone/old /tmp/d; echo a >a; ln a hard; ln -s /nowhere link; echo t >/tmp/d/t; echo g >gone; echo s >script; echo é >né
		chown 12:34 script; chmod 4750 script; chmod 2775 empty; touch -d 2001-02-03T04:05:06.789Z a; sleep 600 >/dev/null 2>&1 &`,
		"rm -r gone redone; mkdir redone; echo n >redone/new",
		"mkdir /var; echo changed >>script; truncate -s 64M sparse; echo end >>sparse",
		"rm -r /tmp/d; echo file >/tmp/d",
		"rm sparse",
	} {
		root(change)
		before := root(inventory)
		if i == 1 { // Under the running sandbox.
			build.Add(1)
		}
		paused := sure(r.Pause(ctx, id, api.Pause{FilesOnly: i > 1}))
		same(t, "preserved at the pause, and small", []bool{paused.ProcessesPreserved, paused.SavedBytes < 16<<20}, []bool{i == 0, true})
		build.Add(1)
		foretold := sure(r.Get(ctx, id)).ProcessesPreserved || sure(r.List(ctx, api.Paused))[0].ProcessesPreserved
		layers := len(r.saved("paused/*/*.erofs"))
		resumed := sure(r.Resume(ctx, id, api.Resume{}))
		same(t, "preserved after the upgrade", []any{foretold, resumed.ProcessesPreserved, r.sh(id, "pgrep sleep")}, []any{false, false, ""})
		same(t, fmt.Sprint("the files and layers of round ", i), []any{root(inventory), layers}, []any{before, []int{1, 2, 3, 1, 2}[i]})
	}
}

// testdata/saved-v1 was written by the first release that could pause, and every
// later one must resume it. Never write it anew. Its memory was left out.
func TestTheFirstStoredFormatResumes(t *testing.T) {
	t.Parallel()
	const id = "sbxbbgtwo6tt4ihdonom"
	r, ctx := newRig(t, func(o *sandboxes.Options) {
		saved := filepath.Join(o.Store.ServiceFolder(), "saved")
		for _, entry := range []string{"paused/" + id, "snapshots/old", "snapshots/altered", "snapshots/future"} {
			testbed.Must(t, os.CopyFS(filepath.Join(saved, entry), os.DirFS("testdata/saved-v1")))
		}
		manifest := string(sure(os.ReadFile("testdata/saved-v1/manifest.json")))
		testbed.Files{
			"altered/manifest.json": strings.Replace(manifest, "public.test", "qublic.test", 1),
			"future/manifest.json":  strings.Replace(manifest, `"version":1`, `"version":999`, 1),
		}.Write(t, filepath.Join(saved, "snapshots"))
	}), t.Context()
	resumed := sure(r.Resume(ctx, "old", api.Resume{}))
	same(t, "the sandbox", []any{resumed.ID, resumed.Labels["era"], resumed.Egress.Allow, resumed.EgressLocked, resumed.ProcessesPreserved},
		[]any{id, "first", []string{"public.test:*"}, true, false})
	refused(t, errOf(r.SetEgress(ctx, id, allowing(testbed.OtherName))), api.Conflict, "locked")
	sure(r.SetEgress(ctx, id, allowing(testbed.PublicName)))
	for _, of := range []string{id, r.create(api.CreateSandbox{Template: "old"})} {
		same(t, "its content", r.sh(of, "echo $GREETING $(cat link /tmp/t) $(stat -c '%a %U %Y' note) $(ls . /var)"), "hello kept temporary 640 user 981173106 .: empty link note /var:")
	}
	same(t, "an altered manifest", sure(r.VerifySnapshot(ctx, "altered")).Damaged, []string{"manifest.json"})
	refused(t, errOf(r.Create(ctx, api.CreateSandbox{Template: "future"})), api.Internal, "version 999")
	sure(r.Snapshots.Delete(ctx, "future"))
}

func TestConcurrentChangesConflictCleanly(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	calls := map[string]func(context.Context, string) error{
		"pause":  func(ctx context.Context, id string) error { return errOf(r.Pause(ctx, id, api.Pause{})) },
		"resume": func(ctx context.Context, id string) error { return errOf(r.Resume(ctx, id, api.Resume{})) },
		"exec":   func(ctx context.Context, id string) error { return errOf(r.Exec(ctx, id, api.Exec{Cmd: "date >>log"})) },
		"keep":   func(ctx context.Context, id string) error { return errOf(r.KeepAlive(ctx, id, api.KeepAlive{})) },
		"snapshot": func(ctx context.Context, id string) error {
			return errOf(r.Snapshot(ctx, id, api.CreateSnapshot{Name: "s", Replace: true}))
		},
		"fork": func(ctx context.Context, id string) error {
			twin, err := r.Fork(ctx, id, api.Fork{})
			if err == nil {
				_, err = r.Delete(ctx, twin.ID)
			}
			return err
		},
		"delete": func(ctx context.Context, id string) error { return errOf(r.Delete(ctx, id)) },
		"replace": func(ctx context.Context, id string) error {
			return errOf(r.Create(ctx, api.CreateSandbox{Name: id, Replace: true}))
		},
	}
	// race makes the calls a little apart, and returns those that succeeded.
	race := func(apart time.Duration, names string) (won []string) {
		var all sync.WaitGroup
		var mu sync.Mutex
		for name := range strings.FieldsSeq(names) {
			all.Go(func() {
				err := calls[name](ctx, "box")
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					won = append(won, name)
				} else if !api.Is(err, api.Conflict) && !api.Is(err, api.NotFound) {
					t.Errorf("%s, among %s: %#v", name, names, err)
				}
			})
			time.Sleep(apart)
		}
		all.Wait()
		return won
	}
	_, word := r.remembering(api.CreateSandbox{Name: "box"})
	same(t, "of three pauses", race(0, "pause pause pause"), []string{"pause"})
	same(t, "of three resumes", race(0, "resume resume resume"), []string{"resume"})
	race(time.Millisecond, "exec exec pause exec fork resume exec keep snapshot pause resume exec fork")
	race(0, "resume")
	same(t, "the process", r.recollection("box"), word)

	for i, names := range []string{"pause exec fork delete", "fork exec pause delete", "snapshot pause resume delete", "pause replace resume exec"} {
		testbed.Must(t, calls["replace"](ctx, "box"))
		won := race(time.Duration(i)*10*time.Millisecond, names)
		same(t, names+": it ended, and sandboxes left", []any{slices.Contains(won, "delete") || slices.Contains(won, "replace"), len(r.listed(""))}, []any{true, i / 3})
	}
	race(0, "delete")
	same(t, "what is left", slices.Concat(r.saved("paused/*"), r.saved("work/*")), nil)
	same(t, "sandboxes held", r.server.Sandboxes.Count(), 0)
}

func TestAResumesTimeoutIsForThatStartAlone(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := r.create(api.CreateSandbox{TimeoutS: 9000})
	r.sh(id, "truncate -s 1T hole")
	refused(t, errOf(r.Pause(ctx, id, api.Pause{})), api.Conflict, "cannot be saved")
	r.sh(id, "rm hole")
	sure(r.Pause(ctx, id, api.Pause{}))
	hours := func(box api.Sandbox) int { return int(box.ExpiresAt.Sub(box.CreatedAt).Hours()) }
	same(t, "the resume's deadline", hours(sure(r.Resume(ctx, id, api.Resume{TimeoutS: 600}))), 0)
	same(t, "a bare keep-alive's", hours(sure(r.KeepAlive(ctx, id, api.KeepAlive{}))), 2)
	refused(t, errOf(r.Create(ctx, api.CreateSandbox{Template: "mistyped"})), api.NotFound, "no template or snapshot mistyped")
}
