//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// descendants returns the processes beneath one, and the clock ticks that they and it have used.
func descendants(root int) (pids []int, ticks int) {
	children, used := map[int][]int{}, map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 13 || fields[0] == "Z" {
			continue
		}
		number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
		children[number(1)], used[pid] = append(children[number(1)], pid), number(11)+number(12)
	}
	pids = []int{root}
	for i := 0; i < len(pids); i++ {
		pids, ticks = append(pids, children[pids[i]]...), ticks+used[pids[i]]
	}
	return pids[1:], ticks
}

// awaitIdle waits until a process and those beneath it are all but idle, and returns the latter.
func awaitIdle(root int) ([]int, error) {
	before, spent := descendants(root)
	for range 100 {
		time.Sleep(300 * time.Millisecond)
		pids, ticks := descendants(root)
		if slices.Equal(pids, before) && ticks-spent <= 1+len(pids)/20 {
			return pids, nil
		}
		before, spent = pids, ticks
	}
	return nil, errors.New("the service was still busy after 30 seconds")
}

// size reads a field of a process's file in /proc, in MiB.
func size(pid int, file, field string) (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	var kib float64
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("process %d has no %s", pid, field)
	}
	return kib / 1024, nil
}

// proportionalSize adds up the processes' proportional set sizes. Some of gVisor's
// share one address space, which each would report in full.
func proportionalSize(pids ...int) (total float64, err error) {
	const kcmpVM = 1
	for i, pid := range pids {
		if slices.ContainsFunc(pids[:i], func(other int) bool {
			order, _, errno := unix.Syscall(unix.SYS_KCMP, uintptr(pid), uintptr(other), kcmpVM)
			return errno == 0 && order == 0
		}) {
			continue
		}
		mib, err := size(pid, "smaps_rollup", "Pss")
		if err != nil {
			return 0, err
		}
		total += mib
	}
	return total, nil
}

// peakSize follows a process to its end. What wait4 reports would include its children.
func peakSize(pid int) (peak float64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		mib, err := size(pid, "status", "VmHWM")
		if err != nil {
			return peak
		}
		peak = max(peak, mib)
	}
}
