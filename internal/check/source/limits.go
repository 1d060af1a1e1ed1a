package source

import "fmt"

// What a commit and a fetch may cost. Going past one is an InputError.
const (
	MaxEntries        = 500_000   // in a tree, folders included
	MaxTreeBytes      = 4 << 30   // of all the files in a tree
	MaxPathLength     = 4096      // in bytes, of a path or a symlink's target
	MaxPathsBytes     = 128 << 20 // of all the paths in a tree, which are kept in memory
	MaxFetchBytes     = 4 << 30   // on disk, deepening and other repositories included
	MaxSubmodules     = 256       // at all levels together
	MaxSubmoduleDepth = 8
)

// limits are the values in force, which tests lower.
var limits = struct {
	entries, pathLength, pathsBytes int
	treeBytes, fetchBytes           int64
	modules, moduleDepth            int
}{MaxEntries, MaxPathLength, MaxPathsBytes, MaxTreeBytes, MaxFetchBytes, MaxSubmodules, MaxSubmoduleDepth}

// size words a number of bytes exactly.
func size(n int64) string {
	units := []string{"bytes", "KiB", "MiB", "GiB"}
	for len(units) > 1 && n > 0 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", n, units[0])
}
