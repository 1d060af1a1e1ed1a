package agent

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

var booted = time.Now()

// untouched lists the topmost files and folders that are still a packed image's own.
//
// A write first copies the file, and each folder above it, into the writable
// layer. That stamps their change times, which no program can set, with the
// clock's nanoseconds, whereas an image's times are whole seconds from before the
// boot. Whatever is in doubt is not listed, and so is searched.
func untouched() (paths []string) {
	_ = filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "/" {
			return nil
		} else if path == "/proc" || path == "/sys" || path == "/dev" {
			return fs.SkipDir
		}
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) != nil || stat.Ctim.Nsec != 0 || stat.Ctim.Sec > booted.Unix() {
			return nil
		}
		if paths = append(paths, path); entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}
