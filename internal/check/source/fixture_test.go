package source

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/forge"
)

const (
	token  = "token-8d1f0c7a52e94b36"
	canary = "canary-5be07719c3a84d2f"
)

// isolate gives the test a home and a git config of its own, and returns that home.
func isolate(t *testing.T) string {
	t.Helper()
	for _, v := range os.Environ() {
		name, _, _ := strings.Cut(v, "=")
		if strings.HasPrefix(name, "GIT") || strings.HasSuffix(strings.ToLower(name), "_proxy") {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(home))
	dir(home).write(t, ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n")
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A dir is a folder in which a test runs git.
type dir string

func newRepo(t *testing.T, options ...string) dir {
	t.Helper()
	d := dir(t.TempDir())
	d.git(t, append([]string{"init"}, options...)...)
	return d
}

func (d dir) path(name string) string { return filepath.Join(string(d), name) }

func (d dir) git(t *testing.T, args ...string) string {
	t.Helper()
	return d.pipe(t, "", args...)
}

func (d dir) pipe(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = string(d), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (d dir) write(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(d.path(name)), 0o755))
	must(t, os.WriteFile(d.path(name), []byte(content), 0o644))
}

// commit writes pairs of name and content, commits everything, and returns the commit's ID.
func (d dir) commit(t *testing.T, files ...string) string {
	t.Helper()
	for ; len(files) > 0; files = files[2:] {
		d.write(t, files[0], files[1])
	}
	d.git(t, "add", "-A")
	d.git(t, "commit", "--allow-empty", "-m", "change")
	return d.git(t, "rev-parse", "HEAD")
}

func (d dir) clone(t *testing.T, options ...string) dir {
	t.Helper()
	to := t.TempDir()
	d.git(t, append(append([]string{"clone"}, options...), "file://"+string(d), to)...)
	return dir(to)
}

// A project has this history, with main checked out and the tag v1 on fork:
//
//	root ─ fork ─ main
//	        ├─ release
//	        ├─ pull   (refs/pull/7/head)
//	        └─ merge  (refs/merge-requests/8/head)
type project struct {
	dir
	root, fork, main, release, pull, merge string
}

func newProject(t *testing.T) project {
	t.Helper()
	p := project{dir: newRepo(t)}
	p.root = p.commit(t, "who", "root", "sub/dir/file", "deep")
	p.fork = p.commit(t, "who", "fork")
	p.git(t, "tag", "-a", "-m", "v1", "v1")
	side := func(ref string) string {
		p.git(t, "switch", "--detach", p.fork)
		id := p.commit(t, "who", ref)
		p.git(t, "update-ref", ref, id)
		return id
	}
	p.release, p.pull, p.merge = side("refs/heads/release"), side("refs/pull/7/head"), side("refs/merge-requests/8/head")
	p.git(t, "switch", "main")
	p.main = p.commit(t, "who", "main", "only-in-main", "private to the base")
	return p
}

// try fetches, and checks on the way that no secret is left in a file or a message.
// The forge defaults to a closed port on loopback.
func try(t *testing.T, req Request) (*Repo, error) {
	t.Helper()
	req.Dir, req.Canary = t.TempDir(), canary
	if req.Forge.GitHubServer == "" {
		req.Forge = forge.Settings{GitHubServer: "http://127.0.0.1:1", GitHubToken: req.Forge.GitHubToken}
	}
	r, err := Fetch(t.Context(), req)
	noSecrets(t, "the error", fmt.Sprint(err, Display(req.Target)))
	if r != nil {
		noSecrets(t, "the result", fmt.Sprint(r.Name, r.BaseRef, r.Warnings))
	}
	noSecretsUnder(t, req.Dir)
	return r, err
}

func fetch(t *testing.T, req Request) *Repo {
	t.Helper()
	r, err := try(t, req)
	must(t, err)
	return r
}

func refused(t *testing.T, req Request, words ...string) {
	t.Helper()
	_, err := try(t, req)
	isInputError(t, err, words...)
}

func isInputError(t *testing.T, err error, words ...string) {
	t.Helper()
	if _, ok := errors.AsType[*InputError](err); !ok {
		t.Fatalf("got %v, want an InputError with %q", err, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func noSecrets(t *testing.T, where, text string) {
	t.Helper()
	if strings.Contains(text, token) || strings.Contains(text, canary) {
		t.Errorf("%s holds a secret: %.300q", where, text)
	}
}

func noSecretsUnder(t *testing.T, root string) {
	t.Helper()
	for path, content := range snapshot(t, root) {
		noSecrets(t, path, path+content)
	}
}

// snapshot returns the time and content of every regular file under root.
func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = info.ModTime().String() + string(content)
		return err
	}))
	return files
}

func idOf(c *Commit) string {
	if c == nil {
		return ""
	}
	return c.ID
}

// expect checks what was chosen, and that there is exactly one warning for each of warnings.
func expect(t *testing.T, r *Repo, head, base, baseRef string, warnings ...string) {
	t.Helper()
	if r.Head.ID != head || idOf(r.Base) != base || r.BaseRef != baseRef || (r.Head == r.Base) != (head == base) {
		t.Errorf("got head %s, base %s (%q); want %s, %s (%q)", r.Head.ID, idOf(r.Base), r.BaseRef, head, base, baseRef)
	}
	if len(r.Warnings) != len(warnings) {
		t.Fatalf("got warnings %q, want %q", r.Warnings, warnings)
	}
	for i, w := range warnings {
		if !strings.Contains(r.Warnings[i], w) || !strings.HasSuffix(r.Warnings[i], ".") {
			t.Errorf("warning %q is not a sentence with %q", r.Warnings[i], w)
		}
	}
}

func expectMergeBase(t *testing.T, r *Repo, want string) {
	t.Helper()
	c, err := r.MergeBase(t.Context())
	must(t, err)
	if idOf(c) != want {
		t.Errorf("got merge base %q, want %q", idOf(c), want)
	}
}

// lower sets a limit for one test.
func lower[T any](t *testing.T, limit *T, to T) {
	t.Helper()
	old := *limit
	*limit = to
	t.Cleanup(func() { *limit = old })
}
