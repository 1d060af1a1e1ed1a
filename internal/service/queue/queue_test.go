package queue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/api"
	"cordon/internal/check"
	"cordon/internal/check/settings"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/service/db"
	"cordon/internal/testbed"
)

const target = "https://git.invalid/o/r"

var must = testbed.Must

// bench is a queue whose checks run until the test ends them.
type bench struct {
	*Queue
	t       *testing.T
	started chan *job
	finish  chan api.Outcome
}

func newBench(t *testing.T, change func(*Limits)) *bench {
	t.Parallel()
	home, err := store.Open(t.TempDir())
	must(t, err)
	database, err := db.Open(filepath.Join(home.Home(), "state.db"))
	must(t, err)
	return benchOn(t, home, database, change)
}

func benchOn(t *testing.T, home *store.Store, database *sql.DB, change func(*Limits)) *bench {
	t.Cleanup(func() { must(t, database.Close()) })
	config := Config{
		Limits: Limits{Running: 1, Waiting: 10, KeepFor: time.Hour, Keep: 100, KeepBytes: 1 << 30, UploadBytes: 10},
		DB:     database, Base: check.Options{Engine: gvisor.Engine{}, Store: home}, Engines: engine.Set{gvisor.Engine{}}, Log: slog.New(slog.DiscardHandler),
	}
	if change != nil {
		change(&config.Limits)
	}
	b := &bench{t: t, started: make(chan *job, 100), finish: make(chan api.Outcome)}
	b.open(config)
	t.Cleanup(func() { b.Close() })
	return b
}

func (b *bench) open(config Config) {
	var err error
	b.Queue, err = Open(config)
	must(b.t, err)
	b.execute = func(ctx context.Context, j *job) api.Outcome {
		b.started <- j
		select {
		case end := <-b.finish:
			return end
		case <-ctx.Done():
			return api.Outcome{Error: api.AsError(context.Cause(ctx))}
		}
	}
	b.Start()
}

// restart leaves the same rows and files as a crash does.
func (b *bench) restart() {
	b.Close()
	b.open(b.config)
}

func (b *bench) add(req api.CreateCheck) string {
	b.t.Helper()
	if req.Target == "" {
		req.Target = target
	}
	c, err := b.Create(req, nil)
	must(b.t, err)
	return c.ID
}

// pass ends the next check to start, and returns its ID.
func (b *bench) pass() string {
	j := <-b.started
	b.end(j)
	return j.id
}

func (b *bench) end(j *job) {
	b.finish <- api.Outcome{Report: &report.Report{Verdict: report.Passed, Reason: strings.Repeat("large", 1000), Source: report.Source{Head: "abcd"}}}
	<-j.done
}

func (b *bench) get(id string) api.Check {
	b.t.Helper()
	c, err := b.Get(id)
	must(b.t, err)
	return c
}

// states lists the checks from the oldest on.
func (b *bench) states() (all string) {
	page, err := b.List(api.CheckFilter{}, "", 100)
	must(b.t, err)
	for _, s := range page.Items {
		all = fmt.Sprint(s.Status, s.Attempts, " ", all)
	}
	return strings.TrimSpace(all)
}

