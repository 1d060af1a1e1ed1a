package wire

import (
	"io/fs"
	"time"
)

// File acts on a path of the guest, as its root. Links are followed, but never
// into the kernel's own folders.
type File struct {
	Op   FileOp `json:"op"`
	Path string `json:"path"`
	// Owner gets whatever is created.
	Owner User `json:"owner"`
}

// FileOp is what a File does.
type FileOp string

// The operations. Data frames carry the bytes, a JSON Entry on each line, or a tar stream.
const (
	StatFile    FileOp = "stat"
	ReadFile    FileOp = "read"
	WriteFile   FileOp = "write"
	ListFolder  FileOp = "list"
	MakeFolder  FileOp = "mkdir"
	ReadArchive FileOp = "archive"
	// WriteArchive merges into a folder, and replaces the files that are there.
	WriteArchive FileOp = "extract"
)

// MaxEntries bounds a listing.
const MaxEntries = 50_000

// Entry describes a file, folder or link.
type Entry struct {
	Name     string      `json:"name"`
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size"`
	Owner    User        `json:"owner"`
	Modified time.Time   `json:"modified"`
	Target   string      `json:"target,omitempty"`
}
