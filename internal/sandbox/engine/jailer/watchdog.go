package jailer

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// memoryInUse samples the memory of a jail that no cgroup bounds: what its
// processes hold privately, plus the memory files in which an engine keeps
// the guest's pages. Resident sizes would count those pages many times, and miss
// the ones that no process has mapped.
func memoryInUse(jailPID int) (total int64) {
	proc := fmt.Sprintf("/proc/%d/root/proc", jailPID)
	// Until the jail has its own root, that lists every process of the host's.
	own, _ := os.Stat("/proc")
	if theirs, err := os.Stat(proc); err != nil || os.SameFile(own, theirs) {
		return 0
	}
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		dir := filepath.Join(proc, entry.Name())
		status, _ := os.ReadFile(dir + "/status")
		for line := range strings.Lines(string(status)) {
			switch key, value, _ := strings.Cut(line, ":"); key {
			case "RssAnon", "VmPTE", "VmSwap":
				kib, _ := strconv.ParseInt(strings.Trim(value, " \t\nkB"), 10, 64)
				total += kib << 10
			}
		}
		// The kernel is the first process of a PID namespace of its own.
		if strings.Contains(string(status), "NSpid:\t"+entry.Name()+"\t1\n") {
			total += memoryFiles(dir)
		}
	}
	return total
}

func memoryFiles(process string) (total int64) {
	// The memory files are opened at boot, among the first descriptors. Listing
	// them all would cost as much as the guest has files open.
	seen := map[uint64]bool{}
	for fd := range 128 {
		path := fmt.Sprintf("%s/fd/%d", process, fd)
		var stat syscall.Stat_t
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "/memfd:") && syscall.Stat(path, &stat) == nil && !seen[stat.Ino] {
			seen[stat.Ino] = true
			total += stat.Blocks * 512
		}
	}
	return total
}
