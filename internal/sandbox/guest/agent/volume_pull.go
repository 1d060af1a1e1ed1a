package agent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// takeListing makes every change that needs no content, and asks for the rest.
func (d *disk) takeListing(stream *wire.Stream) error {
	listing, stored := []wire.Node{}, map[string]wire.Node{}
	for r := bufio.NewReaderSize(stream, 64<<10); ; {
		n, err := wire.ReadNode(r)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		listing, stored[n.Path] = append(listing, n), n
	}
	if err := stream.Receive(io.Discard, &struct{}{}); err != nil {
		return err
	}
	found, err := d.survey()
	if err != nil {
		return err
	}
	d.wanted, d.made, d.omitted = nil, nil, 0
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(d.agreed))) {
		if was := d.agreed[name]; name != wire.Top && (stored[name].Kind() != was.Kind() || stored[name].Target != was.Target) {
			// What the guest has changed, or has put something in, stays and counts as new.
			if !d.changed(name, found[name]) && d.remove(was) == nil {
				delete(found, name)
			}
			delete(d.agreed, name)
		}
	}
	answer := make([]byte, len(listing))
	for i, n := range listing {
		before := len(d.wanted)
		if err := d.tolerate(n.Path, d.takeNode(n, found[n.Path])); err != nil {
			return err
		}
		answer[i] = byte(len(d.wanted) - before)
	}
	_, err = stream.Write(answer)
	return err
}

// tolerate leaves to the guest a path that it has changed too.
func (d *disk) tolerate(name string, err error) error {
	if raced(err) {
		d.omitted++
	} else if err != nil {
		return fmt.Errorf("writing %.200q: %w", name, err)
	}
	return nil
}

func (d *disk) takeNode(n wire.Node, now node) error {
	was := d.agreed[n.Path]
	bothMade := was.Mode == 0 && n.Kind() == wire.KindFolder && now.Kind() == wire.KindFolder
	switch {
	case alike(was.Node, n) && was.Digest == n.Digest:
		return nil
	case !bothMade && d.changed(n.Path, now):
		return unix.EEXIST
	case n.Kind() == wire.KindFile && was.Digest != n.Digest:
		d.wanted = append(d.wanted, node{n, now.stamp})
		return nil
	}
	dir, base, err := d.at(n.Path)
	if err == nil && now.Mode == 0 && n.Kind() == wire.KindLink {
		err = unix.Symlinkat(n.Target, dir, base)
	} else if err == nil && now.Mode == 0 {
		err, d.made = unix.Mkdirat(dir, base, 0o700), append(d.made, node{Node: n})
	}
	if err != nil {
		return err
	}
	if n.Kind() == wire.KindLink {
		err = unix.Fchownat(dir, base, int(n.UID), int(n.GID), unix.AT_SYMLINK_NOFOLLOW)
	} else if f, _, failed := d.open(n.Path, n.Kind()); failed != nil {
		return failed
	} else {
		err = errors.Join(setOwnerAndMode(int(f.Fd()), n), f.Close())
	}
	err = errors.Join(err, setTime(dir, base, n))
	if err == nil {
		d.agreed[n.Path] = node{Node: n}
	}
	return err
}

func (d *disk) remove(n node) error {
	dir, base, err := d.at(n.Path)
	if err != nil {
		return err
	} else if n.Kind() == wire.KindFolder {
		return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(dir, base, 0)
}

// setOwnerAndMode sets the mode last, since a new owner clears some of it.
func setOwnerAndMode(fd int, n wire.Node) error {
	return errors.Join(unix.Fchown(fd, int(n.UID), int(n.GID)), unix.Fchmod(fd, n.Mode&^wire.KindMask))
}

func setTime(dir int, base string, n wire.Node) error {
	at := unix.NsecToTimespec(n.Modified)
	return unix.UtimesNanoAt(dir, base, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

// stampAt is zero if nothing is there.
func (d *disk) stampAt(name string) stamp {
	var stat unix.Stat_t
	if dir, base, err := d.at(name); err == nil {
		_ = unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	return nodeOf(name, &stat).stamp
}

func (d *disk) takeContents(stream *wire.Stream) error {
	defer func() { d.wanted, d.made = nil, nil }()
	if err := d.makeRoom(); err != nil {
		return err
	}
	r := bufio.NewReaderSize(stream, 256<<10)
	for _, n := range d.wanted {
		content := io.LimitReader(r, n.Size)
		if err := d.tolerate(n.Path, d.takeFile(n, content)); err != nil {
			return err
		} else if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
	}
	for _, n := range d.made {
		if dir, base, err := d.at(n.Path); err == nil {
			_ = setTime(dir, base, n.Node) // Or the guest has just removed it.
		}
	}
	return stream.Receive(io.Discard, &struct{}{})
}

// makeRoom removes the old files first if they and the new would not fit side by side.
func (d *disk) makeRoom() error {
	var system unix.Statfs_t
	if err := unix.Fstatfs(d.top, &system); err != nil {
		return err
	}
	room := int64(system.Bavail) * system.Bsize
	for _, n := range d.wanted {
		room -= n.Size + system.Bsize
	}
	for i, n := range d.wanted {
		if room < 0 && n.stamp == d.stampAt(n.Path) && d.remove(n) == nil {
			delete(d.agreed, n.Path)
			d.wanted[i].stamp = stamp{}
		}
	}
	return nil
}

// takeFile replaces a file whole, unless that is no longer as n's stamp has it.
func (d *disk) takeFile(n node, content io.Reader) error {
	dir, base, err := d.at(n.Path)
	if err != nil {
		return err
	}
	draft := fmt.Sprint(".cordon-", rand.Uint64()) //nolint:gosec // A clash is only an error.
	fd, err := unix.Openat(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), n.Path)
	_, err = io.CopyN(struct{ io.Writer }{f}, content, n.Size)
	err = errors.Join(err, setOwnerAndMode(fd, n.Node), f.Close(), setTime(dir, draft, n.Node))
	if err == nil && d.stampAt(n.Path) != n.stamp {
		err = unix.EEXIST
	} else if err == nil {
		err = unix.Renameat(dir, draft, dir, base)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, draft, 0)
		return err
	}
	d.agreed[n.Path] = node{n.Node, d.stampAt(n.Path)}
	return nil
}
