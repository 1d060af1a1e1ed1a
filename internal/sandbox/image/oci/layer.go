package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"cordon/internal/sandbox/image/erofs"
	"cordon/internal/sandbox/wire"
)

const whiteout, opaque = ".wh.", ".wh..wh..opq"

// apply adds a layer, plain or compressed, to the tree.
func (t *tree) apply(ctx context.Context, blob io.Reader) error {
	err := t.applyArchive(ctx, blob)
	_, ofHost := errors.AsType[*fs.PathError](err)
	if _, known := errors.AsType[Unusable](err); err == nil || known || ofHost || ctx.Err() != nil {
		return err
	}
	return unusable("a layer is not a sound tar archive: %w", err)
}

func (t *tree) applyArchive(ctx context.Context, blob io.Reader) error {
	plain, err := decompress(blob)
	if err != nil {
		return err
	}
	defer plain.Close()
	t.fresh, t.cleared = map[place]bool{}, map[*erofs.Node]bool{}
	return wire.EachEntry(&metered{ctx, plain, t.left}, t.add)
}

// decompress goes by content, since images often mislabel their layers.
func decompress(blob io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(blob, 256<<10)
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// metered bounds a layer's stream, which may be all headers and no file.
type metered struct {
	ctx    context.Context
	stream io.Reader
	left   budget
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.stream.Read(p)
	if stop := errors.Join(m.ctx.Err(), m.left.spend(budget{bytes: int64(n)})); stop != nil {
		return 0, stop
	}
	return n, err
}

// inRoot makes a layer's path clean and absolute.
func inRoot(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if clean == ".." || strings.HasPrefix(clean, "../") {
		return "", unusable("a layer's path %.200q climbs out of the image", name)
	} else if len(clean) > maxPath {
		return "", unusable("a layer's path %.200q is too long", name)
	}
	return path.Join("/", clean), nil
}

func (t *tree) add(entry *tar.Header, content io.Reader) error {
	name, err := inRoot(entry.Name)
	if err != nil {
		return err
	}
	// The size is checked before anything is written, as a sparse file costs a layer nothing.
	if err := t.left.spend(budget{bytes: max(0, entry.Size), text: int64(len(entry.Name) + len(entry.Linkname))}); err != nil {
		return err
	}
	if entry.Typeflag == tar.TypeXGlobalHeader {
		return t.left.spend(budget{entries: 1})
	}
	if strings.HasPrefix(path.Base(name), whiteout) {
		return t.whiteOut(path.Split(name))
	}
	if min(entry.Uid, entry.Gid) < 0 || max(entry.Uid, entry.Gid) >= math.MaxUint32 {
		return unusable("%.200q has an impossible owner", name)
	}
	n := &erofs.Node{Mode: uint16(entry.Mode & 0o777), UID: uint32(entry.Uid), GID: uint32(entry.Gid), Time: max(0, entry.ModTime.Unix())}
	switch entry.Typeflag {
	case tar.TypeDir:
		n.Mode |= syscall.S_IFDIR | uint16(entry.Mode&(syscall.S_ISVTX|syscall.S_ISGID))
		n.Children = map[string]*erofs.Node{}
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		n.Mode |= syscall.S_IFREG
		n.Content, err = t.out.Store(content)
	case tar.TypeSymlink:
		n.Mode, n.Target = syscall.S_IFLNK|0o777, strings.Clone(entry.Linkname)
		if n.Target == "" || len(n.Target) > maxPath {
			err = unusable("the link %.200q has an impossible target", name)
		}
	case tar.TypeLink:
		n, err = t.linked(entry)
	default:
		// A device or a pipe has no kind here: it replaces what was there, and is left out.
	}
	if err != nil {
		return err
	}
	return t.put(name, n)
}

func (t *tree) linked(entry *tar.Header) (*erofs.Node, error) {
	target, err := inRoot(entry.Linkname)
	if err != nil {
		return nil, err
	}
	n, err := t.find(target)
	if err == nil && (n == nil || n.Is(syscall.S_IFDIR)) {
		err = unusable("the hard link %.200q names %.200q, which is not a file of the image", entry.Name, entry.Linkname)
	}
	return n, err
}

// whiteOut obeys a marker. Wherever it comes in its layer, it hides only what lower layers wrote.
func (t *tree) whiteOut(folder, marker string) error {
	at, err := t.walk(folder, marker == opaque)
	switch _, stop := errors.AsType[Unusable](err); {
	case stop:
		return err
	case err != nil: // There is nothing to hide.
	case marker == opaque:
		t.hideAll(at.node())
	default:
		t.hide(at.node(), strings.TrimPrefix(marker, whiteout))
	}
	return t.left.spend(budget{entries: 1})
}

func (t *tree) hide(dir *erofs.Node, name string) {
	if !t.fresh[place{dir, name}] {
		delete(dir.Children, name)
	} else if n := dir.Children[name]; n.Is(syscall.S_IFDIR) {
		t.hideAll(n)
	}
}

func (t *tree) hideAll(dir *erofs.Node) {
	if !t.cleared[dir] {
		t.cleared[dir] = true
		for name := range dir.Children {
			t.hide(dir, name)
		}
	}
}
