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
	// Detailed asks for the Details of each Entry.
	Detailed bool `json:"detailed,omitempty"`
	// Depth is how many levels a WalkFolder or WatchFolder covers.
	Depth int `json:"depth,omitempty"`
	// To is where a MoveFile leads.
	To string `json:"to,omitempty"`
	// Attributes are the extended attributes that a WriteFile gives the file.
	Attributes map[string]string `json:"attributes,omitempty"`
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
	// WalkFolder lists depth first, with names relative to the folder. It fails past MaxEntries.
	WalkFolder FileOp = "walk"
	// WatchFolder sends a JSON Change on each line until the host leaves the call.
	WatchFolder FileOp = "watch"
	// FindHome takes no path. Its Entry's Name is the Owner's home.
	FindHome FileOp = "home"

	// These act on a link itself, where the path ends in one.
	StatLink   FileOp = "lstat"
	MoveFile   FileOp = "move"
	RemoveTree FileOp = "remove"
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
	Details  Details     `json:"details,omitzero"`
}

// Details are the parts of an Entry that take further look-ups.
type Details struct {
	// User and Group are names, or numbers where the guest has no name for them.
	User  string `json:"user"`
	Group string `json:"group"`
	// End is the absolute path at which a link ends, and EndMode the mode of what is there, if anything.
	End     string       `json:"end,omitempty"`
	EndMode *fs.FileMode `json:"end_mode,omitempty"`
	// Attributes are the extended attributes whose names start with "user.".
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Change is something that happened in a watched folder.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Name is relative to the folder.
	Name string `json:"name,omitempty"`
	// Entry is there if the watch is Detailed and the name still exists.
	Entry *Entry `json:"entry,omitempty"`
}

// ChangeKind is what happened.
type ChangeKind string

// The kinds. Watching comes first, once no change can be missed. A rename is
// MovedAway for the old name, and Created for the new.
const (
	Watching  ChangeKind = "watching"
	Created   ChangeKind = "created"
	Written   ChangeKind = "written"
	Removed   ChangeKind = "removed"
	MovedAway ChangeKind = "moved"
	// Touched is a change of mode, owner, times or attributes.
	Touched ChangeKind = "touched"
)
