package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// group is the path of a cgroup of the guest's own kernel.
type group string

// groups gives each command a group, beneath one that bounds them all. The agent
// stays outside, so that a fork bomb cannot starve it of threads.
type groups struct {
	all group

	mu sync.Mutex
	// lingering groups held a process when their command ended.
	lingering []group
}

// setUp takes the hierarchy out of the guest's sight, and the power to mount
// from every command, so that not even root can leave its group or lift the limit.
func (g *groups) setUp(processes int) error {
	const all = cgroupRoot + "/commands"
	err := errors.Join(
		os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte("+pids"), 0),
		os.Mkdir(all, 0o755),
		os.WriteFile(all+"/pids.max", []byte(strconv.Itoa(processes)), 0),
	)
	if err != nil {
		return err
	}
	fd, err := unix.Open(all, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	g.all = group(fmt.Sprintf("/proc/self/fd/%d", fd))
	for _, capability := range []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP} {
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return errno
		}
	}
	return unix.Unmount(cgroupRoot, unix.MNT_DETACH)
}

func (g *groups) add(id int) (group, error) {
	made := fmt.Sprintf("%s/%d", g.all, id)
	return group(made), os.Mkdir(made, 0o755)
}

// release removes the group once it is empty, which a later call may find.
func (g *groups) release(done group) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lingering = slices.DeleteFunc(append(g.lingering, done), func(old group) bool { return unix.Rmdir(string(old)) == nil })
}

// refusedForks returns a text that changes whenever the limit refuses a fork.
func (g *groups) refusedForks() string {
	events, _ := os.ReadFile(string(g.all) + "/pids.events")
	return string(events)
}

// end returns once no process is left in the group.
func (g group) end() error {
	for {
		events, err := os.ReadFile(string(g) + "/cgroup.events")
		if err != nil || bytes.Contains(events, []byte("populated 0")) {
			return err
		}
		if err := os.WriteFile(string(g)+"/cgroup.kill", []byte("1"), 0); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
