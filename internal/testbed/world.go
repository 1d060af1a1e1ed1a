package testbed

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cordon/internal/report"
)

// ordinaryUID is the user that tests change to when they run as root.
const ordinaryUID = 4242

// World is one user's machine: a home folder, an environment and cordon.
type World struct {
	T *testing.T
	// Dir is the user's home. State is cordon's, within it.
	Dir, State string
	Env        []string
	// Cordon is the program's path.
	Cordon string
	// UID is the user to change to, or 0 to stay the test's own.
	UID int
}

// NewWorld makes a world in which every address that cordon has a default for is
// a closed port on loopback.
func NewWorld(t *testing.T) *World {
	t.Helper()
	dir, err := os.MkdirTemp("", "world-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	w := &World{T: t, Dir: dir, State: filepath.Join(dir, "state"), Cordon: filepath.Join(Programs(t), "cordon")}
	const nowhere = "http://127.0.0.1:1"
	w.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "CORDON_HOME=" + w.State, "GIT_CONFIG_NOSYSTEM=1",
		"npm_config_registry=" + nowhere, "npm_config_globalconfig=" + filepath.Join(dir, "no-npmrc"),
		"CORDON_ACCEL=tcg", // No test starts a guest through KVM.
		"CORDON_SPARES=0",  // Or a test could not tell what has been left behind.
		"npm_config_audit=false", "npm_config_update_notifier=false",
		"GITHUB_API_URL=" + nowhere, "GITHUB_SERVER_URL=" + nowhere, "CORDON_DEPSDEV_URL=" + nowhere, "CORDON_OSV_URL=" + nowhere,
		"CORDON_OSV_EXPORT_URL=" + nowhere, "CONDA_CHANNEL_ALIAS=" + nowhere, "MAMBA_REMOTE_MAX_RETRIES=0",
		"UV_DEFAULT_INDEX=" + nowhere, "CARGO_HOME=" + filepath.Join(dir, ".cargo"),
	}
	return w
}

// EachUser runs a test as the user who runs the tests and, if that is root, as an
// ordinary user too. It needs Isolate, whose temporary folder others can enter.
func EachUser(t *testing.T, test func(t *testing.T, w *World)) {
	t.Run("own user", func(t *testing.T) { test(t, NewWorld(t)) })
	if os.Geteuid() != 0 {
		return
	}
	t.Run("ordinary user", func(t *testing.T) {
		w := NewWorld(t)
		shared.once.Do(func() { shared.err = os.CopyFS(shared.dir(), os.DirFS(Programs(t))) })
		Must(t, shared.err)
		w.UID, w.Cordon = ordinaryUID, filepath.Join(shared.dir(), "cordon")
		test(t, w)
	})
}

// shared is a copy of the programs that any user can reach.
var shared sharedPrograms

type sharedPrograms struct {
	once sync.Once
	err  error
}

func (*sharedPrograms) dir() string { return filepath.Join(os.TempDir(), "bin") }

// Setenv sets a variable for later commands.
func (w *World) Setenv(name, value string) { w.Env = append(w.Env, name+"="+value) }

// CondaForge lets cordon download toolchains, as this machine's micromamba would.
func (w *World) CondaForge() {
	w.Env = slices.DeleteFunc(w.Env, func(pair string) bool { return strings.HasPrefix(pair, "CONDA_CHANNEL_ALIAS=") })
}

// Repo makes a repository in the user's home.
func (w *World) Repo(files Files) *Repo {
	w.T.Helper()
	dir, err := os.MkdirTemp(w.Dir, "repo-")
	Must(w.T, err)
	return NewRepo(w.T, dir, files)
}

// Registry starts a registry, and sets npm to use it.
func (w *World) Registry() *Registry {
	r := NewRegistry(w.T)
	r.Start()
	w.Setenv("npm_config_registry", r.URL)
	return r
}

// Command prepares a program to run as the world's user.
func (w *World) Command(program string, args ...string) *exec.Cmd {
	w.T.Helper()
	cmd := exec.CommandContext(w.T.Context(), program, args...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	if w.UID != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(w.UID), Gid: uint32(w.UID)}}
		Must(w.T, filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, err error) error {
			if path == w.State {
				return fs.SkipDir
			} else if err != nil {
				return err
			}
			return os.Lchown(path, w.UID, w.UID)
		}))
	}
	return cmd
}

// Result is how a program ended.
type Result struct {
	t              *testing.T
	Code           int
	Stdout, Stderr string
}

// Output runs a prepared command to its end.
func (w *World) Output(cmd *exec.Cmd) Result {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.T.Fatal(err)
	}
	return Result{w.T, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Run runs `cordon check`.
func (w *World) Run(args ...string) Result {
	w.T.Helper()
	return w.Output(w.Command(w.Cordon, append([]string{"check", "--no-audit"}, args...)...))
}

// Call runs any of cordon's commands.
func (w *World) Call(args ...string) Result {
	w.T.Helper()
	return w.Output(w.Command(w.Cordon, args...))
}

// Want  stops the test unless the exit code is as given and the output has each text.
func (r Result) Want(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("exit code %d, want %d\n%s\n%s", r.Code, code, r.Stdout, r.Stderr)
	}
	Contains(r.t, strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " "), texts...)
	return r
}

// Contains fails the test unless text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// Check runs `cordon check --json`, and stops the test unless the verdict and the
// exit code are as given and no sandbox is left.
func (w *World) Check(want report.Verdict, args ...string) *report.Report {
	w.T.Helper()
	code := map[report.Verdict]int{report.Passed: 0, report.Failed: 1, report.Inconclusive: 3}[want]
	result := w.Run(append([]string{"--json"}, args...)...).Want(code)
	var r report.Report
	Must(w.T, json.Unmarshal([]byte(result.Stdout), &r))
	if r.Verdict != want || !r.SandboxDeleted {
		w.T.Fatalf("verdict %q, want %q and a deleted sandbox\n%s", r.Verdict, want, result.Stdout)
	}
	return &r
}

// Scratch lists what checks have on disk that should not outlive them.
func (w *World) Scratch() []string {
	found, err := filepath.Glob(filepath.Join(w.State, "scratch-v1", "*"))
	Must(w.T, err)
	return found
}
