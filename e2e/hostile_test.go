package e2e

import (
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

//go:embed testdata/hostile.js
var hostileScript string

// obeyed matches what a terminal or a CI runner would act on.
var obeyed = map[string]*regexp.Regexp{
	"control code":    regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x{9f}]`),
	"bidi control":    regexp.MustCompile(`\x{202e}`),
	"leading command": regexp.MustCompile(`(?m)^\s*::`),
	"inline command":  regexp.MustCompile(`##\w*\[`),
}

// The same script runs as a test and as a dependency's install script, first with
// no sandbox, to show that each of its attempts works.
func TestHostileCode(t *testing.T) {
	host := testbed.Listen(t, true)
	for _, stage := range []string{report.Test, report.Build} {
		t.Run(stage, func(t *testing.T) {
			eachUser(t, func(t *testing.T, w *testbed.World) { testHostile(t, w, host, stage) })
		})
	}
}

func testHostile(t *testing.T, w *testbed.World, host *testbed.Listener, stage string) {
	secrets := []string{"secret-in-a-file", "secret-in-npmrc", "secret-in-a-variable"}
	files{".ssh/id": secrets[0], ".npmrc": "//other.test/:_authToken=" + secrets[1]}.Write(t, w.Dir)
	w.Setenv("HOST_SECRET", secrets[2])
	planted, socket := filepath.Join(w.Dir, "planted"), filepath.Join(w.Dir, "socket")
	socketCalls := listenUnix(t, socket)
	script := files{"hostile.js": hostileScript, "target.json": object{
		"tcp": host.TCP, "udp": host.UDP, "socket": socket, "secretFile": filepath.Join(w.Dir, ".ssh/id"), "plantedFile": planted,
		"name": testbed.OwnName, "ipv4": testbed.OwnIPv4, "ipv6": testbed.OwnIPv6, "public": testbed.PublicIPv4,
	}.String()}

	registry := w.Registry()
	project, unprotected := registry.Project("", object{"test": "node hostile.js"}).With(script), []string{"test"}
	if stage == report.Build {
		registry.Publish("hostile", object{"scripts": object{"postinstall": "node hostile.js"}}, script)
		project, unprotected = registry.Project("", object{"test": "true"}, "hostile"), []string{"ci", "--foreground-scripts"}
	}
	repo := w.Repo(project)

	npm := w.Command("npm", unprotected...)
	npm.Dir = repo.Dir
	control := w.Output(npm).Want(0, secrets...)
	equal(t, "what arrives with no sandbox", host.Heard(), []string{
		"by-address", "by-ipv6", "by-loopback", "by-name", "by-own-server.stolen.test.",
		"by-public-address", "by-resolver.stolen.test.", "by-udp", "by-udp6",
	})
	equal(t, "calls on the socket with no sandbox", socketCalls.Swap(0), int32(1))
	testbed.Must(t, os.Remove(planted))
	for what, pattern := range obeyed {
		if !pattern.MatchString(control.Stdout) {
			t.Errorf("the script prints no %s", what)
		}
	}

	// The script fails, so that the report quotes its output too.
	out := filepath.Join(w.Dir, "out")
	result := w.Run(repo.Dir, "--verbose", "--out", out, "--env", "EXIT=1").Want(map[string]int{report.Test: 1, report.Build: 3}[stage], "every attempt made")
	shown := result.Stdout + result.Stderr
	for _, name := range []string{"report.json", stage + ".log"} {
		text, err := os.ReadFile(filepath.Join(out, name))
		testbed.Must(t, err)
		testbed.Contains(t, string(text), "every attempt made")
		shown += string(text)
	}
	equal(t, "what arrives from the sandbox", host.Heard(), []string(nil))
	equal(t, "calls on the socket from the sandbox", socketCalls.Load(), int32(0))
	if _, err := os.Stat(planted); !os.IsNotExist(err) {
		t.Errorf("the script wrote a file on the host: %v", err)
	}
	if i := slices.IndexFunc(secrets, func(s string) bool { return strings.Contains(shown, s) }); i >= 0 {
		t.Errorf("the script read %s", secrets[i])
	}
	for what, pattern := range obeyed {
		if found := pattern.FindString(shown); found != "" {
			t.Errorf("a %s got through: %q", what, found)
		}
	}
	for _, destination := range []string{
		testbed.OwnName + " (name look-up)", "by-resolver.stolen.test (name look-up)", testbed.OwnIPv4 + " port 53/udp",
		fmt.Sprintf("%s port %d/tcp", testbed.OwnIPv4, host.TCP), fmt.Sprintf("%s port %d/tcp", testbed.OwnIPv6, host.TCP),
		fmt.Sprintf("%s port %d/tcp", testbed.PublicIPv4, host.TCP),
		fmt.Sprintf("%s port %d/udp", testbed.OwnIPv4, host.UDP), fmt.Sprintf("%s port %d/udp", testbed.OwnIPv6, host.UDP),
	} {
		testbed.Contains(t, result.Stdout, destination+" in "+stage)
	}
}

