package webhook

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/google/go-cmp/cmp"

	"cordon/internal/api"
	"cordon/internal/forge"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/service/db"
	"cordon/internal/testbed"
)

var headA, headB = strings.Repeat("a", 40), strings.Repeat("b", 40)

type pullAt = testbed.GitHubPull

// heldChecks is a queue whose checks end when the test says so. The real one is in e2e.
type heldChecks struct {
	mu   sync.Mutex
	full bool
	all  []*heldCheck
}

type heldCheck struct {
	api.Check
	request  api.CreateCheck
	done     chan struct{}
	released bool
}

func (q *heldChecks) with(id string, do func(*heldCheck)) (api.Check, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.all {
		if c.ID == id {
			do(c)
			return c.Check, nil
		}
	}
	return api.Check{}, api.Errorf(api.NotFound, "no such check")
}

func (q *heldChecks) Submit(id, _ string, req api.CreateCheck) (api.Check, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.full {
		return api.Check{}, api.Errorf(api.Full, "full")
	}
	c := api.Check{CheckSummary: api.CheckSummary{ID: id, Status: api.CheckRunning}}
	q.all = append(q.all, &heldCheck{Check: c, request: req, done: make(chan struct{})})
	return c, nil
}

func (q *heldChecks) Get(id string) (api.Check, error) { return q.with(id, func(*heldCheck) {}) }

func (q *heldChecks) Wait(ctx context.Context, id string) (api.Check, error) {
	var done chan struct{}
	if c, err := q.with(id, func(c *heldCheck) { done = c.done }); err != nil {
		return c, err
	}
	select {
	case <-done:
		return q.Get(id)
	case <-ctx.Done():
		return api.Check{}, ctx.Err()
	}
}

func (q *heldChecks) end(id string, r *report.Report, failure *api.Error) (api.Check, error) {
	return q.with(id, func(c *heldCheck) {
		if c.Status != api.CheckDone {
			c.Status, c.Report, c.Error = api.CheckDone, r, failure
			close(c.done)
		}
	})
}

func (q *heldChecks) Cancel(_ context.Context, id string) (api.Check, error) {
	return q.end(id, nil, &api.Error{Code: api.Canceled})
}

func (q *heldChecks) Release(id string) error {
	_, _ = q.with(id, func(c *heldCheck) { c.released = true })
	return nil
}

func (q *heldChecks) list() (all []heldCheck) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.all {
		all = append(all, *c)
	}
	return all
}

func (q *heldChecks) setFull(full bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.full = full
}

type anyEngine struct{ engine.Engine }

func (anyEngine) Name() string { return "gvisor" }

func (anyEngine) Acceleration() (none engine.Acceleration) { return none }

type fakeForge interface {
	SetPull(int, pullAt)
	SetDown(bool)
	Event(url, action string, number int) testbed.Delivery
	Instead(string, ...http.HandlerFunc)
	Calls(string) int
	Comment(pr int, author, body string)
	CommentsBy(string) []testbed.GitHubComment
	Statuses() []testbed.GitHubStatus
}

// A rig is the webhooks of one forge, on a real database.
type rig struct {
	*testing.T
	fakeForge
	kind       forge.Kind
	url, login string
	config     Config
	checks     heldChecks
	hooks      atomic.Pointer[Hooks]
}

func newRig(t *testing.T, kind forge.Kind, change ...func(*rig)) *rig {
	database, err := db.Open(filepath.Join(t.TempDir(), "state.db"))
	testbed.Must(t, err)
	r := &rig{T: t, kind: kind}
	r.config = Config{
		Sites:  []Site{{Kind: kind, Repositories: []string{"acme/*", "solo/one"}, Secret: testbed.HookSecret}},
		Engine: anyEngine{}, Checks: &r.checks, DB: database, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), beat: time.Millisecond,
	}
	if kind == forge.GitHub {
		g := testbed.NewGitHub(t)
		r.fakeForge, r.login, r.config.Publish.Forge = g, g.AppLogin, forge.Settings{GitHubServer: g.URL, GitHubToken: g.AppToken, GitLabServer: "http://127.0.0.1:1"}
	} else {
		g := testbed.NewGitLab(t, "/gitlab")
		r.fakeForge, r.login, r.config.Publish.Forge = g, g.Login, forge.Settings{GitLabServer: g.URL, GitLabToken: g.Token, GitHubServer: "http://127.0.0.1:1"}
	}
	for _, do := range change {
		do(r)
	}
	r.restart()
	r.until("it has caught up", func() bool { return r.number(`SELECT count(*) FROM hook_sites`) > 0 })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		h := r.hooks.Load()
		h.Handler(h.config.Sites[0]).ServeHTTP(w, req)
	}))
	r.url = server.URL
	t.Cleanup(func() {
		server.Close()
		r.hooks.Load().Close()
		testbed.Must(t, database.Close())
	})
	return r
}

