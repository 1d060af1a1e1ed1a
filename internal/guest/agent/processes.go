package agent

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Every command runs in this cgroup of the guest's own kernel. The agent stays
// outside it, so that a fork bomb cannot starve it of threads.
const (
	cgroupRoot   = "/sys/fs/cgroup"
	commandGroup = cgroupRoot + "/commands"
)

func limitProcesses(n int) error {
	return errors.Join(
		os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte("+pids"), 0),
		os.Mkdir(commandGroup, 0o755),
		os.WriteFile(commandGroup+"/pids.max", []byte(strconv.Itoa(n)), 0),
	)
}

// refusedForks returns a text that changes whenever the limit refuses a fork.
func refusedForks() string {
	events, _ := os.ReadFile(commandGroup + "/pids.events")
	return string(events)
}

// endAll returns once no process of any command is left.
func endAll() error {
	for {
		events, err := os.ReadFile(commandGroup + "/cgroup.events")
		if err != nil || bytes.Contains(events, []byte("populated 0")) {
			return err
		}
		if err := os.WriteFile(commandGroup+"/cgroup.kill", []byte("1"), 0); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// reaper waits for all children, since orphans come to the first process too.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- int
}

func newReaper() *reaper {
	r := &reaper{waiting: map[int]chan<- int{}}
	died := make(chan os.Signal, 1)
	signal.Notify(died, unix.SIGCHLD)
	go func() {
		for range died {
			r.reap()
		}
	}()
	return r
}

// start starts a process. The channel gets its exit code.
func (r *reaper) start(argv []string, attr *syscall.ProcAttr) (<-chan int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := syscall.ForkExec(argv[0], argv, attr)
	if err != nil {
		return nil, err
	}
	exited := make(chan int, 1)
	r.waiting[pid] = exited
	return exited, nil
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if err != nil || pid <= 0 {
			return
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		if exited, ok := r.waiting[pid]; ok {
			exited <- code
			delete(r.waiting, pid)
		}
	}
}
