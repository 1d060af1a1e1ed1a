package agent

import (
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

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
func (r *reaper) start(program string, args []string, attr *syscall.ProcAttr) (int, <-chan int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := syscall.ForkExec(program, args, attr)
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan int, 1)
	r.waiting[pid] = exited
	return pid, exited, nil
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
