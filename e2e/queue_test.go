package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

// queueHost is a machine that runs cordon serve.
type queueHost struct {
	*testbed.World
	*client.Client
	url     string
	process *exec.Cmd
}

const queueKey = "the-key-of-the-queue"

func serveQueue(w *testbed.World, flags ...string) *queueHost {
	t := w.T
	t.Helper()
	h := &queueHost{World: w, process: w.Command(w.Cordon, append([]string{"serve", "--listen", "127.0.0.1:0", "--api-key", queueKey}, flags...)...)}
	h.process.Cancel = func() error { return h.process.Process.Signal(syscall.SIGTERM) }
	log, err := h.process.StderrPipe()
	testbed.Must(t, errors.Join(err, h.process.Start()))
	t.Cleanup(func() { _ = h.process.Wait() })
	var said string
	for lines := bufio.NewScanner(log); h.url == ""; said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the service ended:\n%s", said)
		}
		var entry struct{ URL string }
		_ = json.Unmarshal(lines.Bytes(), &entry)
		h.url = entry.URL
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	h.Client, err = client.New(h.url, queueKey)
	testbed.Must(t, err)
	return h
}

// user makes another machine, whose checks run on this one.
func (h *queueHost) user() *testbed.World {
	w := testbed.NewWorld(h.T)
	w.Setenv("CORDON_URL", h.url)
	w.Setenv("CORDON_API_KEY", queueKey)
	return w
}

// answers checks a request's status, and that the answer has each text.
func (h *queueHost) answers(route, body string, status int, texts ...string) (string, http.Header) {
	h.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(h.T.Context(), method, h.url+path, strings.NewReader(body))
	testbed.Must(h.T, err)
	req.Header.Set("Authorization", "Bearer "+queueKey)
	resp, err := http.DefaultClient.Do(req)
	testbed.Must(h.T, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		h.T.Fatalf("%s %s: got %d, %v, want %d: %s", route, body, resp.StatusCode, err, status, text)
	}
	testbed.Contains(h.T, string(text), texts...)
	return string(text), resp.Header
}

func (h *queueHost) queue(request object) string {
	h.T.Helper()
	request["no_audit"] = true
	body, err := json.Marshal(request)
	testbed.Must(h.T, err)
	text, _ := h.answers("POST /v1/checks", string(body), http.StatusCreated)
	var c api.Check
	testbed.Must(h.T, json.Unmarshal([]byte(text), &c))
	return c.ID
}

func (h *queueHost) done(id string) api.Check {
	h.T.Helper()
	c, err := h.FollowCheck(h.T.Context(), id, false, nil)
	testbed.Must(h.T, err)
	return c
}

// awaitOutput returns once a running check has printed something.
func (h *queueHost) awaitOutput(id string) {
	h.T.Helper()
	_, err := h.FollowCheck(h.T.Context(), id, true, func(e api.CheckEvent) error {
		if e.Output != "" {
			return io.ErrShortWrite
		}
		return nil
	})
	if !errors.Is(err, io.ErrShortWrite) {
		h.T.Fatalf("check %s printed nothing: %v", id, err)
	}
}

// contentsOf gives the content of each regular file.
func contentsOf(t *testing.T, dir string) files {
	all := files{}
	testbed.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			all[name] = string(content)
		}
		return err
	}))
	return all
}

// timesAndRoot matches durations, and the search of the root, which a short check may not wait for.
var timesAndRoot = regexp.MustCompile(` +\d+\.\ds|\d+\s+ms\b|root, `)

