package hostroot

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image/erofs"
)

// index follows the file system in a Tree's file. The file's last 8 bytes say where it starts.
type index struct {
	// Digest names the file system, and so where each thing lies in it.
	Digest string
	// Files lie one after another, from the second block to ContentEnd.
	Files      []file
	ContentEnd int64
	// Stamps change when a name is added, removed or replaced anywhere.
	Stamps []stamp
}

type file struct {
	Path     string
	Offset   int64
	Identity identity
}

type identity struct {
	Inode          uint64
	Size, Modified int64
	Public         bool
}

func identify(stat *unix.Stat_t) identity {
	return identity{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Mode&0o004 != 0}
}

type stamp struct {
	Path    string
	Changed int64
}

// Current reports whether the host still has just the names that were listed.
func (x *index) Current() bool {
	var stat unix.Stat_t
	return !slices.ContainsFunc(x.Stamps, func(s stamp) bool { return unix.Lstat(s.Path, &stat) != nil || stat.Ctim.Nano() != s.Changed })
}

type walker struct {
	index
	out    *erofs.Writer
	hidden []string
	linked map[[2]uint64]*erofs.Node
}

// write fills an empty file. It has a hole where the content belongs.
func write(f *os.File, binds []engine.Bind, hidden []string) error {
	w := &walker{out: erofs.NewWriter(f), hidden: hidden, linked: map[[2]uint64]*erofs.Node{}}
	root := erofs.NewFolder()
	for i, bind := range binds {
		node, err := w.node(unix.AT_FDCWD, bind.Host, bind)
		if err != nil || node == nil {
			return errors.Join(fmt.Errorf("cannot show %s in the guest", bind.Host), err)
		}
		root.Children[strconv.Itoa(i)] = node
	}
	w.ContentEnd = w.out.Size()
	if err := w.out.Finish(root); err != nil {
		return err
	}
	end, sum := w.out.Size(), sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(f, w.ContentEnd, end-w.ContentEnd))
	w.Digest = fmt.Sprintf("%x", sum.Sum(nil))
	rest := io.NewOffsetWriter(f, end)
	return errors.Join(err, gob.NewEncoder(rest).Encode(w.index), binary.Write(rest, binary.BigEndian, end))
}

// node is nil for what has gone, or is no file, folder or link. What some user of
// the host may not read appears empty.
func (w *walker) node(parent int, name string, at engine.Bind) (*erofs.Node, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, unlessOutOfReach(at.Host, err)
	}
	node := &erofs.Node{Mode: uint16(stat.Mode &^ (unix.S_ISUID | unix.S_ISGID)), Time: stat.Mtim.Sec, Nanos: uint32(stat.Mtim.Nsec)}
	if hidden := slices.Contains(w.hidden, at.Guest); hidden && node.Is(unix.S_IFDIR) {
		return erofs.NewFolder(), nil
	} else if hidden {
		return &erofs.Node{Mode: unix.S_IFREG | 0o444}, nil
	} else if node.Is(unix.S_IFDIR) || parent == unix.AT_FDCWD {
		w.Stamps = append(w.Stamps, stamp{at.Host, stat.Ctim.Nano()})
	}
	switch id := identify(&stat); {
	case node.Is(unix.S_IFLNK):
		target := make([]byte, stat.Size+1)
		n, err := unix.Readlinkat(parent, name, target)
		if err != nil {
			return nil, unlessOutOfReach(at.Host, err)
		}
		node.Target = string(target[:n])
	case node.Is(unix.S_IFDIR):
		node.Children = map[string]*erofs.Node{}
		if stat.Mode&0o005 == 0o005 {
			return node, w.folder(parent, name, at, node)
		}
	case !node.Is(unix.S_IFREG):
		return nil, nil
	case w.linked[[2]uint64{stat.Dev, stat.Ino}] != nil:
		return w.linked[[2]uint64{stat.Dev, stat.Ino}], nil
	case !id.Public || id.Size == 0:
		// It is never read, so nothing else would notice a change.
		w.Stamps = append(w.Stamps, stamp{at.Host, stat.Ctim.Nano()})
	default:
		w.Files = append(w.Files, file{at.Host, w.out.Size(), id})
		node.Content = w.out.Reserve(id.Size)
		if stat.Nlink > 1 {
			w.linked[[2]uint64{stat.Dev, stat.Ino}] = node
		}
	}
	return node, nil
}

func (w *walker) folder(parent int, name string, at engine.Bind, into *erofs.Node) error {
	fd, err := unix.Openat(parent, name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessOutOfReach(at.Host, err)
	}
	dir := os.NewFile(uintptr(fd), at.Host)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	slices.Sort(names)
	for _, name := range names {
		child, err := w.node(fd, name, engine.Bind{Host: at.Host + "/" + name, Guest: at.Guest + "/" + name})
		if err != nil {
			return err
		} else if child != nil {
			into.Children[name] = child
		}
	}
	return err
}

func unlessOutOfReach(path string, err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	}
	return fmt.Errorf("listing %s: %w", path, err)
}
