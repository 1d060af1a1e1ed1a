package source

import "fmt"

// limits say what a commit and a fetch may cost. Going past one is an InputError. Tests lower them.
var limits = struct {
	entries, pathLength, pathsBytes int
	treeBytes, fetchBytes           int64
	modules, moduleDepth            int
}{
	entries:     500_000,   // in a tree, folders included
	pathLength:  4096,      // in bytes, of a path or a symlink's target
	pathsBytes:  128 << 20, // of all the paths in a tree, which are kept in memory
	treeBytes:   4 << 30,   // of all the files in a tree
	fetchBytes:  4 << 30,   // on disk, deepening and other repositories included
	modules:     256,       // at all levels together
	moduleDepth: 8,
}

// size words a number of bytes exactly.
func size(n int64) string {
	units := []string{"bytes", "KiB", "MiB", "GiB"}
	for len(units) > 1 && n > 0 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", n, units[0])
}