func (b *bench) files() []string {
	found, err := filepath.Glob(b.path("*"))
	must(b.t, err)
	return found
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, code api.Code, words string) {
	t.Helper()
	if !api.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func TestOrderLimitsAndCancel(t *testing.T) {
	b := newBench(t, func(l *Limits) { l.Waiting = 2 })
	first, second, third := b.add(api.CreateCheck{}), b.add(api.CreateCheck{}), b.add(api.CreateCheck{})
	_, err := b.Create(api.CreateCheck{Target: target}, nil)
	refused(t, err, api.Full, "2 checks waiting")
	equal(t, "states", b.states(), "running1 queued0 queued0")

	for _, id := range []string{second, first} {
		c, err := b.Cancel(t.Context(), id)
		must(t, err)
		if c.Status != api.CheckDone || c.Error.Code != api.Canceled || c.Report != nil {
			t.Errorf("after a cancel: %+v", c)
		}
	}
	equal(t, "first", (<-b.started).id, first)
	equal(t, "next", b.pass(), third)
	c, err := b.Cancel(t.Context(), third)
	must(t, err)
	if c.Error != nil || c.Verdict != report.Passed || c.Head != "abcd" || c.Report == nil {
		t.Errorf("a cancel changed a check that was done: %+v", c)
	}
	equal(t, "states", b.states(), "done1 done0 done1")
	_, err = b.Cancel(t.Context(), "..")
	refused(t, err, api.NotFound, `".."`)
}

func TestRestart(t *testing.T) {
	b := newBench(t, nil)
	stubborn, patient := b.add(api.CreateCheck{}), b.add(api.CreateCheck{PR: 7, Shell: true, Config: new("test: make")})
	must(t, os.Mkdir(b.path("chk_orphan"), 0o700))
	for attempt := 1; attempt <= maxAttempts; attempt++ {
		equal(t, "states", b.states(), fmt.Sprintf("running%d queued0", attempt))
		j := <-b.started
		if size, _ := j.events.State(); size != 0 || diskUse(j.events.path) != 0 {
			t.Error("an earlier attempt's events are still there")
		}
		j.events.Warned("begun")
		b.restart()
	}
	testbed.Contains(t, b.get(stubborn).Report.Reason, "stopped 3 times")
	equal(t, "verdict", b.get(stubborn).Verdict, report.Inconclusive)
	j := <-b.started
	equal(t, "request", j.request, api.CreateCheck{Target: target, PR: 7, Engine: "gvisor", Config: new("test: make")})
	b.end(j)
	b.restart()
	equal(t, "verdict", b.get(patient).Report.Verdict, report.Passed)
	equal(t, "folders", len(b.files()), 2)
}

func TestSecretsAreNeverStored(t *testing.T) {
	b := newBench(t, nil)
	const secret = "s3cr3t-value"
	var ids []string
	for _, req := range []api.CreateCheck{
		{GitToken: secret}, {GitHubToken: secret}, {Target: "https://me:" + secret + "@git.invalid/r"},
		{Settings: settings.Settings{Env: map[string]string{"A": secret}}},
		{Config: new("env: {A: " + secret + "}")}, {Config: new("jobs: {a: {env: {A: " + secret + "}}}")},
	} {
		ids = append(ids, b.add(req))
	}
	equal(t, "the running check's token", (<-b.started).request.GitToken, secret)
	plan := b.add(api.CreateCheck{Plan: true, GitToken: secret})
	b.add(api.CreateCheck{Target: target + "?token=" + secret, Head: "the-control"})
	b.restart()

	var stored string
	must(t, filepath.WalkDir(b.config.Base.Store.Home(), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		stored += string(content)
		return err
	}))
	if strings.Contains(stored, secret) || !strings.Contains(stored, "the-control") {
		t.Error("the secret was stored, or the search is blind")
	}
	for _, id := range ids {
		r := b.get(id).Report
		testbed.Contains(t, string(r.Verdict)+": "+r.Reason, "inconclusive: the service restarted", "never stores")
	}
	refused(t, b.get(plan).Error, api.Unavailable, "never stores")
	equal(t, "the control", (<-b.started).request.Head, "the-control")
}

func TestRetentionAndPaging(t *testing.T) {
	b := newBench(t, func(l *Limits) { l.Keep = 3 })
	var ids []string
	for range 5 {
		b.add(api.CreateCheck{})
		ids = append(ids, b.pass())
	}
	running := b.add(api.CreateCheck{})
	var listed []string
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := b.List(api.CheckFilter{Status: api.CheckDone}, cursor, 2)
		must(t, err)
		for _, s := range page.Items {
			listed = append(listed, s.ID)
		}
		cursor = page.Next
	}
	equal(t, "listed", listed, []string{ids[4], ids[3], ids[2]})
	equal(t, "folders", len(b.files()), 4)
	_, err := b.List(api.CheckFilter{}, "x", 1)
	refused(t, err, api.Invalid, "cursor")

	b.config.KeepBytes = 1
	b.prune()
	equal(t, "by size", b.files(), []string{b.path(min(ids[4], running)), b.path(max(ids[4], running))})
	b.config.KeepFor = -time.Hour
	b.prune()
	equal(t, "by age", b.states(), "running1")
	equal(t, "folders", b.files(), []string{b.path(running)})
}