func TestCheckOnAServiceLooksLocal(t *testing.T) {
	h := serveQueue(world(t), "--max-upload", "1M")
	w := h.user()
	repo := w.Repo(files{"sub/who": "base"})
	head := repo.OpenPR("7", files{"sub/who": "head"})
	files{"settings.yaml": "\ufeffartifacts: made\r\nenv: {A: from-file}\r\njobs:\r\n  good: {test: cat who}\r\n  bad: {test: 'echo $A $B | tee made; printf \"\\033[2J\"; grep -q base who'}\r\n"}.Write(t, w.Dir)
	target := filepath.Base(repo.Dir) + "/sub"

	same := func(code int, args ...string) testbed.Result {
		t.Helper()
		var shown [2]string
		var result testbed.Result
		for i, url := range []string{"", h.url} {
			w.Setenv("CORDON_URL", url)
			w.Setenv("CORDON_OUT", []string{"local", "remote"}[i])
			result = w.Run(args...).Want(code)
			shown[i] = timesAndRoot.ReplaceAllString(result.Stderr+"\n"+strings.ReplaceAll(result.Stdout, "remote", "local"), "")
		}
		equal(t, "the screen", shown[1], shown[0])
		return result
	}
	same(1, target, "--pr", "7", "--config", "settings.yaml", "--env", "B=from-flag", "--memory", "0.5G", "-v").Want(1, target+"#7 at "+head[:12], "from-file from-flag")
	local, remote := contentsOf(t, filepath.Join(w.Dir, "local")), contentsOf(t, filepath.Join(w.Dir, "remote"))
	for name, content := range local {
		if got, ok := remote[name]; !ok || (strings.HasPrefix(name, "jobs/") && got != content) {
			t.Errorf("--out has %s: %q, want %q", name, got, content)
		}
	}
	equal(t, "files", []any{len(remote), remote["jobs/bad/artifacts/made"], remote["jobs/good/test.log"]}, []any{len(local), "from-file from-flag\n", "head\n"})

	same(0, target, "--plan", "--json", "--test", "true")
	files{"untracked": ""}.Write(t, repo.Dir)
	same(0, repo.Dir, "--plan", "--test", "true").Want(0, "Uncommitted")
	same(2, target, "--pr", "7", "--head", "abcdef").Want(2, "moved")
	same(2, target).Want(2, "no test command")
	same(2, "no-such-folder")
	repo.Git("remote", "add", "origin", "http://127.0.0.1:1/down.git")
	same(3, target, "--pr", "8").Want(3, "could not fetch")

	w.Run(target, "--osv-url", "http://127.0.0.1:1").Want(2, "--osv-url cannot apply")
	w.Run(target, "--api-key", "wrong").Want(2, "key is wrong")
	w.Run(target, "--url", "http://127.0.0.1:1").Want(3, "calling the service")
	w.Output(w.Command("sh", "-c", "head -c 8M /dev/urandom >"+repo.Dir+"/large")).Want(0)
	repo.Commit(nil)
	w.Run(target).Want(2, "limit of 1MiB")

	for name, content := range contentsOf(t, h.State) {
		// An upload stays only with its check, for a rerun. The check printed the two values together; only the request held them as settings.
		if strings.Contains(name, "upl") && !strings.HasPrefix(name, "checks-v1/") || strings.Contains(content, "A: from-file") || strings.Contains(content, `"from-flag"`) {
			t.Errorf("the service kept %s", name)
		}
	}
}

func TestServiceFetchesAndClientPublishes(t *testing.T) {
	host := world(t)
	repo := host.Repo(files{"cordon.yaml": "test: echo fine"})
	head := repo.OpenPR("1", files{"new": ""})
	github := host.GitHub(repo)
	github.SetPull(1, testbed.GitHubPull{Branch: "fix", Head: head})
	w := serveQueue(host).user()
	w.Run(testbed.GitHubProject+"#1", "--github-token", "x").Want(2, "--github-token cannot apply")
	w.Run(testbed.GitHubProject+"#1", "--comment", "--status", "--github-token", github.UserToken, "--github-server-url", github.URL, "--github-api-url", github.API).Want(0)
	equal(t, "the user's comments and the statuses", []int{len(github.CommentsBy(github.UserLogin)), len(github.Statuses())}, []int{1, 1})
}

