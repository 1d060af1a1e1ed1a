package store

import (
	"os"
	"syscall"
)

// Full reports whether the disk of the home folder, or that of the service's, has next to no room left.
func (s *Store) Full() bool { return full(s.home) || full(s.ServiceFolder()) }

func full(dir string) bool {
	var fs syscall.Statfs_t
	return syscall.Statfs(dir, &fs) == nil && fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < 4<<20
}

func stored(info os.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
