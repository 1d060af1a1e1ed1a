package cgroup

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// confineV1 makes a cgroup in each controller's own hierarchy.
func (g *Group) confineV1(pid int, limits Limits, scratch engine.Scratch) error {
	g.events = "memory.oom_control"
	for controller, settings := range map[string][]setting{
		"memory": {
			{"memory.limit_in_bytes", limits.Memory, false},
			{"memory.memsw.limit_in_bytes", limits.Memory, true},
			{"memory.swappiness", 0, true}, // For a kernel that does not count swap.
		},
		"cpu":  {{"cpu.cfs_period_us", cpuPeriod, false}, {"cpu.cfs_quota_us", limits.CPUs * cpuPeriod, false}},
		"pids": {{"pids.max", limits.Tasks, false}},
	} {
		own, ok := membership(os.Getpid(), controller)
		parent := filepath.Join(mountRoot, controller, own)
		if !ok || unix.Access(parent, unix.W_OK) != nil {
			g.Remedy = "there is no cgroup v2, and no v1 cgroup that this user may write to; " +
				"boot with systemd.unified_cgroup_hierarchy=1, or run cordon as root outside a container"
			continue
		}
		dir := filepath.Join(parent, nameFor(scratch))
		if err := scratch.Record(dir); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			g.Remedy = err.Error() + "; run cordon in a cgroup that may have children"
			continue
		}
		// The kernel refuses a quota above an ancestor's, which then is the bound.
		if err := apply(dir, append(settings, join(pid))...); err != nil && controller == "cpu" {
			g.Remedy = err.Error() + "; give --cpus no more than cordon itself may use"
			continue
		} else if err != nil {
			return err
		}
		g.dirs[controller] = dir
	}
	return nil
}
