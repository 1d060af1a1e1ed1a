package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// Mount shows a host folder or file in the jail.
type Mount struct {
	Host, Path string
	Writable   bool
	// FD, if not zero, is an inherited result of Detach.
	FD int
}

// Detach copies the host's tree into a mount that is attached nowhere. It takes
// privilege over the current mount namespace. When cordon is root it calls this
// itself, since the jail's user may be unable to walk the path.
func (m Mount) Detach() (int, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, m.Host, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, &fs.PathError{Op: "open_tree", Path: m.Host, Err: err}
	}
	// Private, or what the jail mounts on the copy would appear on the host.
	attr := unix.MountAttr{Propagation: unix.MS_PRIVATE, Attr_set: unix.MOUNT_ATTR_NOSUID}
	if !m.Writable {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
		_ = unix.Close(fd)
		return 0, &fs.PathError{Op: "mount_setattr (Linux 5.12 or later)", Path: m.Host, Err: err}
	}
	return fd, nil
}

// enterRoot builds a root that holds only what config lists, and drops the host's.
func enterRoot(config Config) error {
	if err := mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""); err != nil {
		return err
	}
	// Detach first: the new root is built over a folder that may hold a source.
	for i, m := range config.Mounts {
		if m.FD != 0 {
			continue
		}
		var err error
		config.Mounts[i].FD, err = m.Detach()
		if err != nil {
			return err
		}
	}
	const root = "/tmp"
	if err := mount("jail", root, "tmpfs", unix.MS_NOSUID, "mode=755,size=64m"); err != nil {
		return err
	}
	for _, f := range config.Files {
		if err := create(root, f); err != nil {
			return err
		}
	}
	for _, m := range config.Mounts {
		if err := attach(root, m); err != nil {
			return fmt.Errorf("showing %s: %w", m.Host, err)
		}
	}
	for _, path := range config.Hidden {
		err := mount("hidden", root+path, "tmpfs", unix.MS_RDONLY, "mode=755")
		if errors.Is(err, unix.ENOTDIR) {
			err = errors.Join(os.WriteFile(root+"/empty", nil, 0o444), mount(root+"/empty", root+path, "", unix.MS_BIND, ""))
		}
		// What the jail's user cannot reach, the guest cannot either.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EACCES) {
			return err
		}
	}
	if err := errors.Join(os.Mkdir(root+"/proc", 0o755), mount("proc", root+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")); err != nil {
		return err
	}
	if err := errors.Join(os.Chdir(root), unix.PivotRoot(".", ".")); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

func create(root string, f engine.File) error {
	path := root + f.Path
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch f.Mode.Type() {
	case fs.ModeDir:
		return os.MkdirAll(path, f.Mode.Perm())
	case fs.ModeSymlink:
		return os.Symlink(string(f.Data), path)
	}
	return os.WriteFile(path, f.Data, f.Mode.Perm())
}

func attach(root string, m Mount) error {
	defer unix.Close(m.FD)
	var stat unix.Stat_t
	if err := unix.Fstat(m.FD, &stat); err != nil {
		return err
	}
	point := engine.File{Path: m.Path, Mode: 0o755}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		point.Mode |= fs.ModeDir
	}
	if err := create(root, point); err != nil {
		return err
	}
	return unix.MoveMount(m.FD, "", unix.AT_FDCWD, root+m.Path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
