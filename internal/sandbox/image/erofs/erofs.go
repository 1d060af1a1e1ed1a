// Package erofs writes an uncompressed EROFS file system: one file that a guest's
// kernel mounts, and that records owners which the host's user could not give to
// real files. It trusts its caller to give it a tree, with valid names.
package erofs

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"os"
	"slices"
	"syscall"
)

const (
	blockBits = 12
	// BlockSize is the unit in which content is stored.
	BlockSize = 1 << blockBits
	// An inode is addressed in slots of 32 bytes, and the extended kind takes two.
	inodeSize, inodeSlots = 64, 2
	direntSize            = 12
)

// Node is a file, a folder or a symbolic link. Any other kind is left out. A node
// that is in several folders is a hard link.
type Node struct {
	// Mode is as in stat(2).
	Mode     uint16
	UID, GID uint32
	// Time is in Unix seconds, and Nanos is the rest.
	Time     int64
	Nanos    uint32
	Target   string
	Children map[string]*Node
	Content  Extent

	number, links uint32
	parent        *Node
	whiteout      bool
}

// NewFolder returns an empty folder of root's, which all may read.
func NewFolder() *Node { return &Node{Mode: syscall.S_IFDIR | 0o755, Children: map[string]*Node{}} }

// NewWhiteout returns the node that hides its name in the layers beneath. It is the one device that is written.
func NewWhiteout() *Node { return &Node{Mode: syscall.S_IFCHR, whiteout: true} }

// Is reports whether the node exists and is of a kind such as syscall.S_IFDIR.
func (n *Node) Is(kind uint16) bool { return n != nil && n.Mode&syscall.S_IFMT == kind }

// direntTypes has the kinds that are written.
var direntTypes = map[uint16]byte{syscall.S_IFREG: 1, syscall.S_IFDIR: 2, syscall.S_IFCHR: 3, syscall.S_IFLNK: 7}

// Extent is where some content is stored.
type Extent struct {
	block uint32
	Size  int64
}

// Writer stores content as it comes, and the tree last.
type Writer struct {
	file *os.File
	out  *bufio.Writer
	next uint32
}

// NewWriter writes to an empty file.
func NewWriter(file *os.File) *Writer {
	// The first block is the superblock's.
	return &Writer{file: file, out: bufio.NewWriterSize(io.NewOffsetWriter(file, BlockSize), 1<<20), next: 1}
}

var padding [BlockSize]byte

// Store writes content for a node.
func (w *Writer) Store(content io.Reader) (Extent, error) {
	size, err := w.out.ReadFrom(content)
	if err != nil {
		return Extent{}, err
	}
	extent := Extent{w.next, size}
	w.next += uint32((size + BlockSize - 1) / BlockSize)
	_, err = w.out.Write(padding[:-size&(BlockSize-1)])
	return extent, err
}

// Reserve leaves a hole for content that the file's reader will supply. It comes before any Store.
func (w *Writer) Reserve(size int64) Extent {
	extent := Extent{w.next, size}
	w.next += uint32((size + BlockSize - 1) / BlockSize)
	w.out.Reset(io.NewOffsetWriter(w.file, w.Size()))
	return extent
}

// Size is that of the file system so far, and so where the next content will start.
func (w *Writer) Size() int64 { return int64(w.next) * BlockSize }

// Read returns stored content, up to a limit.
func (w *Writer) Read(e Extent, limit int64) ([]byte, error) {
	if err := w.out.Flush(); err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(w.file, int64(e.block)*BlockSize, min(e.Size, limit)))
}

// Finish writes the tree under root, and with it a whole file system.
func (w *Writer) Finish(root *Node) (err error) {
	nodes := number(root)
	// No inode is number 0, which C libraries take for a deleted one.
	table := make([]byte, inodeSize, inodeSize*(len(nodes)+1))
	for _, n := range nodes {
		if n.Is(syscall.S_IFDIR) {
			n.Content, err = w.Store(bytes.NewReader(listing(n)))
		} else if n.Is(syscall.S_IFLNK) {
			n.Content, err = w.Store(bytes.NewReader([]byte(n.Target)))
		}
		if err != nil {
			return err
		}
		const extendedAndFlat = 1
		table = record(table, inodeSize, uint16(extendedAndFlat), uint16(0), n.Mode, uint16(0), n.Content.Size, n.Content.block,
			n.number, n.UID, n.GID, n.Time, n.Nanos, n.links)
	}
	inodes, err := w.Store(bytes.NewReader(table))
	if err != nil {
		return err
	}
	if err := w.out.Flush(); err != nil {
		return err
	}
	const magic, superblockAt = 0xe0f5e1e2, 1024
	_, err = w.file.WriteAt(record(nil, 128, uint32(magic), uint64(0), uint8(blockBits), uint8(0), uint16(root.number*inodeSlots),
		uint64(len(nodes)), uint64(0), uint32(0), w.next, inodes.block), superblockAt)
	return err
}

// record appends little-endian fields, and zeros up to size.
func record(to []byte, size int, fields ...any) []byte {
	end := len(to) + size
	for _, field := range fields {
		to, _ = binary.Append(to, binary.LittleEndian, field) // Every field has a fixed size.
	}
	return append(to, padding[:end-len(to)]...)
}

// number lists each node once, the root first, and counts its links.
func number(root *Node) []*Node {
	root.number, root.links, root.parent = 1, 1, root
	nodes := []*Node{root}
	for i := 0; i < len(nodes); i++ {
		dir := nodes[i]
		if !dir.Is(syscall.S_IFDIR) {
			continue
		}
		dir.links++
		maps.DeleteFunc(dir.Children, func(_ string, n *Node) bool {
			return direntTypes[n.Mode&syscall.S_IFMT] == 0 || n.Is(syscall.S_IFCHR) != n.whiteout
		})
		for _, name := range slices.Sorted(maps.Keys(dir.Children)) {
			n := dir.Children[name]
			n.links++
			if n.number == 0 {
				nodes = append(nodes, n)
				n.number, n.parent = uint32(len(nodes)), dir
			}
			if n.Is(syscall.S_IFDIR) {
				dir.links++
			}
		}
	}
	return nodes
}

// listing encodes a folder: in each block, the entries and then their names, all in order.
func listing(dir *Node) (data []byte) {
	entries := map[string]*Node{".": dir, "..": dir.parent}
	maps.Copy(entries, dir.Children)
	for names := slices.Sorted(maps.Keys(entries)); len(names) > 0; {
		data = append(data, padding[:-len(data)&(BlockSize-1)]...)
		fit := 0
		for room := BlockSize; fit < len(names) && direntSize+len(names[fit]) <= room; fit++ {
			room -= direntSize + len(names[fit])
		}
		var text []byte
		for _, name := range names[:fit] {
			n := entries[name]
			data = record(data, direntSize, uint64(n.number)*inodeSlots, uint16(fit*direntSize+len(text)), direntTypes[n.Mode&syscall.S_IFMT])
			text = append(text, name...)
		}
		data, names = append(data, text...), names[fit:]
	}
	return data
}

// Create makes a file that the engine can read, though it may run as another user.
func Create(name string) (*os.File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return nil, err
	}
	return f, f.Chmod(0o444)
}
