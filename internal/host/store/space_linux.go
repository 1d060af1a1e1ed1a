package store

import "syscall"

// Full reports whether the home folder's disk has next to no room left.
func (s *Store) Full() bool {
	var fs syscall.Statfs_t
	return syscall.Statfs(s.home, &fs) == nil && fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < 4<<20
}
