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
	if err := errors.Join(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o700), os.Mkdir(merged, 0o755)); err != nil {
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
	return l, errors.Join(unix.Unmount(old, unix.MNT_DETACH), os.Remove(old))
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