func TestEventsLogsAndArtifacts(t *testing.T) {
	b := newBench(t, nil)
	id := b.add(api.CreateCheck{})
	j := <-b.started
	follow := func(output bool, each func(api.CheckEvent)) (seen string) {
		must(t, b.Follow(t.Context(), id, output, func(e api.CheckEvent) error {
			if seen += e.Job + e.Started + e.Output; e.Done != nil {
				seen += string(e.Done.Verdict)
			}
			each(e)
			return nil
		}))
		return seen
	}
	fmt.Fprintln(j.events.Started("a/", "test"), "one")
	// Each step waits for the follower to have seen the last.
	equal(t, "live", follow(true, func(e api.CheckEvent) {
		switch e.Output {
		case "one\n":
			fmt.Fprintln(j.events.Started("b/", "test"), "two")
		case "two\n":
			b.end(j)
		}
	}), "a/testone\nb/testtwo\npassed")
	equal(t, "afterwards", follow(false, func(api.CheckEvent) {}), "a/testb/testpassed")

	var log strings.Builder
	must(t, b.Log(id, "b/", "test", &log))
	equal(t, "log", log.String(), "two\n")
	refused(t, b.Log(id, "", "test", &log), api.NotFound, "has not begun")

	name, err := Folder(b.path(id)).keep("a", "x/y", strings.NewReader("kept"))
	must(t, err)
	f, err := b.Artifact(id, name)
	must(t, errors.Join(err, f.Close()))
	for _, name := range []string{"../events", "jobs", "", "/" + name} {
		_, err = b.Artifact(id, name)
		refused(t, err, api.NotFound, "no artifact")
	}
}

func TestUploads(t *testing.T) {
	b := newBench(t, func(l *Limits) { l.Waiting = 100 })
	_, err := b.Upload(strings.NewReader("elevenbytes"))
	refused(t, err, api.TooLarge, "limit of 10B")
	up, err := b.Upload(strings.NewReader("ten--bytes"))
	must(t, err)
	id := b.add(api.CreateCheck{Target: ".", Upload: up.ID})
	_, err = b.Create(api.CreateCheck{Target: ".", Upload: up.ID}, nil)
	refused(t, err, api.Invalid, "upload: there is no")
	<-b.started
	b.restart()
	equal(t, "size while it runs", diskUse(b.path(id, uploadFile)), int64(10))
	b.pass()

	for range maxUploads {
		_, err = b.Upload(strings.NewReader(""))
		must(t, err)
	}
	_, err = b.Upload(strings.NewReader(""))
	refused(t, err, api.Full, "uploads")
	must(t, b.uploads.expire(time.Now()))
	equal(t, "before their time", len(b.files()), maxUploads+1)
	must(t, b.uploads.expire(time.Now().Add(uploadLife)))
	equal(t, "after it", b.files(), []string{b.path(id)})

	for range maxUploads {
		up, err = b.Upload(strings.NewReader("ten--bytes"))
		must(t, err)
		b.add(api.CreateCheck{Upload: up.ID})
	}
	_, err = b.Upload(strings.NewReader(""))
	refused(t, err, api.Full, "hold 160B of uploads")

	again, err := b.Rerun(id, nil)
	must(t, err)
	equal(t, "size for a rerun", diskUse(b.path(again.ID, uploadFile)), int64(10))
	b.pass()
}

func TestBadFieldsQueueNothing(t *testing.T) {
	b := newBench(t, nil)
	type set = settings.Settings
	for _, c := range []struct {
		field string
		req   api.CreateCheck
	}{
		{"target", api.CreateCheck{Target: "."}}, {"target", api.CreateCheck{Target: target + "\n"}},
		{"pr", api.CreateCheck{Target: "o/r#1", PR: 2}}, {"head", api.CreateCheck{Head: " "}},
		{"upload", api.CreateCheck{Upload: "../state.db"}}, {"upload", api.CreateCheck{Upload: "x", Head: "abcd"}},
		{"engine", api.CreateCheck{Engine: "docker"}}, {"job", api.CreateCheck{Job: []string{""}}},
		{"shell", api.CreateCheck{Plan: true, Shell: true}}, {"config", api.CreateCheck{Config: new("tset: x")}},
		{"fail_on", api.CreateCheck{Settings: set{FailOn: []string{"typos"}}}}, {"fail_on", api.CreateCheck{Settings: set{FailOn: []string{"advisory"}}, NoAudit: true}},
		{"memory", api.CreateCheck{Settings: set{MemoryMiB: 32}}}, {"cpus", api.CreateCheck{Settings: set{CPUs: 1e7}}},
		{"workdir", api.CreateCheck{Settings: set{Workdir: "../x"}}}, {"allow", api.CreateCheck{Settings: set{Allow: []string{"a b"}}}},
		{"env", api.CreateCheck{Settings: set{Env: map[string]string{"A=B": "c"}}}},
	} {
		if c.req.Target == "" {
			c.req.Target = target
		}
		_, err := b.Create(c.req, nil)
		refused(t, err, api.Invalid, c.field+": ")
	}
	equal(t, "queued", b.states()+fmt.Sprint(b.files()), "[]")
	b.add(api.CreateCheck{Target: "o/r#1", PR: 1, Engine: "gVisor", Settings: set{MemoryMiB: 512, Timeout: settings.Duration(2 * time.Minute)}})
}
