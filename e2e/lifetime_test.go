package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// startCheck returns once the check's test command is running.
func startCheck(t *testing.T, w *testbed.World, repo, test string, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := w.Command(w.Cordon, append([]string{"check", repo, "--no-audit", "--verbose", "--test", "echo under way; " + test}, flags...)...)
	r, stderr, err := os.Pipe()
	testbed.Must(t, err)
	defer stderr.Close()
	cmd.Stderr = stderr
	testbed.Must(t, cmd.Start())
	testbed.Must(t, stderr.Close())
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), "│ under way") {
			go func() {
				defer r.Close()
				_, _ = io.Copy(io.Discard, r)
			}()
			return cmd
		}
	}
	t.Fatalf("the check ended early: %v", cmd.Wait())
	return nil
}

// status returns a field of a process's status, or "" if the process has ended.
func status(pid, field string) string {
	text, _ := os.ReadFile("/proc/" + pid + "/status")
	if strings.Contains(string(text), "\nState:\tZ") {
		return ""
	}
	_, rest, _ := strings.Cut(string(text), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func descendants(t *testing.T, ancestor int) []string {
	entries, err := os.ReadDir("/proc")
	testbed.Must(t, err)
	children := map[string][]string{}
	for _, entry := range entries {
		parent := status(entry.Name(), "PPid")
		children[parent] = append(children[parent], entry.Name())
	}
	all := children[fmt.Sprint(ancestor)]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
	}
	return all
}

func TestNothingOutlivesCordon(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			eachUser(t, func(t *testing.T, w *testbed.World) {
				repo := bare(w)
				cmd := startCheck(t, w, repo, "trap '' INT TERM HUP; setsid sleep 1000 & sleep 1000")
				processes := descendants(t, cmd.Process.Pid)
				if len(processes) < 4 {
					t.Fatalf("only %d processes make up the sandbox", len(processes))
				}
				for _, pid := range processes {
					if strings.Contains("\t"+status(pid, "Uid")+"\t", "\t0\t") {
						t.Errorf("process %s runs as the host's root", pid)
					}
				}
				var cgroups []string
				for _, dir := range w.Scratch() {
					record, _ := os.ReadFile(filepath.Join(dir, "cgroups"))
					cgroups = append(cgroups, strings.Fields(string(record))...)
				}

				testbed.Must(t, cmd.Process.Signal(signal))
				_ = cmd.Wait()
				equal(t, "exit code", cmd.ProcessState.ExitCode(), code)
				deadline := time.Now().Add(30 * time.Second)
				for _, pid := range processes {
					for status(pid, "Pid") != "" {
						if time.Now().After(deadline) {
							t.Fatalf("process %s lives on", pid)
						}
						time.Sleep(10 * time.Millisecond)
					}
				}

				if signal == syscall.SIGKILL {
					equal(t, "folders left by the killed check", len(w.Scratch()), 2)
					w.Check(report.Passed, repo, "--test", "true")
				}
				equal(t, "left on disk", w.Scratch(), []string(nil))
				for _, dir := range cgroups {
					if _, err := os.Stat(dir); !os.IsNotExist(err) {
						t.Errorf("cgroup %s is left", dir)
					}
				}
			})
		})
	}
}

func TestEngineKilledMidStageIsInconclusive(t *testing.T) {
	w := world(t)
	cmd := startCheck(t, w, bare(w), "sleep 1000")
	for _, pid := range descendants(t, cmd.Process.Pid) {
		if name, _ := os.ReadFile("/proc/" + pid + "/cmdline"); strings.HasPrefix(string(name), "runsc-sandbox") {
			testbed.Must(t, exec.Command("kill", "-9", pid).Run())
			break
		}
	}
	_ = cmd.Wait()
	equal(t, "exit code", cmd.ProcessState.ExitCode(), 3)
}

func TestTwoChecksAtOnce(t *testing.T) {
	w := world(t)
	repo := bare(w)
	// The first holds a port and a file until the second has come and gone.
	const listen = `node -e 'net.createServer().listen(8080, () => { console.log("under way"); fs.writeFileSync("/tmp/mine", "", {flag: "wx"}); %s })'`
	first := startCheck(t, w, repo, fmt.Sprintf(listen, ""), "--timeout", "100s")
	w.Check(report.Passed, repo, "--test", fmt.Sprintf(listen, "process.exit()"))
	equal(t, "folders of the first check", len(w.Scratch()), 2)
	testbed.Must(t, first.Process.Signal(syscall.SIGTERM))
	_ = first.Wait()
	equal(t, "exit code of the first, still running when stopped", first.ProcessState.ExitCode(), 143)
}
