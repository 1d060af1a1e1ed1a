package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// Each greedy command is bounded in itself, in case its limit does not hold.
func TestLimits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		limit          report.Limit
		flag, value    string
		modest, greedy string
	}{
		{report.LimitTime, "--timeout", "3s", "true", "setsid sleep 100 & sleep 100"},
		{report.LimitMemory, "--memory", "256M", "node -e 'Buffer.alloc(5e7, 1)'", "node -e 'for (a = []; a.length < 100;) a.push(Buffer.alloc(1e7, 1))'"},
		{report.LimitMemory, "--memory", "192M", "head -c 10M /dev/zero >/dev/shm/x", "head -c 1G /dev/zero >/dev/shm/x"},
		{report.LimitDisk, "--disk", "16M", "head -c 8M /dev/zero >/tmp/x", "head -c 64M /dev/zero >/tmp/x"},
		{report.LimitProcesses, "--processes", "32", "sh -c 'for i in $(seq 8); do sleep 100 & done'", "sh -c 'for i in $(seq 64); do sleep 100 & done'"},
		{report.LimitOutput, "--output", "1M", "seq 1000", "seq 1000000"},
	} {
		t.Run(string(c.limit), func(t *testing.T) {
			t.Parallel()
			eachUser(t, func(t *testing.T, w *testbed.World) {
				r := w.Check(report.Failed, bare(w), c.flag, c.value, "--build", c.modest, "--test", "echo so far; "+c.greedy)
				equal(t, "stages", statuses(r), "ok skipped ok "+map[bool]string{true: "timed_out", false: "failed"}[c.limit == report.LimitTime])
				equal(t, "limit", r.Stages[tests].Limit, c.limit)
				testbed.Contains(t, r.Reason, c.flag)
				if c.limit != report.LimitOutput {
					testbed.Contains(t, r.Stages[tests].OutputTail, "so far")
				}
			})
		})
	}
}

func TestTreeLargerThanTheDisk(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"big": strings.Repeat(rand.Text(), 400_000)})
	w.Check(report.Passed, repo.Dir, "--disk", "16M", "--test", "true")
	testbed.Contains(t, w.Check(report.Failed, repo.Dir, "--disk", "8M", "--test", "true").Reason, "do not fit within the disk limit of 8 MiB")
}

// The disk is backed by a file on the host, whose cache must not count as memory used up.
func TestDiskLargerThanMemory(t *testing.T) {
	t.Parallel()
	eachUser(t, func(_ *testing.T, w *testbed.World) {
		w.Check(report.Passed, bare(w), "--memory", "128M", "--test", "head -c 300M /dev/zero >x && cat x >/dev/null")
	})
}

// The limit holds by a cgroup, or for an ordinary user by affinity. Neither is in the guest's reach.
func TestCPUsAreLimitedForEveryUser(t *testing.T) {
	t.Parallel()
	eachUser(t, func(t *testing.T, w *testbed.World) {
		own, _ := os.ReadFile("/proc/self/cgroup")
		cmd := startCheck(t, w, bare(w), "sleep 1000", "--cpus", "1")
		defer cmd.Wait()                          //nolint:errcheck // It was interrupted.
		defer cmd.Process.Signal(syscall.SIGTERM) //nolint:errcheck // If it has ended, the test says so below.
		if control := status(fmt.Sprint(cmd.Process.Pid), "Cpus_allowed_list"); control != status("self", "Cpus_allowed_list") {
			t.Errorf("cordon itself has the processors %s", control)
		}
		kernels := 0
		for _, pid := range descendants(t, cmd.Process.Pid) {
			if line, _ := os.ReadFile("/proc/" + pid + "/cmdline"); !strings.HasPrefix(string(line), "runsc-sandbox") {
				continue
			}
			kernels++
			groups, _ := os.ReadFile("/proc/" + pid + "/cgroup")
			if cpus := status(pid, "Cpus_allowed_list"); string(groups) == string(own) && strings.ContainsAny(cpus, ",-") {
				t.Errorf("with no cgroup, gVisor has the processors %s", cpus)
			}
			equal(t, "its rank for the host's OOM killer", textOf(t, "/proc/"+pid+"/oom_score_adj"), "1000\n")
		}
		if kernels == 0 {
			t.Error("gVisor's kernel is not among the check's processes")
		}
	})
}
