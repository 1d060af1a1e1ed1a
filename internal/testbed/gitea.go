package testbed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Tool finds a program on PATH, or where `make test` installs it.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath(filepath.Join(Root(t), ".tools", name, "bin", name))
	}
	Must(t, err)
	return path
}

// Gitea is a real one on loopback.
type Gitea struct {
	t *testing.T
	// URL is its site.
	URL     string
	command func(args ...string) *exec.Cmd
}

const giteaSettings = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[1]d
ROOT_URL = http://127.0.0.1:%[1]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// NewGitea starts one with no account. TESTBED_GITEA may name another program, such as forgejo.
func NewGitea(t *testing.T) *Gitea {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	port, dir, program := listener.Addr().(*net.TCPAddr).Port, t.TempDir(), os.Getenv("TESTBED_GITEA")
	if program == "" {
		program = Tool(t, "gitea")
	}
	Files{"app.ini": fmt.Sprintf(giteaSettings, port)}.Write(t, dir)
	g := &Gitea{t: t, URL: "http://" + listener.Addr().String(), command: func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"--work-path", dir, "--config", dir + "/app.ini"}, args...)...)
		cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=gitea"}, t.Output()
		return cmd
	}}
	server := g.command("web")
	server.Stdout, server.WaitDelay = t.Output(), time.Second
	Must(t, listener.Close())
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if resp, err := http.Get(g.URL + "/api/v1/version"); err == nil {
			Must(t, resp.Body.Close())
			return g
		} else if time.Since(began) > 2*time.Minute {
			t.Fatal(err)
		}
	}
}

// Account makes a user, and returns a token with some scopes.
func (g *Gitea) Account(name, scopes string) string {
	g.t.Helper()
	Must(g.t, g.command("admin", "user", "create", "--username", name, "--random-password", "--email", name+"@example.invalid", "--must-change-password=false").Run())
	out, err := g.command("admin", "user", "generate-access-token", "--username", name, "--scopes", scopes, "--raw").Output()
	Must(g.t, err)
	words := strings.Fields(string(out))
	return words[len(words)-1]
}

// Call takes a route such as "GET /user", and reads the answer into answer unless that is nil.
func (g *Gitea) Call(token, route string, content Object, answer any) {
	g.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(g.t.Context(), method, g.URL+"/api/v1"+path, bytes.NewReader([]byte(content.String())))
	Must(g.t, err)
	req.Header = http.Header{"Authorization": {"token " + token}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	Must(g.t, err)
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 || answer != nil && json.Unmarshal(text, answer) != nil {
		g.t.Fatalf("%s: %s: %s", route, resp.Status, text)
	}
}

// Remote is a project's address, with a token in it.
func (g *Gitea) Remote(token, project string) string {
	return strings.Replace(g.URL, "//", "//git:"+token+"@", 1) + "/" + project + ".git"
}
