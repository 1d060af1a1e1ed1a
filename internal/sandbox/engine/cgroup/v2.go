package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// A version 2 cgroup that hands controllers to its children may hold no process
// itself, unless it is the machine's root. So what was in it moves to this child,
// which has no limits.
const outside = "cordon-outside"

const delegateAll = `have systemd delegate it: sudo mkdir -p /etc/systemd/system/user@.service.d && ` +
	`printf '[Service]\nDelegate=cpu memory pids\n' | sudo tee /etc/systemd/system/user@.service.d/delegate.conf && ` +
	`sudo systemctl daemon-reload, then log in again`

// hierarchy is where version 2 is mounted, and the socket of its manager's bus.
type hierarchy struct{ root, bus string }

func (h hierarchy) folderOf(pid int) (string, error) {
	path, ok := membership(pid, "")
	if !ok {
		return "", errors.New("cordon is in no cgroup that it can see")
	}
	return filepath.Join(h.root, path), nil
}

func (g *Group) confineV2(h hierarchy, pid int, limits Limits, scratch engine.Scratch) error {
	g.events = "memory.events"
	parent, err := g.findParent(h, pid, nameFor(scratch))
	if err != nil {
		g.Remedy = err.Error() + "; run cordon in a login session that has a user bus (the package dbus-user-session; " +
			"for a service's account: sudo loginctl enable-linger ACCOUNT), or as the only process of a unit with Delegate=yes"
		return nil
	}
	dir := filepath.Join(parent, nameFor(scratch))
	if err := scratch.Record(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		g.Remedy = err.Error() + "; run cordon in a cgroup that may have children"
		return nil
	}
	if err := apply(dir, join(pid)); err != nil {
		return err
	}
	settings := map[string][]setting{
		// Swap is counted apart, and would let the guest go on past its limit.
		"memory": {{"memory.max", limits.Memory, false}, {"memory.swap.max", 0, true}, {"memory.oom.group", 1, true}},
		"cpu":    {{"cpu.max", fmt.Sprint(limits.CPUs*cpuPeriod, cpuPeriod), false}},
		"pids":   {{"pids.max", limits.Tasks, false}},
	}
	for _, controller := range Controllers {
		// One at a time, since a write that names a withheld controller enables none.
		if apply(parent, setting{"cgroup.subtree_control", "+" + controller, false}) != nil {
			g.Remedy = "the " + controller + " controller is not delegated; " + delegateAll
			continue
		}
		if err := apply(dir, settings[controller]...); controller == "cpu" && errors.Is(err, fs.ErrPermission) {
			g.Remedy = "this kernel has no CPU quotas; boot one with CONFIG_CFS_BANDWIDTH" // The file is not there.
			continue
		} else if err != nil {
			return err
		}
		g.dirs[controller] = dir
	}
	return nil
}

// findParent returns a cgroup that is cordon's to divide. Being able to write to
// one does not make it so while systemd manages it, so systemd is asked first,
// unless it has marked cordon's own as delegated.
func (g *Group) findParent(h hierarchy, pid int, name string) (string, error) {
	own, err := h.folderOf(os.Getpid())
	if err != nil {
		return "", err
	}
	if filepath.Base(own) == outside {
		own = filepath.Dir(own)
	}
	if delegated(own) && vacate(own) == nil {
		return own, nil
	}
	scope, refused := g.startScope(h, pid, name)
	if refused == nil {
		return scope, vacate(scope)
	}
	// Once asked, systemd may yet move the process, out of any limits set elsewhere.
	if g.keeper != nil {
		return "", fmt.Errorf("systemd gave no cgroup (%w)", refused)
	}
	if err := vacate(own); err != nil {
		return "", fmt.Errorf("systemd gave no cgroup (%w), and cordon's own will not do (%w)", refused, err)
	}
	return own, nil
}

func delegated(dir string) bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(mark string) bool {
		_, err := unix.Getxattr(dir, mark, nil)
		return err == nil
	})
}

// vacating keeps two machines from moving each other's processes.
var vacating sync.Mutex

// vacate readies a cgroup for children with limits, by moving this process and its
// descendants out of it. If it holds any other process, nothing is moved.
func vacate(dir string) error {
	vacating.Lock()
	defer vacating.Unlock()
	if unix.Access(dir, unix.W_OK) != nil || unix.Access(dir+"/cgroup.subtree_control", unix.W_OK) != nil {
		return fmt.Errorf("%s is not writable", dir)
	}
	if _, err := os.Stat(dir + "/cgroup.type"); err != nil {
		return nil // Only the machine's root has no type.
	}
	// A process may start another while it is being moved.
	for range 10 {
		var pids []int
		for _, word := range words(dir + "/cgroup.procs") {
			pid, _ := strconv.Atoi(word)
			if !ours(pid) {
				return fmt.Errorf("other processes share %s", dir)
			}
			pids = append(pids, pid)
		}
		if pids == nil {
			return nil
		}
		if err := os.MkdirAll(filepath.Join(dir, outside), 0o755); err != nil {
			return err
		}
		for _, pid := range pids {
			if err := apply(filepath.Join(dir, outside), join(pid)); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return fmt.Errorf("processes keep appearing in %s", dir)
}

// ours reports whether a process is this one, descends from it, or has gone.
func ours(pid int) bool {
	if pid > 0 && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return true
	}
	for pid > 0 && pid != os.Getpid() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, parent, _ := strings.Cut(string(status), "\nPPid:")
		if _, err := fmt.Sscan(parent, &pid); err != nil {
			return false
		}
	}
	return pid > 0
}
