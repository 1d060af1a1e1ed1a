//go:build !linux

package store

// Full is false where no sandbox runs, since nothing there is blamed on the disk.
func (*Store) Full() bool { return false }
