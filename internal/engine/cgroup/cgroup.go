// Package cgroup bounds a machine's host processes with control groups, made
// only beneath the ones that cordon itself is in. cordon stays outside them.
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

	"golang.org/x/sys/unix"

	"cordon/internal/engine"
)

const (
	mountRoot = "/sys/fs/cgroup"
	// cpuPeriod is the kernel's default, in microseconds.
	cpuPeriod = 100_000
)

// Limits is what a group may use.
type Limits struct {
	CPUs   int
	Memory int64
	Tasks  int
}

// Group is a set of cgroups, one for each controller that the host lets cordon use.
// The zero Group bounds nothing.
type Group struct {
	// dirs maps a controller to its folder.
	dirs map[string]string
}

// setting is a value for one of a cgroup's files. An optional one depends on the
// kernel's configuration.
type setting struct {
	file     string
	value    any
	optional bool
}

// Confine puts the process in new cgroups, which are removed with scratch. A
// controller that the host withholds is left out, and Has then says so; one that
// is offered and then fails is an error.
func Confine(pid int, limits Limits, scratch engine.Scratch) (Group, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Group{}, err
	}
	g := Group{dirs: map[string]string{}}
	for controller, settings := range map[string][]setting{
		"memory": {{"memory.limit_in_bytes", limits.Memory, false}, {"memory.memsw.limit_in_bytes", limits.Memory, true}},
		"cpu":    {{"cpu.cfs_period_us", cpuPeriod, false}, {"cpu.cfs_quota_us", limits.CPUs * cpuPeriod, false}},
		"pids":   {{"pids.max", limits.Tasks, false}},
	} {
		parent, ok := ownFolder(string(own), controller)
		if !ok {
			continue
		}
		dir := filepath.Join(parent, "cordon-"+filepath.Base(scratch.Path()))
		if err := scratch.Record(dir); err != nil {
			return Group{}, err
		}
		if os.Mkdir(dir, 0o755) != nil {
			continue
		}
		// The kernel refuses a quota above an ancestor's, which then is the bound.
		if err := apply(dir, append(settings, setting{"cgroup.procs", pid, false})); err != nil && controller == "cpu" {
			continue
		} else if err != nil {
			return Group{}, err
		}
		g.dirs[controller] = dir
	}
	return g, nil
}

// ownFolder finds this process's cgroup for a version 1 controller, if it is writable.
func ownFolder(membership, controller string) (string, bool) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			dir := filepath.Join(mountRoot, controller, fields[2])
			return dir, unix.Access(dir, unix.W_OK) == nil
		}
	}
	return "", false
}

func apply(dir string, settings []setting) error {
	for _, s := range settings {
		path := filepath.Join(dir, s.file)
		if _, err := os.Stat(path); err != nil && s.optional {
			continue
		}
		if err := os.WriteFile(path, fmt.Append(nil, s.value), 0); err != nil {
			return fmt.Errorf("setting a limit: %w", err)
		}
	}
	return nil
}

// Has reports whether a controller ("memory", "cpu" or "pids") bounds the group.
func (g Group) Has(controller string) bool { return g.dirs[controller] != "" }

// OutOfMemory reports whether the kernel has killed any of the group's processes
// for want of memory.
func (g Group) OutOfMemory() bool {
	if !g.Has("memory") {
		return false
	}
	events, _ := os.ReadFile(filepath.Join(g.dirs["memory"], "memory.oom_control"))
	for line := range strings.Lines(string(events)) {
		if count, ok := strings.CutPrefix(line, "oom_kill "); ok {
			n, _ := strconv.Atoi(strings.TrimSpace(count))
			return n > 0
		}
	}
	return false
}
