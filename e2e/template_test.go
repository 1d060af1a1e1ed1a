package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

const dockerfile = `FROM base
ARG WORD=one
RUN echo "#!/bin/sh\necho $WORD" > /usr/local/bin/word && chmod +x /usr/local/bin/word && echo stale > /workspace/README && touch /workspace/left
COPY . /srv/
WORKDIR /srv
ENV GREETING="hello there"
USER user
CMD echo $GREETING $(word) $(id -un) $(ls -A)
`

func TestTemplates(t *testing.T) {
	w := world(t)
	startDaemon(w, http.DefaultTransport)
	dir := filepath.Join(w.Dir, "tools")
	files{"Dockerfile": dockerfile, "a.txt": "a", "key.pem": "no", ".dockerignore": "\ufeff*.pem\r\n.docker*\r\nDockerfile\r\n"}.Write(t, dir)
	cached := func(args ...string) int {
		return strings.Count(w.Call(append([]string{"template", "build", "tools", dir}, args...)...).Want(0).Stderr, "(cached)")
	}
	equal(t, "cached at first, and again", []int{cached(), cached()}, []int{0, 2})
	equal(t, "its command", w.Call("run", "tools").Want(0).Stdout, "hello there one user a.txt\n")
	files{"a.txt": "b"}.Write(t, dir)
	equal(t, "cached after a file's change, with --no-cache, and after an argument's", []int{cached(), cached("--no-cache"), cached("--build-arg", "WORD=two")}, []int{1, 0, 0})
	if _, err := os.Stat("/usr/local/bin/word"); err == nil {
		t.Error("the host has the template's file")
	}

	// A check has the template's programs, and of its /workspace nothing.
	const test = `test "$(word) $GREETING $(cat README)" = "two hello there nothing" && test ! -e left`
	repo := bare(w)
	testbed.Contains(t, w.Check(report.Passed, repo, "--image", "tools", "--test", test).Engine.ImageDigest, "sha256:")
	w.Check(report.Failed, repo, "--test", test)
	project := w.Repo(w.Registry().Project("", object{"test": "word && test ! -e left && node --test"}).With(files{"a.test.js": testFile("")})).Dir
	for _, kept := range []bool{false, true} {
		equal(t, "a kept install", *w.Check(report.Passed, project, "--image", "tools").Stages[install].Cached, kept)
	}

	files{"Dockerfile": "FROM tools\nRUN echo why; exit 3\n"}.Write(t, dir)
	w.Call("template", "build", "tools", dir).Want(1, "why", "step 1 (RUN): it exited with code 3")
	w.Call("run", "tools", "--", "word").Want(0, "two")

	// The start command runs, from the saved memory or else anew.
	files{"Dockerfile": "FROM tools\n"}.Write(t, dir)
	w.Call("template", "build", "up", dir, "--start", "date +%N > /tmp/up; exec sleep 600", "--ready", "pgrep -x sleep").Want(0)
	began := func(args ...string) string {
		return w.Call(append(append([]string{"run"}, args...), "up", "--", "sh", "-c", "pgrep -xc sleep && cat /tmp/up")...).Want(0).Stdout
	}
	first := began()
	equal(t, "the same process, with the same memory and with other", []bool{began() == first, began("-m", "512M") == first}, []bool{true, false})

	w.Call("create", "-n", "box").Want(0)
	w.Call("snapshot", "create", "mine", "--from", "box").Want(0)
	w.Call("check", repo, "--image", "mine", "--test", "true").Want(2, "it is a snapshot")
	w.Call("template", "build", "mine", dir).Want(1, "there is a snapshot mine")
	w.Call("template", "rm", "up", "mine").Want(1, "no template")
	equal(t, "the list", w.Call("template", "ls", "-q").Want(0).Stdout, "tools\n")
}

func TestRootWritesInUsrLocalAlone(t *testing.T) {
	w := world(t)
	startDaemon(w, http.DefaultTransport)
	w.Call("create", "-n", "a", "--script", "hi=echo hello").Want(0)
	w.Call("exec", "-u", "root", "a", "--", "sh", "-c", "rm -r /usr/local/share && mkdir /usr/local/share && ! touch /usr/bin/x").Want(0)
	w.Call("exec", "a", "--", "touch", "/usr/local/bin/x").Want(1)
	w.Call("pause", "--files-only", "a").Want(0)
	w.Call("resume", "a").Want(0)
	equal(t, "after a start from files", w.Call("exec", "a", "--", "sh", "-c", "hi; ls -A /usr/local/share").Want(0).Stdout, "hello\n")
	w.Call("run", "--", "hi").Want(127)
	files{"crlf.sh": "\ufeff#!/bin/sh\r\necho saved on Windows\r\n"}.Write(t, w.Dir)
	w.Call("run", "--script-path", "hi:"+filepath.Join(w.Dir, "crlf.sh"), "--", "hi").Want(0, "saved on Windows")
	w.Call("egress", "a", "allow", "@nmp").Want(2, "the ones here are @cargo, @go, @maven, @npm, @pypi")
	w.Call("serve", "--max-sandboxes", "many").Want(2, "write a whole number")
}