func TestQueueOverREST(t *testing.T) {
	w := world(t)
	h, repo := serveQueue(w, "--max-checks", "1", "--max-queued", "2"), bare(w)
	for field, value := range map[string]string{"pr": `"7"`, "cpus": "0", "memory": `"lots"`, "head": `""`, "env": `{"a b": ""}`, "verbose": "true", "config": `"tset: x"`} {
		h.answers("POST /v1/checks", `{"target": "/r", "`+field+`": `+value+"}", http.StatusBadRequest, `"`+field+": ")
	}
	h.answers("GET /v1/checks", "", http.StatusOK, `"items":[]`)
	h.answers("GET /v1/checks/nothing/events", "", http.StatusNotFound)
	late := h.done(h.queue(object{"target": repo, "pr": 3}))
	if late.Status != api.CheckDone || late.Report != nil || !api.Is(late.Error, api.Invalid) {
		t.Errorf("bad input gave %+v", late)
	}

	// The first holds the only place until the service is killed.
	secret := h.queue(object{"target": repo, "test": "echo begun; sleep 600", "env": object{"A": "never-shown"}})
	plain := h.queue(object{"target": repo, "test": "echo tested | tee made", "artifacts": []string{"made"}, "cpus": 1})
	canceled := h.queue(object{"target": repo, "test": "true"})
	_, header := h.answers("POST /v1/checks", `{"target": "/r"}`, http.StatusTooManyRequests)
	equal(t, "Retry-After", header.Get("Retry-After") != "", true)
	h.answers("POST /v1/checks/"+canceled+"/cancel", "", http.StatusOK, `"status":"done"`, `"code":"canceled"`)
	h.awaitOutput(secret)
	h.answers("GET /v1/checks/"+secret+"/logs/test", "", http.StatusOK, "begun\n")
	h.answers("GET /v1/checks?status=queued", "", http.StatusOK, plain)
	h.answers("GET /metrics", "", http.StatusOK, "cordon_checks_queued 1", "cordon_checks_running 1")
	testbed.Must(t, h.process.Process.Kill())
	_ = h.process.Wait()

	h = serveQueue(w)
	h.answers("GET /v1/checks/"+secret, "", http.StatusOK, `"status":"done"`, `"verdict":"inconclusive"`, "never stores them")
	equal(t, "verdict", h.done(plain).Report.Verdict, report.Passed)
	h.answers("GET /v1/checks/"+plain+"/artifact?path=artifacts/made", "", http.StatusOK, "tested\n")
	h.answers("GET /v1/checks/"+plain+"/logs/build", "", http.StatusNotFound)
	if list, _ := h.answers("GET /v1/checks?limit=2", "", http.StatusOK, `"verdict":"passed"`, `"next"`); strings.Contains(list, "stages") {
		t.Errorf("the list holds a report: %s", list)
	}
	for name, content := range contentsOf(t, w.State) {
		if strings.Contains(content, "never-shown") {
			t.Errorf("%s holds a value of env", name)
		}
	}

	// Ctrl-C cancels a check that cannot reach the service's port, though its settings list it.
	own := "host.cordon.internal:" + h.url[strings.LastIndex(h.url, ":")+1:]
	user := h.user()
	check := user.Command(user.Cordon, "check", "--no-audit", "-v", bare(user), "--allow", own, "--test", "true",
		"--install", "curl -sf -m 20 http://"+own+"/healthz; echo curl said $?; sleep 600")
	screen, err := check.StderrPipe()
	testbed.Must(t, errors.Join(err, check.Start()))
	lines := bufio.NewScanner(screen)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "curl said") {
			break
		}
	}
	if !regexp.MustCompile(`curl said [67]$`).MatchString(lines.Text()) {
		t.Errorf("the service's port was not refused: %q", lines.Text())
	}
	testbed.Must(t, check.Process.Signal(syscall.SIGINT))
	_ = check.Wait()
	equal(t, "exit code", check.ProcessState.ExitCode(), 130)
	h.answers("GET /v1/checks?limit=1", "", http.StatusOK, `"code":"canceled"`)
	equal(t, "left behind", w.Scratch(), []string(nil))
}
