// Package hostroot shows the host's folders as one EROFS file system, without
// copying them: it stores only the names and the inodes, and reads each file's
// content from the host when asked. It gives out nothing but files that it listed,
// as they were then, and trusts no offset.
package hostroot

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/microvm/kept"
)

// Tree is a file system whose top folder has each bind under its number.
type Tree struct {
	index
	file  *os.File
	size  int64
	stale atomic.Bool
}

// last saves reading the index for each machine. Its file closes once nobody has it.
var last struct {
	sync.Mutex
	*Tree
}

// Open returns the tree of the binds as the host has them now. Within them, the
// hidden guest folders and files are empty.
func Open(cache kept.Folder, binds []engine.Bind, hidden []string) (*Tree, error) {
	name := fmt.Sprintf("root-%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", binds, hidden)))
	last.Lock()
	defer last.Unlock()
	t := last.Tree
	if t == nil || t.file.Name() != filepath.Join(cache.Path, name) || t.stale.Load() {
		t, _ = read(cache, name)
	}
	if t == nil || !t.Current() {
		err := cache.Put(name, func(f *os.File) error { return write(f, binds, hidden) })
		if err == nil {
			t, err = read(cache, name)
		}
		if err != nil {
			return nil, fmt.Errorf("listing the host's toolchains: %w", err)
		}
	}
	last.Tree = t
	return t, nil
}

func read(cache kept.Folder, name string) (*Tree, error) {
	f, err := cache.Open(name)
	if err != nil {
		return nil, err
	}
	t := &Tree{file: f}
	end, err := f.Seek(-8, io.SeekEnd)
	if err == nil {
		err = binary.Read(f, binary.BigEndian, &t.size)
	}
	if err == nil {
		err = gob.NewDecoder(io.NewSectionReader(f, t.size, end-t.size)).Decode(&t.index)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return t, nil
}

// Size is that of the file system.
func (t *Tree) Size() int64 { return t.size }

// ReadAt fails for a file that is no longer as it was listed, and the next Open then lists anew.
func (t *Tree) ReadAt(p []byte, offset int64) (int, error) {
	n, err := t.file.ReadAt(p[:max(0, min(int64(len(p)), t.size-offset))], offset)
	end := offset + int64(n)
	first := sort.Search(len(t.Files), func(i int) bool { return t.Files[i].Offset+t.Files[i].Identity.Size > offset })
	for _, f := range t.Files[first:] {
		if err != nil || f.Offset >= end {
			break
		}
		from, to := max(offset, f.Offset), min(end, f.Offset+f.Identity.Size)
		err = f.read(p[from-offset:to-offset], from-f.Offset)
		if err != nil {
			clear(p)
			t.stale.Store(true)
			_ = os.Remove(t.file.Name())
			return 0, fmt.Errorf("%s has changed on the host since cordon listed it (%w); try again", f.Path, err)
		}
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f file) read(p []byte, offset int64) error {
	opened, err := os.OpenFile(f.Path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer opened.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(opened.Fd()), &stat); err != nil {
		return err
	} else if identify(&stat) != f.Identity {
		return errors.New("it is another file")
	}
	_, err = opened.ReadAt(p, offset)
	return err
}
