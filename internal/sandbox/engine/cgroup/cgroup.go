// Package cgroup bounds a machine's host processes with control groups, made only
// beneath the ones that cordon itself is in or one that systemd delegates to it.
// cordon stays outside the limits. It trusts the kernel and the user's systemd.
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
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/plain"
	"cordon/internal/sandbox/engine"
)

const (
	mountRoot = "/sys/fs/cgroup"
	// cpuPeriod is the kernel's default, in microseconds.
	cpuPeriod = 100_000
)

// Controllers are the ones that a group may have.
var Controllers = []string{"memory", "cpu", "pids"}

// Limits is what a group may use.
type Limits struct {
	CPUs   int
	Memory int64
	Tasks  int
}

// Group is the cgroups that bound one machine. The zero Group bounds nothing.
type Group struct {
	// Remedy says why a controller is missing, and how to get it.
	Remedy string

	// dirs maps a controller to its folder.
	dirs map[string]string
	// events is the file that counts the kernel's kills for want of memory.
	events string
	killed atomic.Bool
	keeper *idler
}

// setting is a value for one of a cgroup's files. An optional one depends on the
// kernel's configuration.
type setting struct {
	file     string
	value    any
	optional bool
}

// Confine puts the process, a child of this one, in new cgroups, which are removed
// with scratch. A controller that the host withholds is left out, and Has then
// says so; one that is offered and then fails is an error. Even then there is a
// Group to Release.
func Confine(pid int, limits Limits, scratch engine.Scratch) (*Group, error) {
	g := &Group{dirs: map[string]string{}}
	var mounted unix.Statfs_t
	if unix.Statfs(mountRoot, &mounted) == nil && mounted.Type == unix.CGROUP2_SUPER_MAGIC {
		return g, g.confineV2(hierarchy{mountRoot, managerBus()}, pid, limits, scratch)
	}
	return g, g.confineV1(pid, limits, scratch)
}

// Probe confines an idle process and ends it, to learn what a machine would get.
func Probe(scratch engine.Scratch) (*Group, error) {
	idle, err := startIdler()
	if err != nil {
		return nil, err
	}
	g, err := Confine(idle.pid(), Limits{CPUs: 1, Memory: 64 << 20, Tasks: 16}, scratch)
	idle.end()
	g.Release()
	return g, err
}

// nameFor is unique on the host.
func nameFor(scratch engine.Scratch) string { return "cordon-" + filepath.Base(scratch.Path()) }

// membership is a process's cgroup for a version 1 controller, or for "" its
// version 2 cgroup. One outside this cgroup namespace is as good as none.
func membership(pid int, controller string) (string, bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return fields[2], !plain.Within(fields[2], "/..")
		}
	}
	return "", false
}

func apply(dir string, settings ...setting) error {
	for _, s := range settings {
		path := filepath.Join(dir, s.file)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && s.optional {
			continue
		}
		if err := os.WriteFile(path, fmt.Append(nil, s.value), 0); err != nil {
			return fmt.Errorf("setting up a cgroup: %w", err)
		}
	}
	return nil
}

func join(pid int) setting { return setting{"cgroup.procs", pid, false} }

// words is empty for a file that cannot be read.
func words(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text))
}

// Has reports whether one of the Controllers bounds the group.
func (g *Group) Has(controller string) bool { return g.dirs[controller] != "" }

// OutOfMemory reports whether the kernel has killed any of the group's processes
// for want of memory.
func (g *Group) OutOfMemory() bool {
	if !g.Has("memory") {
		return false
	}
	events := words(filepath.Join(g.dirs["memory"], g.events))
	if i := slices.Index(events, "oom_kill"); i >= 0 && i+1 < len(events) {
		if n, _ := strconv.Atoi(events[i+1]); n > 0 {
			g.killed.Store(true)
		}
	}
	return g.killed.Load()
}

// Release lets systemd remove what it made. Call it once, after the group's
// processes have ended. Has and OutOfMemory keep their answers.
func (g *Group) Release() {
	g.OutOfMemory()
	if g.keeper != nil {
		g.keeper.end()
	}
}
