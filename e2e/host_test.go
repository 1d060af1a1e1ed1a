package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"cordon/e2e/warm"
	"cordon/internal/check/doctor"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

// unprivileged starts a parallel test as a user who is not root.
func unprivileged(t *testing.T) *testbed.World {
	t.Parallel()
	w := testbed.NewWorld(t)
	if os.Geteuid() == 0 {
		dir := publicFolder(t)
		shell(t, testbed.Programs(t), `cp -Rl . "$1" || cp -R --remove-destination . "$1"`, dir)
		w.UID, w.Cordon = 4242, dir+"/cordon"
	}
	return warm.World(w)
}

// publicFolder is a temporary folder that every user can enter.
func publicFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "public-")
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, os.RemoveAll(dir)) })
	testbed.Must(t, os.Chmod(dir, 0o755))
	return dir
}

func findings(t *testing.T, result testbed.Result) map[string]doctor.Finding {
	t.Helper()
	var found doctor.Report
	testbed.Must(t, json.Unmarshal([]byte(result.Stdout), &found))
	equal(t, "ready", found.Ready, result.Code == 0)
	byName := map[string]doctor.Finding{}
	for _, f := range found.Needs {
		if byName[f.Name] = f; (f.Remedy != "") != (f.Status == doctor.Warning || f.Status == doctor.Failed) {
			t.Errorf("%+v: every lack has a remedy, and nothing else", f)
		}
	}
	return byName
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	eachUser(t, func(t *testing.T, w *testbed.World) {
		found := findings(t, w.Output(w.Command(w.Cordon, "doctor", "--json")).Want(0))
		for name := range strings.FieldsSeq("kernel programs namespaces git sandbox node npm headers compiler make python") {
			equal(t, name+": "+found[name].Detail, found[name].Status, doctor.OK)
		}
		testbed.Contains(t, found["sandbox"].Detail, "filtered")
		equal(t, "left on disk", w.Scratch(), []string(nil))
		if w.UID != 0 { // This user has no cgroup.
			testbed.Contains(t, found["cgroups"].Detail, "pinned to some of the processors")
		}
	})
}

func TestDoctorNamesWhatIsMissing(t *testing.T) {
	w := world(t)
	files{"old/git": "#!/bin/sh\necho git version 2.9.5\n", "file": ""}.Write(t, w.Dir)
	shell(t, w.Dir, `cp "$1" alone`, w.Cordon)
	w.Setenv("PATH", w.Dir+"/old")
	found := findings(t, w.Output(w.Command(w.Dir+"/alone", "doctor", "--json", "--home", "file/state")).Want(1))
	for name, remedy := range map[string]string{"programs": "install cordon again", "git": "2.31", "state": "CORDON_HOME"} {
		equal(t, name, found[name].Status, doctor.Failed)
		testbed.Contains(t, found[name].Remedy, remedy)
	}
	equal(t, "sandbox", found["sandbox"].Status, doctor.Skipped)
}

// The limit is set in a user namespace of the test's own, and binds only what runs there.
func TestUserNamespacesDenied(t *testing.T) {
	w := unprivileged(t)
	allowing := func(count string, args ...string) testbed.Result {
		return w.Output(w.Command("unshare", append([]string{"--user", "--map-current-user", "--keep-caps", "sh", "-ec",
			`echo $0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`, count, w.Cordon}, args...)...))
	}
	const remedy = "sudo sysctl -w user.max_user_namespaces="
	check := []string{"check", "--no-audit", bare(w), "--test", "true"}
	allowing("100", check...).Want(0)
	allowing("0", check...).Want(3, remedy)
	allowing("0", "doctor").Want(1, "namespaces failed", remedy, "sandbox skipped")
}

func TestToolchainsUnderAHomeFolder(t *testing.T) {
	w := unprivileged(t)
	const node = ".asdf/installs/nodejs/1"
	files{
		".asdf/shims/node": "#!/bin/sh\nexec \"$HOME/" + node + "/bin/node\" \"$@\"\n",
		".npmrc":           "secret", node + "/etc/npmrc": "secret", node + "/lib/node_modules/private/index.js": "secret",
		"sdk/go/notes": "secret",
	}.Write(t, w.Dir)
	shell(t, w.Dir, `mkdir -p $1/bin sdk/go/bin sdk/go/pkg/tool
		cp "$(node -p process.execPath)" $1/bin/node
		cp -R "$(dirname "$(realpath "$(command -v npm)")")/.." $1/lib/node_modules/npm
		cd "$(go env GOROOT)" && cp bin/go "$OLDPWD/sdk/go/bin" && cp VERSION go.env "$OLDPWD/sdk/go"`, node)
	w.Setenv("PATH", w.Dir+"/.asdf/shims:"+w.Dir+"/sdk/go/bin:"+os.Getenv("PATH"))
	r := w.Check(report.Passed, bare(w), "--test", `set -e; node -p process.execPath; npm prefix -g; go env GOROOT
		test ! -e `+w.Dir+`; echo $(ls -A /opt/node /opt/node/lib/node_modules /opt/go)`)
	testbed.Contains(t, r.Stages[tests].OutputTail, "/opt/node/bin/node\n/opt/node\n/opt/go\n",
		"/opt/go: VERSION bin go.env pkg /opt/node: bin lib /opt/node/lib/node_modules: npm")
}

