package source

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// The index is written here, in version 2 of gitformat-index(5), because git read-tree would record no sizes or
// times. Git would then read every file, and call those changed that .gitattributes would have converted.

func (c *Commit) index() []byte {
	b := appendWords([]byte("DIRC"), 2, uint32(len(c.files)))
	for _, e := range c.files {
		start := len(b)
		// ctime and mtime (two words each), device, inode, mode, uid, gid, size
		b = appendWords(b, 0, 0, uint32(modTime.Unix()), 0, 0, 0, gitMode(e), 0, 0, uint32(c.checkedOut(e).Size))
		b, _ = hex.AppendDecode(b, []byte(e.Object)) // Git printed it.
		b = append(binary.BigEndian.AppendUint16(b, uint16(min(len(e.Path), 0xfff))), e.Path...)
		b = append(b, make([]byte, 8-(len(b)-start)%8)...) // 1 to 8 NULs, up to a multiple of 8
	}
	sum := sha1.New()
	if c.store.format == sha256Format {
		sum = sha256.New()
	}
	sum.Write(b)
	return sum.Sum(b)
}

func appendWords(b []byte, words ...uint32) []byte {
	for _, word := range words {
		b = binary.BigEndian.AppendUint32(b, word)
	}
	return b
}
