package testbed

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// gitEnv keeps the user's own git settings out of a test.
var gitEnv = []string{
	"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
	"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*",
	"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
	"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
}

// Repo is a git work tree whose default branch is main.
type Repo struct {
	t   testing.TB
	Dir string
}

// NewRepo makes a repository in dir with one commit.
func NewRepo(t testing.TB, dir string, files Files) *Repo {
	t.Helper()
	Must(t, os.MkdirAll(dir, 0o755))
	r := &Repo{t, dir}
	r.Git("init", "-q", "-b", "main")
	r.Commit(files)
	return r
}

// Git runs git in the repository, and returns its output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), gitEnv...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Deleted is the content of a file that Commit is to remove.
const Deleted = "\x00deleted"

// Commit commits the files to the current branch, and returns the commit.
func (r *Repo) Commit(files Files) string {
	r.t.Helper()
	files.Write(r.t, r.Dir)
	for name, content := range files {
		if content == Deleted {
			Must(r.t, os.Remove(filepath.Join(r.Dir, name)))
		}
	}
	r.Git("add", "-A")
	r.Git("commit", "-q", "--allow-empty", "-m", "change")
	return r.Git("rev-parse", "HEAD")
}

// OpenPR commits the files on top of main as pull request number, as GitHub
// keeps one, and returns its head. main stays checked out.
func (r *Repo) OpenPR(number string, files Files) string {
	r.t.Helper()
	r.Git("checkout", "-q", "--detach", "main")
	head := r.Commit(files)
	r.Git("update-ref", "refs/pull/"+number+"/head", head)
	r.Git("checkout", "-q", "main")
	return head
}

// Handler serves the repository with git's own server, under a path prefix.
func (r *Repo) Handler(prefix string) http.Handler {
	r.t.Helper()
	return &cgi.Handler{
		Path: filepath.Join(r.Git("--exec-path"), "git-http-backend"),
		Root: prefix,
		Env:  append([]string{"GIT_PROJECT_ROOT=" + filepath.Join(r.Dir, ".git"), "GIT_HTTP_EXPORT_ALL=1"}, gitEnv...),
	}
}
