package wire

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// Volume moves changes between a volume and its disk in the guest. The host makes
// one such call at a time for each disk.
type Volume struct {
	Op VolumeOp `json:"op"`
	// Path is where the disk is mounted.
	Path string `json:"path"`
	// Owner gets the top folder of a disk that has not been used yet.
	Owner User `json:"owner"`
	// ReadOnly keeps every command from writing to such a disk, for good.
	ReadOnly bool `json:"read_only,omitempty"`
}

// VolumeOp is what a Volume does.
type VolumeOp string

// The operations.
const (
	// SendChanges answers with each Node that the guest has changed, removals first.
	// A file's content follows its Node, as a Chunks writes it.
	SendChanges VolumeOp = "changes"
	// ChangesStored says that the host has the last changes, so that they are not sent again.
	ChangesStored VolumeOp = "stored"
	// TakeListing takes every Node of the volume, in the order of their paths, and
	// answers with a byte for each, which is 1 if it needs that file's content.
	TakeListing VolumeOp = "listing"
	// TakeContents takes those contents, end to end. Reply.Omitted counts the paths
	// that it and the listing left alone, because the guest has changed them too.
	TakeContents VolumeOp = "contents"
)

// The kinds of Node, as in st_mode.
const (
	KindMask   = 0o170000
	KindFile   = 0o100000
	KindFolder = 0o040000
	KindLink   = 0o120000
)

// MaxPath bounds a Node's path and its target, and maxName each name in the path.
const (
	MaxPath = 4095
	maxName = 255
)

// Top is the path of a volume's top folder.
const Top = "."

// Node is a file, folder or link in a volume. Its names need not be UTF-8.
type Node struct {
	Path, Target string
	Attributes
}

// Attributes are the part of a Node that has a fixed size.
type Attributes struct {
	// Mode is st_mode, or zero for a path that has been removed.
	Mode, UID, GID uint32
	// Modified is in Unix nanoseconds.
	Modified int64
	// Size and Digest are a file's. The host works them out for itself.
	Size   int64
	Digest [sha256.Size]byte
}

// Kind is zero for a removal.
func (a Attributes) Kind() uint32 { return a.Mode & KindMask }

type nodeHeader struct {
	Attributes
	PathBytes, TargetBytes uint16
}

// Unfinished knows the names under which the agent writes a file until it is whole. No volume holds such a file.
func Unfinished(name string) bool {
	number, is := strings.CutPrefix(name, ".cordon-")
	return is && number != "" && strings.Trim(number, "0123456789") == ""
}

// Vet refuses a node that no file system could hold.
func (n Node) Vet() error {
	kind := n.Kind()
	switch {
	case len(n.Path) > MaxPath || len(n.Target) > MaxPath:
		return fmt.Errorf("%.100q is longer than %d bytes, or leads to a path that is", n.Path, MaxPath)
	case strings.Contains(n.Path+n.Target, "\x00"):
		return fmt.Errorf("%.100q has a NUL byte", n.Path)
	case n.Mode>>16 != 0 || (n.Mode != 0 && kind != KindFile && kind != KindFolder && kind != KindLink) || (kind == KindLink) != (n.Target != ""):
		return fmt.Errorf("%.100q is neither a file, a folder nor a link", n.Path)
	case kind == KindFile && Unfinished(path.Base(n.Path)):
		return fmt.Errorf("%.100q has a name that cordon keeps for itself", n.Path)
	case n.Path == Top && kind == KindFolder:
		return nil
	}
	for name := range strings.SplitSeq(n.Path, "/") {
		if name == "" || name == "." || name == ".." || len(name) > maxName {
			return fmt.Errorf("%.100q is not a path within the volume, with names of up to %d bytes", n.Path, maxName)
		}
	}
	return nil
}

// WriteNode encodes a node.
func WriteNode(w io.Writer, n Node) error {
	if err := n.Vet(); err != nil {
		return err
	}
	header, _ := binary.Append(nil, binary.BigEndian, nodeHeader{n.Attributes, uint16(len(n.Path)), uint16(len(n.Target))})
	_, err := w.Write(append(header, n.Path+n.Target...))
	return err
}

// ReadNode returns a node that has passed Vet, or io.EOF after the last.
func ReadNode(r io.Reader) (Node, error) {
	var header nodeHeader
	if err := binary.Read(r, binary.BigEndian, &header); err != nil {
		return Node{}, err
	}
	names := make([]byte, int(header.PathBytes)+int(header.TargetBytes))
	if _, err := io.ReadFull(r, names); err != nil {
		return Node{}, cutShort(err)
	}
	n := Node{string(names[:header.PathBytes]), string(names[header.PathBytes:]), header.Attributes}
	return n, n.Vet()
}

// Chunks writes content whose length is not known beforehand, since a file may
// change while it is read. Each piece follows its length, and an empty one ends them.
type Chunks struct{ To *bufio.Writer }

func (c Chunks) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	_, _ = c.To.Write(binary.BigEndian.AppendUint32(nil, uint32(len(p)))) // The next write returns its error.
	return c.To.Write(p)
}

// Close ends the content.
func (c Chunks) Close() error {
	_, err := c.To.Write(make([]byte, 4))
	return err
}

// ReadChunks reads what a Chunks wrote, and no further.
func ReadChunks(from io.Reader) io.Reader { return &chunkReader{from: from} }

type chunkReader struct {
	from  io.Reader
	left  uint32
	ended bool
}

func (c *chunkReader) Read(p []byte) (int, error) {
	if c.left == 0 && !c.ended {
		if err := binary.Read(c.from, binary.BigEndian, &c.left); err != nil {
			return 0, errors.New("a file's content is cut short")
		}
		c.ended = c.left == 0
	}
	if c.ended {
		return 0, io.EOF
	}
	n, err := c.from.Read(p[:min(int64(len(p)), int64(c.left))])
	c.left -= uint32(n)
	if err != nil {
		return n, fmt.Errorf("a file's content is cut short: %v", err) //nolint:errorlint // It must not pass for the end.
	}
	return n, nil
}
