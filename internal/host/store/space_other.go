//go:build !linux

package store

import "os"

// Full is false where no sandbox runs, since nothing there is blamed on the disk.
func (*Store) Full() bool { return false }

func stored(info os.FileInfo) int64 { return info.Size() }