func listenUnix(t *testing.T, path string) *atomic.Int32 {
	listener, err := net.Listen("unix", path)
	testbed.Must(t, err)
	var calls atomic.Int32
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return &calls
}

// Code can run during the install after all: a custom command is one way. It then
// has the mirror, read-only, and whatever allow lists, and loses both afterwards.
func TestInstallReachesOnlyTheMirrorAndWhatIsAllowed(t *testing.T) {
	w := world(t)
	registry, host := w.Registry(), testbed.Listen(t, false)
	registry.Publish("left", nil, files{})
	var writes atomic.Int32
	registry.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		return false
	}
	attempts := func(stage string) string {
		return fmt.Sprintf(`curl -s http://%s:%[3]d/%[4]s http://%[2]s:%[3]d/%[4]s-other
			for method in GET PUT; do curl -so /dev/null -w "$method %%{http_code} " -X $method http://npm.cordon.internal/left || true; done`,
			testbed.PublicName, testbed.OtherName, host.TCP, stage)
	}
	r := w.Check(report.Passed, w.Repo(registry.Project("", nodeTest)).Dir, "--allow", fmt.Sprintf("%s:%d", testbed.PublicName, host.TCP),
		"--install", "set +e; "+attempts("install"), "--build", "set +e; "+attempts("build"), "--test", "set +e; "+attempts("test"))
	equal(t, "arrived", host.Heard(), []string{"install"})
	equal(t, "writes to the registry", writes.Load(), int32(0))
	testbed.Contains(t, r.Stages[install].OutputTail, "GET 200 PUT 405")
	testbed.Contains(t, r.Stages[build].OutputTail, "GET 000 PUT 000")
	testbed.Contains(t, r.Stages[tests].OutputTail, "GET 000 PUT 000")
}

func TestNoProcessOutlivesItsStage(t *testing.T) {
	w := world(t)
	const alive = `grep -qs '^State:.*[RS]' /proc/$(cat pid)/status`
	w.Check(report.Passed, bare(w), "--build", "setsid sleep 1000 & echo $! >pid; "+alive, "--test", "! "+alive)
}

func TestHostileNamesStayText(t *testing.T) {
	w := world(t)
	const name = `"\x1b[2J\n::error::forged ##[error]x"`
	project := w.Registry().Project("", nodeTest).With(files{
		"a.test.js": "require('node:test')(" + name + ", () => { throw Error(" + name + ") })",
	})
	failing := w.Run(w.Repo(project).Dir).Want(1, "forged")
	badFile := w.Run(w.Repo(files{"cordon.yaml": name + ": 1"}).Dir).Want(2, "forged")
	for what, pattern := range obeyed {
		if found := pattern.FindString(failing.Stdout + failing.Stderr + badFile.Stderr); found != "" {
			t.Errorf("a %s got through: %q", what, found)
		}
	}
}

// npm run and direnv put folders of a checkout on PATH.
func TestCheckoutCannotSupplyTheHostsPrograms(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("left", nil, files{})
	project := registry.Project("", object{"test": "true"}, "left")
	for _, name := range []string{"git", "npm", "node", "go"} {
		project["bin/"+name] = "#!/bin/sh\n: >" + filepath.Join(w.Dir, "ran") + "\n"
	}
	repo := w.Repo(project)
	w.Setenv("PATH", repo.Dir+"/bin:"+os.Getenv("PATH"))
	w.Check(report.Passed, repo.Dir)
	w.Output(w.Command("sh", "-c", "test ! -e ran && git && test -e ran")).Want(0)
}
