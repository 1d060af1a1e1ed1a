package wire

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Needle describes a secret without giving it away, so that a search does not
// itself carry the secret into the guest.
type Needle struct {
	Prefix string            `json:"prefix"`
	Length int               `json:"length"`
	SHA256 [sha256.Size]byte `json:"sha256"`
}

// NewNeedle describes the secret value, whose first public bytes are no secret.
func NewNeedle(value string, public int) Needle {
	return Needle{Prefix: value[:public], Length: len(value), SHA256: sha256.Sum256([]byte(value))}
}

// In reports whether r holds the value. buf is working space, longer than the value.
func (n Needle) In(r io.Reader, buf []byte) (bool, error) {
	if n.Length < 1 || len(buf) < n.Length {
		return false, fmt.Errorf("cannot search for %d bytes with a buffer of %d", n.Length, len(buf))
	}
	kept := 0
	for {
		read, err := r.Read(buf[kept:])
		data := buf[:kept+read]
		if n.within(data) {
			return true, nil
		}
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		// The value may straddle two reads.
		kept = copy(buf, data[max(0, len(data)-n.Length+1):])
	}
}

// InFile reports whether a folder entry of the given type holds the value, in
// its path, its content or, for a link, its target.
func (n Needle) InFile(path string, kind fs.FileMode, buf []byte) (bool, error) {
	switch {
	case n.within([]byte(path)):
		return true, nil
	case kind == fs.ModeSymlink:
		target, err := os.Readlink(path)
		return n.within([]byte(target)), err
	case !kind.IsRegular():
		return false, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	return n.In(f, buf)
}

func (n Needle) within(data []byte) bool {
	for len(data) > 0 {
		i := bytes.Index(data, []byte(n.Prefix))
		if i < 0 || len(data)-i < n.Length {
			return false
		}
		if sha256.Sum256(data[i:i+n.Length]) == n.SHA256 {
			return true
		}
		data = data[i+1:]
	}
	return false
}
