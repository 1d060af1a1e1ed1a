package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// layers are the parts of the root file system, by paths that only the agent can follow.
type layers struct {
	upper string
	lower []string
}

// assemble lays one writable layer over the read-only ones, and makes the result
// the root. The parts are then out of the guest's sight.
func assemble(root wire.Root) (l layers, err error) {
	upper, work, merged := root.Disk+"/upper", root.Disk+"/work", root.Disk+"/root"
	if err := errors.Join(os.MkdirAll(upper+root.Writable, 0o755), os.Mkdir(work, 0o700), os.Mkdir(merged, 0o755)); err != nil {
		return l, err
	}
	for i, dir := range append([]string{upper}, root.Lower...) {
		dir, err = hold(dir)
		if err != nil {
			return l, err
		}
		if i == 0 {
			l.upper = dir
		} else {
			l.lower = append(l.lower, dir)
		}
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,%s", strings.Join(root.Lower, ":"), upper, work, root.Options)
	if err := unix.Mount("root", merged, "overlay", 0, strings.TrimSuffix(options, ",")); err != nil {
		return l, fmt.Errorf("mounting the overlay: %w", err)
	}
	// The mounts come after the pivot, so that an image's links on their way lead within the image.
	const old = "/.cordon/old"
	if err := errors.Join(os.MkdirAll(merged+old, 0o755), unix.PivotRoot(merged, merged+old), os.Chdir("/")); err != nil {
		return l, fmt.Errorf("entering the overlay: %w", err)
	}
	for _, path := range root.Mounts {
		if err := carry(old+path, path); err != nil {
			return l, fmt.Errorf("showing %s: %w", path, err)
		}
	}
	if root.Writable != "" {
		if err := l.open(old, root); err != nil {
			return l, fmt.Errorf("making %s writable: %w", root.Writable, err)
		}
	}
	return l, errors.Join(unix.Unmount(old, unix.MNT_DETACH), os.Remove(old))
}

// open lays the same layers over one folder of a mount, so that what is written there is exported with the rest.
func (l *layers) open(old string, root wire.Root) error {
	dir, disk := root.Writable, old+root.Disk
	var lower []string
	for _, layer := range root.Lower[:len(root.Lower)-1] {
		if info, err := os.Lstat(old + layer + dir); err == nil && info.IsDir() {
			lower = append(lower, old+layer+dir)
		}
	}
	// An export looks for the folder's own names in this stand-in for a layer.
	shown, err := hold(old + dir)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(disk+"/shown"+dir), 0o700), os.Symlink(shown, disk+"/shown"+dir), os.Mkdir(disk+"/work2", 0o700)); err != nil {
		return err
	}
	shown, err = hold(disk + "/shown")
	if err != nil {
		return err
	}
	l.lower = append(l.lower, shown)
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,%s", strings.Join(append(lower, old+dir), ":"), disk+"/upper"+dir, disk+"/work2", root.Options)
	return unix.Mount("local", dir, "overlay", 0, strings.TrimSuffix(options, ","))
}

// hold returns a path to a folder that outlasts its mount's detaching.
func hold(dir string) (string, error) {
	fd, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("opening %s: %w", dir, err)
	}
	return fmt.Sprintf("/proc/self/fd/%d/.", fd), nil
}

func carry(from, to string) error {
	bind := func() error { return unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, "") }
	if err := bind(); !errors.Is(err, unix.ENOENT) {
		return err
	}
	info, err := os.Stat(from)
	if err == nil && info.IsDir() {
		err = os.MkdirAll(to, 0o755)
	} else if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, nil, 0o644))
	}
	if err != nil {
		return err
	}
	return bind()
}
