package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// disks holds each volume's disk by its mount path. One call has them at a time.
var disks = struct {
	sync.Mutex
	at map[string]*disk
}{at: map[string]*disk{}}

// disk is the guest's copy of a volume. The guest may change it at any moment, so
// every path is opened name by name, and no link is followed.
type disk struct {
	top int
	// agreed is what the disk and the volume last had in common, and sent what will be once the host has stored it.
	agreed, sent map[string]node
	// wanted are the files whose content is to come, and made the folders whose times are to be set then.
	wanted, made []node
	omitted      int
	mapped       mappedWrites
	// dir is the folder last opened in this call, at dirPath.
	dir     int
	dirPath string
}

// node is what is at a path. The zero node is nothing.
type node struct {
	wire.Node
	stamp
}

// stamp changes with every write but one through memory, and no program can set it back.
type stamp struct {
	inode   uint64
	changed int64
}

func (a *agent) volume(req *wire.Volume, stream *wire.Stream) (reply wire.Reply, err error) {
	disks.Lock()
	defer disks.Unlock()
	d := disks.at[req.Path]
	if d == nil {
		d, err = openDisk(req)
		if err != nil {
			return reply, err
		}
		disks.at[req.Path] = d
	}
	defer d.closeDir()
	switch req.Op {
	case wire.SendChanges:
		// Frozen processes may never run again, to close what they have mapped.
		a.freezer.mu.Lock()
		frozen := len(a.freezer.stopped) > 0
		a.freezer.mu.Unlock()
		if frozen {
			d.mapped.doubt(d.agreed, true)
		}
		err = d.sendChanges(stream)
	case wire.ChangesStored:
		maps.Copy(d.agreed, d.sent)
		maps.DeleteFunc(d.agreed, func(_ string, n node) bool { return n.Mode == 0 })
		d.sent = nil
	case wire.TakeListing:
		err = d.takeListing(stream)
	case wire.TakeContents:
		err = d.takeContents(stream)
	default:
		err = fmt.Errorf("unknown operation %q", req.Op)
	}
	return wire.Reply{DiskFull: errors.Is(err, unix.ENOSPC), Omitted: d.omitted}, err
}

