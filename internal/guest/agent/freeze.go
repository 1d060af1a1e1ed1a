package agent

import (
	"bytes"
	"os"
	"slices"
	"strconv"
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

// movingProcesses lists, oldest first, the processes that are neither stopped nor dead.
func movingProcesses() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
			if state := bytes.LastIndexByte(stat, ')') + 2; state < len(stat) && !bytes.ContainsAny(stat[state:state+1], "TtZX") {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids)
	return pids, err
}
