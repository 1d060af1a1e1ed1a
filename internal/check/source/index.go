package source

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
)

// The index is written here, in version 2 of gitformat-index(5), because git read-tree would record no sizes or
// times. Git would then read every file, and call those changed that .gitattributes would have converted.

func (c *Commit) indexSize() int64 {
	n := int64(12 + len(c.ID)/2)
	for _, e := range c.files {
		n += int64(indexEntrySize(e))
	}
	return n
}

// indexEntrySize counts ten words, the object, the flags, the path, and 1 to 8 NULs up to a multiple of 8.
func indexEntrySize(e Entry) int { return (40 + len(e.Object)/2 + 2 + len(e.Path) + 8) &^ 7 }

func (c *Commit) writeIndex(w io.Writer) error {
	sum := sha1.New()
	if c.store.format == sha256Format {
		sum = sha256.New()
	}
	out := io.MultiWriter(w, sum)
	b := appendWords([]byte("DIRC"), 2, uint32(len(c.files)))
	_, err := out.Write(b)
	if err != nil {
		return err
	}
	for _, e := range c.files {
		mode := 0o100000 | uint32(e.Mode.Perm())
		if e.IsSymlink() {
			mode = 0o120000
		} else if e.IsGitlink() {
			mode = 0o160000
		}
		// ctime and mtime (two words each), device, inode, mode, uid, gid, size
		b = appendWords(b[:0], 0, 0, uint32(modTime.Unix()), 0, 0, 0, mode, 0, 0, uint32(c.checkedOut(e).Size))
		if b, err = hex.AppendDecode(b, []byte(e.Object)); err != nil {
			return err
		}
		b = append(binary.BigEndian.AppendUint16(b, uint16(min(len(e.Path), 0xfff))), e.Path...)
		if _, err := out.Write(append(b, make([]byte, indexEntrySize(e)-len(b))...)); err != nil {
			return err
		}
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

func appendWords(b []byte, words ...uint32) []byte {
	for _, word := range words {
		b = binary.BigEndian.AppendUint32(b, word)
	}
	return b
}
