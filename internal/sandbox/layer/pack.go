package layer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"syscall"

	"cordon/internal/sandbox/image/erofs"
	"cordon/internal/sandbox/wire"
)

// ErrTooLarge means that a stream is past its limit.
var ErrTooLarge = errors.New("it is larger than")

// entryCost is what a name counts for against the limit: a block of the file system.
const entryCost = 4096

// The tree is held in the host's memory, where a node costs about nodeCost besides its names.
const maxTree, nodeCost = 512 << 20, 256

// maxHoles bounds the zeros of sparse files, which take no room but must be read.
const maxHoles = 32 << 30

// Write is Make for a user's own files, which are no part of the cache. It also
// keeps holes, exact times, and the setuid and setgid bits.
func Write(file string, limit int64, export func(io.Writer) error) error {
	return write(file, limit, true, export)
}

func write(file string, limit int64, exact bool, export func(io.Writer) error) (err error) {
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := pack(file, r, limit, exact)
		_ = r.CloseWithError(err)
		packed <- err
	}()
	err = export(w)
	_ = w.CloseWithError(err)
	if packing := <-packed; err == nil || (packing != nil && errors.Is(err, packing)) {
		err = packing
	}
	return err
}

// pack builds the tree in memory, so no name in the stream ever reaches the host's kernel.
func pack(file string, stream io.Reader, limit int64, exact bool) error {
	f, err := erofs.Create(file)
	if err != nil {
		return err
	}
	defer f.Close()
	out := erofs.NewWriter(f)
	if exact {
		out, limit = erofs.NewSparseWriter(f, limit), limit+maxHoles
	}
	root := erofs.NewFolder()
	nodes := map[string]*erofs.Node{"/": root}
	left, memory := limit, maxTree
	err = wire.EachEntry(stream, func(entry *tar.Header, content io.Reader) (err error) {
		left -= min(entry.Size, limit) + entryCost
		if left < 0 {
			return fmt.Errorf("%w %d MiB", ErrTooLarge, limit>>20)
		}
		memory -= len(entry.Name) + len(entry.Linkname) + nodeCost
		if memory < 0 {
			return fmt.Errorf("%w its limit: it has too many files", ErrTooLarge)
		}
		parent, name := nodes[path.Dir(entry.Name)], path.Base(entry.Name)
		if !parent.Is(syscall.S_IFDIR) || nodes[entry.Name] != nil || entry.Name != path.Clean(entry.Name) || len(name) > 255 || len(entry.Name)+len(entry.Linkname) > 2*entryCost {
			return fmt.Errorf("the entry %.200q is out of place", entry.Name)
		}
		node := &erofs.Node{Mode: uint16(entry.Mode & 0o1777), UID: uint32(entry.Uid), GID: uint32(entry.Gid), Time: entry.ModTime.Unix()}
		if exact {
			node.Mode, node.Nanos = uint16(entry.Mode&0o7777), uint32(uint64(entry.Devminor)%1e9)
		}
		switch entry.Typeflag {
		case tar.TypeDir:
			node.Mode, node.Children = node.Mode|syscall.S_IFDIR, map[string]*erofs.Node{}
		case tar.TypeSymlink:
			node.Mode, node.Target = node.Mode|syscall.S_IFLNK, entry.Linkname
		case tar.TypeChar:
			node = erofs.NewWhiteout()
		case tar.TypeReg:
			node.Mode |= syscall.S_IFREG
			node.Content, err = out.Store(content)
			if err != nil {
				return err
			}
		case tar.TypeLink:
			node = nodes[entry.Linkname]
			if node.Is(syscall.S_IFREG) {
				break
			}
			fallthrough
		default:
			return fmt.Errorf("the entry %.200q is of no known kind", entry.Name)
		}
		nodes[entry.Name], parent.Children[name] = node, node
		return nil
	})
	if err != nil {
		return err
	}
	return out.Finish(root)
}