// One library is found as conda's are, from the program's own place, and needs
// another that is found as Homebrew's are, by an absolute path.
func TestNodeThatNeedsItsOwnLibraries(t *testing.T) {
	w := world(t)
	shell(t, w.Dir, `mkdir -p env/bin env/lib cellar; echo secret | tee env/lib/other cellar/other
		echo 'int deep(void) { return 41; }' | gcc -xc - -shared -fPIC -o cellar/libdeep.so.1.0
		ln -s libdeep.so.1.0 cellar/libdeep.so
		echo 'int deep(void); int near(void) { return deep() + 1; }' | gcc -xc - -shared -fPIC -o env/lib/libnear.so -Lcellar -ldeep -Wl,-rpath,"$PWD/cellar"
		echo 'int near(void), printf(const char *, ...); int main(void) { printf("v%d.0.0", near()); }' |
			gcc -xc - -o env/bin/node -Lenv/lib -lnear -Wl,-rpath,'$ORIGIN/../lib'`)
	w.Setenv("PATH", w.Dir+"/env/bin:"+os.Getenv("PATH"))
	r := w.Check(report.Passed, bare(w), "--test", "node && test ! -e /opt/node/lib/other && test ! -e "+w.Dir+"/cellar/other")
	testbed.Contains(t, r.Stages[tests].OutputTail, "v42.0.0")
}

func TestEtcHasWhatSuitesExpect(t *testing.T) {
	w := world(t)
	r := w.Check(report.Passed, bare(w), "--test", `set -e; date +%Z; test ! -e /etc/shadow; test ! -e /etc/ssl/private
		openssl req -config /etc/ssl/openssl.cnf -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key -out cert
		openssl verify -CAfile cert cert`)
	testbed.Contains(t, r.Stages[tests].OutputTail, "UTC", "cert: OK")
}

func TestGC(t *testing.T) {
	w := unprivileged(t)
	home := filepath.Join(w.Dir, "kept")
	image := func(digit string) string { return "images-v1/" + strings.Repeat(digit, 64) }
	mib, mark := strings.Repeat("x", 1<<20), "marks-v1/searched-"+strings.Repeat("0", 32)
	files{
		image("1") + "/root": mib, image("2") + "/read-only/root": mib, image("3"): mib, image("4") + "/root": mib,
		image("2") + ".lock": "", image("5") + ".lock": "", image("6") + ".gone/root": mib, mark: "",
		"images-v1/notes": "", "images-v2/a": "", "scratch-v1/dead/disk": mib, "scratch-v1/live/disk": mib, "../outside/a": "",
	}.Write(t, home)
	testbed.Must(t, os.Symlink(w.Dir+"/outside", filepath.Join(home, image("2"), "link")))
	testbed.Must(t, os.Chmod(filepath.Join(home, image("2"), "read-only"), 0o555))
	for path, days := range map[string]int{image("1"): 50, mark: 40, image("2"): 3, image("3"): 2, image("4"): 1} {
		testbed.Must(t, os.Chtimes(filepath.Join(home, path), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	for _, path := range []string{image("1") + ".lock", "scratch-v1/live/lock", "scratch-v1/dead/lock"} {
		lock := flock.New(filepath.Join(home, path))
		testbed.Must(t, lock.RLock())
		defer lock.Close()
		if strings.Contains(path, "dead") {
			testbed.Must(t, lock.Close())
		}
	}
	gc := func(args ...string) testbed.Result {
		return w.Output(w.Command(w.Cordon, append([]string{"gc", "--home", home}, args...)...))
	}
	left := func() string {
		return strings.NewReplacer(image("1"), "1", image("2"), "2", image("3"), "3", image("4"), "4").Replace(strings.Join(filesUnder(t, home), " "))
	}
	gc("--max-size", "10").Want(2, "needs its unit")
	before := left()
	gc("--max-size", "0", "--dry-run").Want(0, "would remove", image("4"), "in use")
	equal(t, "after a dry run", strings.Replace(left(), " scratch-v1.lock", "", 1), before)

	const always = " images-v1/notes images-v2/a scratch-v1/live/disk scratch-v1/live/lock scratch-v1.lock"
	gc().Want(0, "in use")
	equal(t, "by age", left(), "1/root 1.lock 2/link 2/read-only/root 2.lock 3 4/root"+always)
	gc("--max-size", "2.5M").Want(0)
	equal(t, "by size", left(), "1/root 1.lock 4/root"+always)
	equal(t, "behind a link", filesUnder(t, w.Dir+"/outside"), []string{"a"})
}
