package fleet

import (
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

var payload = regexp.MustCompile(`"data": *"(.*?)"`)

// await returns once Temporal's description of a workflow has a text.
func (s *site) await(id, text string) {
	waitUntil(s.T, "workflow "+id+" has "+text, func() bool { return strings.Contains(s.ask("workflow", "describe", "--workflow-id", id), text) })
}

// history is a workflow's once it has closed, with its payloads decoded.
func (s *site) history(id string) string {
	s.await(id, "closeTime")
	text := s.ask("workflow", "show", "--workflow-id", id, "--no-json-shorthand-payloads")
	for _, found := range payload.FindAllStringSubmatch(text, -1) {
		decoded, err := base64.StdEncoding.DecodeString(found[1])
		must(s.T, err)
		text += string(decoded)
	}
	return text
}

func (s *site) log(id, stage string) string {
	req, err := http.NewRequestWithContext(s.T.Context(), http.MethodGet, s.url+"/v1/checks/"+id+"/logs/"+stage, nil)
	must(s.T, err)
	req.Header.Set("Authorization", "Bearer "+key)
	res, err := http.DefaultClient.Do(req)
	must(s.T, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	must(s.T, err)
	if res.StatusCode != http.StatusOK {
		s.T.Fatalf("the log of %s answered %s: %s", stage, res.Status, text)
	}
	return string(text)
}

// The steps share one service and one Temporal, and each starts where the last left them.
func TestWorkers(t *testing.T) {
	s, g := newSite(t), newGate(t)
	repo, other := s.Repo(testbed.Files{"who": "busy"}).Dir, s.Repo(testbed.Files{"who": "quiet"}).Dir
	service := s.serve()

	t.Log("bad calls")
	m := s.machine()
	m.Output(m.Command(m.Cordon, "worker", "--api-key", "wrong")).Want(2, "key is wrong")
	m.Output(m.Command(m.Cordon, "worker", "--temporal", "http://127.0.0.1:1")).Want(2, "HOST:PORT")
	m.Output(m.Command(m.Cordon, "worker", "--github-token", "x")).Want(2, "unknown flag")
	m.Output(m.Command(m.Cordon, "serve", "--temporal-queue", "__temporal_x")).Want(2, "give a name")
	s.World.Output(s.Command(s.Cordon, "worker")).Want(2, "CORDON_TEMPORAL", "CORDON_URL")

	t.Log("work waits for Temporal")
	held := s.queue(g.request(repo))
	first := s.worker("first", "--max-checks", "1")
	waitUntil(t, "the worker waits", func() bool { return s.listed("first").Slots == 1 })
	temporal := s.startTemporal()
	conn := g.next()
	equal(t, "listed", s.listed("first").Running, []string{held})
	var busy string
	for range 12 {
		busy = s.queue(api.CreateCheck{Target: repo, Plan: true, Settings: settings.Settings{Test: new("true")}})
	}
	s.await(busy, "pendingActivities")
	quiet := s.queue(g.request(other))
	s.await(quiet, "pendingActivities")

	t.Log("a running check outlasts the service")
	waitUntil(t, "its output is live", func() bool { return strings.Contains(s.log(held, "install"), "before") })
	service.kill()
	must(t, conn.Close())
	s.serve()
	equal(t, "after a restart", story(s.done(held)), "passed at attempt 1 on first")
	equal(t, "its log", s.log(held, "install"), "before\nafter\n")

	t.Log("a repository's one check does not wait for all of another's")
	conn = g.next()
	equal(t, "the busy repository's last", s.check(busy).Status, api.CheckQueued)
	must(t, conn.Close())
	equal(t, "in the end, its plan", s.done(busy).Plan != nil, true)

	t.Log("an upload, a secret and an artifact pass Temporal by, and a failure is not retried")
	own := strings.Replace(s.url, "http://127.0.0.1", "host.cordon.internal", 1) // The gate is the control.
	m.Run(m.Repo(testbed.Files{"who": "uploaded"}).Dir, "--env", "A=s3cr3t", "--artifacts", "made", "--out", "out", "--engine", "gvisor",
		"--allow", own, "--install", "! curl -s http://"+own+"/healthz", "--test", "echo $A $(cat who) | tee made; exit 4").Want(1, "s3cr3t uploaded")
	made, err := os.ReadFile(filepath.Join(m.Dir, "out/artifacts/made"))
	must(t, err)
	equal(t, "the artifact", string(made), "s3cr3t uploaded\n")
	page, err := s.Checks(t.Context(), "")
	must(t, err)
	failed := page.Items[0].ID
	history := s.history(failed)
	testbed.Contains(t, history, failed, `{"worker_timeout_ms":20000}`, "WORKFLOW_EXECUTION_COMPLETED", "fairnessKey", `"eagerExecutionAccepted": true`)
	if found := regexp.MustCompile(`s3cr3t|uploaded|repo-|tee made`).FindString(history); found != "" {
		t.Errorf("the history holds %q", found)
	}
	equal(t, "the failure", story(s.check(failed)), "failed at attempt 1 on first")

	t.Log("a cancel ends the sandbox and the workflow")
	held = s.queue(g.request(repo))
	conn = g.next()
	canceled, err := s.CancelCheck(t.Context(), held)
	must(t, err)
	equal(t, "canceled", story(canceled), "canceled at attempt 1 on first")
	_, _ = io.Copy(io.Discard, conn)
	s.await(held, "closeTime") // It completes if the worker hears from the service before Temporal.

	t.Log("a worker drains, even with Temporal gone; what Temporal forgot is not lost")
	held = s.queue(g.request(repo))
	conn = g.next()
	waiting := s.queue(g.request(repo))
	s.await(waiting, "pendingActivities")
	must(t, first.Process.Signal(syscall.SIGTERM))
	waitUntil(t, "it drains", func() bool { return s.listed("first").Draining })
	temporal.kill()
	must(t, conn.Close())
	equal(t, "drained", story(s.done(held)), "passed at attempt 1 on first")
	s.startTemporal()
	must(t, first.Wait())
	equal(t, "afterwards", []any{s.listed("first").Name, s.check(waiting).Attempts}, []any{"", 0})

	t.Log("a worker that may not wait gives its check back")
	hasty := s.worker("hasty", "--drain-timeout", "0s")
	defer g.next().Close()
	must(t, hasty.Process.Signal(syscall.SIGTERM))
	must(t, hasty.Wait())
	equal(t, "given back", s.check(waiting).Status, api.CheckQueued)
	s.worker("last")
	must(t, g.next().Close())
	equal(t, "elsewhere", story(s.done(waiting)), string(report.Passed)+" at attempt 2 on last")
	equal(t, "its log", s.log(waiting, "install"), "before\nafter\n")
}
