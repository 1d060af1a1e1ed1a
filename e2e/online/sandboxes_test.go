package online

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"cordon/internal/testbed"
)

// serve returns the service's address.
func serve(w *testbed.World) string {
	w.Setenv("CORDON_API_KEY", "e2b_00")
	cmd := w.Command(w.Cordon, "serve", "--listen=127.0.0.1:0")
	log, err := os.Create(filepath.Join(w.Dir, "service.log"))
	testbed.Must(w.T, err)
	defer log.Close()
	cmd.Stderr, cmd.Cancel = log, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	testbed.Must(w.T, cmd.Start())
	w.T.Cleanup(func() { _ = cmd.Wait() })
	var found []string
	testbed.Eventually(w.T, "it serves", func() bool {
		found = regexp.MustCompile(`"serving","url":"(.*?)"`).FindStringSubmatch(testbed.Text(w.T, log.Name()))
		return found != nil
	})
	return found[1]
}

func TestCodeInterpreter(t *testing.T) {
	w, root := world(t), testbed.Root(t)
	url := serve(w)
	w.Call("run", "code-interpreter-v1", "--", "true").Want(0)
	w.Env = append(w.Env, "PYTHONPATH="+filepath.Join(root, ".tools/e2b-python"), "E2B_API_KEY=e2b_00", "E2B_DOMAIN=localhost", "E2B_API_URL="+url, "E2B_SANDBOX_URL="+url)
	w.Output(w.Command("/usr/bin/python3", filepath.Join(root, "e2e/online/testdata/interpreter.py"))).Want(0, "all held")
}

func TestInstallingOnBase(t *testing.T) {
	w := world(t)
	serve(w)
	const install = `set -e; npm install -sg ms@2.1.3; node -p 'require("ms")("1s")'; python3 -m pip install -q cowsay==6.1; command -v cowsay`
	for user, folder := range map[string]string{"root": "/usr/local", "user": "/home/user/.local"} {
		w.Call("run", "-u", user, "--net-rule", "allow@@npm,allow@@pypi", "--", "sh", "-c", install).Want(0, "1000", folder+"/bin/cowsay")
	}
	w.Call("run", "--net-rule", "allow@@npm", "--", "python3", "-m", "pip", "download", "--retries", "0", "cowsay").Want(1)
	w.Call("run", "--net-rule", "allow@@maven", "--", "sh", "-c", `curl -fsI "$(sed 's|.*<url>||; s|/*</url>.*||' ~/.m2/settings.xml)/junit/junit/4.13.2/junit-4.13.2.pom"`).Want(0)
}
