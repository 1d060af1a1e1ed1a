package e2e

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestSilentGitServer(t *testing.T) {
	w := world(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer silent.Close()
	r := w.Check(report.Inconclusive, "git://"+silent.Addr().String()+"/x.git", "--timeout", "1s")
	equal(t, "stages", statuses(r), "timed_out skipped skipped skipped")
}

func TestSilentRegistry(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	}
	r := w.Check(report.Inconclusive, w.Repo(registry.Project("", nodeTest)).Dir, "--timeout", "10s", "--install", "curl -s http://npm.cordon.internal/left")
	testbed.Contains(t, r.Reason, "the registry had not answered for left")
}

// onSmallDisk prepares a shell line that runs with a small, empty file system over a folder.
func onSmallDisk(w *testbed.World, dir, line string) *exec.Cmd {
	line = "mount -t tmpfs -o size=16m,mode=755 small " + dir + " && " + line
	if os.Geteuid() == 0 {
		return w.Command("unshare", "--mount", "sh", "-c", line)
	}
	return w.Command("unshare", "--mount", "--map-current-user", "--keep-caps", "sh", "-c", line)
}

func mounted(w *testbed.World, dir, line string) testbed.Result {
	return w.Output(onSmallDisk(w, dir, line))
}

func TestFullHostDisk(t *testing.T) {
	w := world(t)
	check := w.Cordon + " check " + bare(w) + " --test "
	mounted(w, w.State, check+"'head -c 1M /dev/zero >x; false'").Want(1)
	mounted(w, w.State, check+"'head -c 64M /dev/zero >x'").Want(3, "is full; make room")
}

// A container's checkout often lies under /usr, which the sandbox otherwise sees.
func TestCloneUnderUsrIsHidden(t *testing.T) {
	w := world(t)
	const dir = "/usr/local/share"
	repo := bare(w)
	files{".git/secret": "of-the-clone"}.Write(t, repo)
	result := mounted(w, dir, "cd "+dir+" && cp -r "+repo+" app && echo beside-it >shown && "+
		w.Cordon+" check app -v --test 'cd "+dir+" && cat shown && test ! -e app/.git/secret'")
	result.Want(0, "│ beside-it")
}

func TestOnlyTheProgramsOfUsrAreShown(t *testing.T) {
	w := world(t)
	files{
		"local/bin/plain": "#!/bin/sh\necho plain\n", "local/backup.sql": "secret", "local/site/config.yml": "secret",
		"local/tool/run": "#!/bin/sh\ncat /usr/local/tool/parts/a\n", "local/tool/parts/a": "linked", "local/tool/.env": "secret",
	}.Write(t, w.Dir)
	mounted(w, "/usr/local", "cp -r local/* /usr/local && ln -s ../tool/run /usr/local/bin/linked && grep -rq secret /usr/local && "+
		w.Cordon+" check --no-audit "+bare(w)+" -v --test 'plain && linked && ! grep -r secret /usr/local'").Want(0, "│ plain", "│ linked")
}