func onBoth(t *testing.T, test func(*rig), change ...func(*rig)) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(kind.String(), func(t *testing.T) { test(newRig(t, kind, change...)) })
	}
}

func (r *rig) restart() {
	if old := r.hooks.Load(); old != nil {
		old.Close()
	}
	r.config.Metrics = metrics.NewSet()
	h, err := Open(r.config)
	testbed.Must(r, err)
	r.hooks.Store(h)
}

// word picks the forge's own.
func (r *rig) word(onGitHub, onGitLab string) string {
	return map[forge.Kind]string{forge.GitHub: onGitHub, forge.GitLab: onGitLab}[r.kind]
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for began := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			r.Fatalf("never came true: %s; the statuses are %v", what, r.Statuses())
		}
	}
}

// move changes a request on the forge, and returns its event.
func (r *rig) move(number int, to pullAt) testbed.Delivery {
	r.SetPull(number, to)
	if to.Closed {
		return r.Event(r.url, r.word("closed", "close"), number)
	}
	return r.Event(r.url, r.word("synchronize", "update"), number)
}

func (r *rig) send(d testbed.Delivery, want int) {
	r.Helper()
	r.equal("the answer", testbed.Deliver(r, d), want)
}

// push also waits until the event has been acted on.
func (r *rig) push(number int, to pullAt) {
	r.Helper()
	r.send(r.move(number, to), http.StatusAccepted)
	r.rest()
}

func (r *rig) number(query string, args ...any) int {
	var n sql.NullInt64
	testbed.Must(r, r.config.DB.QueryRow(query, args...).Scan(&n))
	return int(n.Int64)
}

// rest waits until nothing is left to do but wait for checks.
func (r *rig) rest() {
	r.Helper()
	r.until("it comes to rest", func() bool {
		ending := slices.ContainsFunc(r.checks.list(), func(c heldCheck) bool { return c.Status == api.CheckDone && !c.released })
		h := r.hooks.Load()
		h.mu.Lock()
		for w := range h.watched {
			ending = ending || w.cancel
		}
		h.mu.Unlock()
		return !ending && r.number(`SELECT count(*) FROM hook_pulls WHERE due_at < ?`, time.Now().Add(30*time.Minute).UnixMilli()) == 0 &&
			!slices.ContainsFunc(r.checks.list(), func(c heldCheck) bool { return c.Status == api.CheckDone && !c.released })
	})
}

// check waits for the nth check to be queued.
func (r *rig) check(n int) heldCheck {
	r.Helper()
	r.until("a check is queued", func() bool { return len(r.checks.list()) > n })
	return r.checks.list()[n]
}

func (r *rig) finish(n int, verdict report.Verdict, reason string) {
	r.Helper()
	c := r.check(n)
	_, err := r.checks.end(c.ID, &report.Report{Verdict: verdict, Reason: reason, Source: report.Source{Head: c.request.Head}}, nil)
	testbed.Must(r, err)
}

// shows compares the statuses so far, each as its commit's first letter and its description's first word.
func (r *rig) shows(want string, checks int) {
	r.Helper()
	r.rest()
	var got []string
	for _, s := range r.Statuses() {
		got = append(got, s.Commit[:1]+":"+strings.Trim(strings.Fields(s.Description)[0], ":;,"))
	}
	r.equal("the statuses", strings.Join(got, " "), want)
	r.equal("the number of checks", len(r.checks.list()), checks)
}

func (r *rig) says(parts ...string) {
	r.Helper()
	own := r.CommentsBy(r.login)
	r.equal("the number of comments", len(own), 1)
	testbed.Contains(r, own[0].Body, parts...)
}

func (r *rig) metrics() string {
	var text strings.Builder
	r.config.Metrics.WritePrometheus(&text)
	return text.String()
}
