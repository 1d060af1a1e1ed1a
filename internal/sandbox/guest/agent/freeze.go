package agent

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// freezer stops every process with signals, since gVisor has no cgroup.freeze.
// Parents stop before their children and go on after them, so that a shell never
// sees its job as stopped.
type freezer struct {
	mu      sync.Mutex
	stopped []int
}

// freeze gives up after a second on a process that cannot stop, such as one that
// waits for a stopped child to exec. Such a process writes nothing either.
func (f *freezer) freeze() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	signalled := map[int]bool{}
	for began := time.Now(); time.Since(began) < time.Second; time.Sleep(200 * time.Microsecond) {
		moving, err := movingProcesses()
		if len(moving) == 0 {
			return err
		}
		for _, pid := range moving {
			// Every time, since one that had not stopped yet may have woken another.
			if unix.Kill(pid, unix.SIGSTOP) == nil && !signalled[pid] {
				signalled[pid], f.stopped = true, append(f.stopped, pid)
			}
		}
	}
	return nil
}

func (f *freezer) thaw() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range slices.Backward(f.stopped) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
	f.stopped = nil
}

// movingProcesses lists, oldest first, the processes that are neither stopped, dead nor the kernel's own.
func movingProcesses() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
			// The program's name comes before, and may hold anything.
			fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
			if len(fields) < 7 {
				continue
			}
			const kernelThread = 0x200000
			if flags, _ := strconv.Atoi(fields[6]); flags&kernelThread == 0 && !strings.ContainsAny(fields[0], "TtZX") {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids)
	return pids, err
}