func openDisk(req *wire.Volume) (*disk, error) {
	owner, err := lookUp(req.Owner)
	if err != nil {
		return nil, err
	}
	var system unix.Statfs_t
	d := &disk{}
	d.top, err = unix.Open(req.Path, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil || unix.Fstatfs(d.top, &system) != nil ||
		(system.Type != unix.TMPFS_MAGIC && system.Type != unix.EXT4_SUPER_MAGIC) {
		return nil, unfit("volumes: a link in the template keeps a volume from %s; choose another path", req.Path)
	}
	top := wire.Node{Path: wire.Top, Attributes: wire.Attributes{Mode: wire.KindFolder | 0o755, UID: uint32(owner.Uid), GID: uint32(owner.Gid)}}
	if req.Path == "/tmp" {
		top.Mode |= 0o1777
	}
	d.agreed = map[string]node{wire.Top: {Node: top}}
	if req.ReadOnly {
		// The agent goes on writing through top, which leads to the mount beneath this one.
		err = errors.Join(unix.Mount(req.Path, req.Path, "", unix.MS_BIND, ""), unix.Mount("", req.Path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
	}
	return d, errors.Join(err, setOwnerAndMode(d.top, top), d.mapped.open())
}

// at returns the folder that holds a path, which is good until the next call, and the name in it.
func (d *disk) at(name string) (dir int, base string, err error) {
	if parent := path.Dir(name); parent != d.dirPath {
		d.closeDir()
		dir = d.top
		for part := range strings.SplitSeq(parent, "/") {
			above := dir
			dir, err = unix.Openat(above, part, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
			if above != d.top {
				_ = unix.Close(above)
			}
			if err != nil {
				return -1, "", err
			}
		}
		d.dir, d.dirPath = dir, parent
	}
	return d.dir, path.Base(name), nil
}

func (d *disk) closeDir() {
	if d.dirPath != "" {
		_, d.dirPath = unix.Close(d.dir), ""
	}
}

// open returns a file or a folder, and describes the very one that it opened.
func (d *disk) open(name string, kind uint32) (*os.File, node, error) {
	dir, base, err := d.at(name)
	if err != nil {
		return nil, node{}, err
	}
	fd, err := unix.Openat(dir, base, unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, node{}, err
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&wire.KindMask != kind {
		_ = unix.Close(fd)
		return nil, node{}, unix.ENOENT
	}
	// Linux stamps files by a clock that moves every few milliseconds. Until it has, a write may leave no trace.
	var now unix.Timespec
	for tries := 0; tries < 20 && unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) == nil && now == stat.Ctim; tries++ {
		time.Sleep(time.Millisecond)
	}
	return os.NewFile(uintptr(fd), name), nodeOf(name, &stat), nil
}

// raced reports whether an error comes of the guest's changing a path just then. The next walk will see that change.
func raced(err error) bool {
	return slices.ContainsFunc([]error{unix.ENOENT, unix.ENOTDIR, unix.EISDIR, unix.ELOOP, unix.EEXIST, unix.ENOTEMPTY, unix.ENXIO}, func(e error) bool { return errors.Is(err, e) })
}

func nodeOf(name string, stat *unix.Stat_t) node {
	n := node{stamp: stamp{stat.Ino, stat.Ctim.Nano()}}
	n.Path, n.Attributes = name, (wire.Attributes{Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Modified: stat.Mtim.Nano()})
	if n.Kind() == wire.KindFile {
		n.Size = stat.Size
	}
	return n
}

// survey describes every file, folder and link. Sockets and pipes are the sandbox's own.
func (d *disk) survey() (map[string]node, error) {
	d.mapped.doubt(d.agreed, false)
	found := make(map[string]node, len(d.agreed))
	return found, d.walk(d.top, wire.Top, wire.Top, found)
}

func (d *disk) walk(dir int, base, name string, found map[string]node) error {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	n := nodeOf(name, &stat)
	switch {
	case err != nil:
	case len(name) > wire.MaxPath:
		return unfit("%.100q is longer than %d bytes; remove it", name, wire.MaxPath)
	case n.Kind() == wire.KindLink:
		target := make([]byte, wire.MaxPath)
		if size, err := unix.Readlinkat(dir, base, target); err == nil {
			n.Target = string(target[:size])
			found[name] = n
		}
	case n.Kind() == wire.KindFile && !wire.Unfinished(base):
		found[name] = n
	case n.Kind() == wire.KindFolder:
		found[name] = n
		err = d.walkFolder(dir, base, n, found)
	}
	if raced(err) {
		return nil
	}
	return err
}

func (d *disk) walkFolder(dir int, base string, folder node, found map[string]node) error {
	fd, err := unix.Openat(dir, base, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), folder.Path)
	defer f.Close()
	if err := d.mapped.watch(fd, folder); err != nil {
		return err
	}
	names, err := f.Readdirnames(-1)
	for i := 0; i < len(names) && err == nil; i++ {
		err = d.walk(fd, names[i], path.Join(folder.Path, names[i]), found)
	}
	return err
}

// alike leaves out a folder's time, or two sandboxes that write in one folder would both have changed it.
func alike(a, b wire.Node) bool {
	return a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID && a.Target == b.Target &&
		(a.Kind() != wire.KindFile || (a.Size == b.Size && a.Modified == b.Modified))
}

// changed reports whether the guest has changed a path, which is now as given. It
// reads a file that only may have changed, so that no mere reader undoes another's write.
func (d *disk) changed(name string, now node) bool {
	was := d.agreed[name]
	if !alike(was.Node, now.Node) {
		return true
	} else if now.Kind() != wire.KindFile || now.stamp == was.stamp {
		return false
	}
	f, now, err := d.open(name, wire.KindFile)
	if err != nil {
		return true
	}
	defer f.Close()
	if now.read(f, io.Discard) != nil || now.Node != was.Node {
		return true
	}
	d.agreed[name] = now
	return false
}

// read copies a file as far as it went when it was opened, and notes what that was.
func (n *node) read(f *os.File, w io.Writer) (err error) {
	digest := sha256.New()
	n.Size, err = io.CopyBuffer(io.MultiWriter(digest, w), io.LimitReader(f, n.Size), make([]byte, min(n.Size+1, 256<<10)))
	digest.Sum(n.Digest[:0])
	return err
}
