// Package engine says what every way of running a machine must offer. An engine
// trusts its Spec, and nothing that runs in the machine.
package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// Engine starts machines.
type Engine interface {
	// Name is the engine's name in flags and reports.
	Name() string
	// Start boots a machine whose first process is the guest agent. The machine
	// dies with this process; ctx bounds only the start, which has a time limit too.
	Start(ctx context.Context, spec Spec) (Machine, error)
	// Build changes whenever the engine might no longer restore what it saved before.
	Build() (string, error)
	// Acceleration says how the guest's code is run.
	Acceleration() Acceleration
	// Needs lists what must hold before a machine can start. Each rests on those before it.
	Needs() []Need
}

// Acceleration is zero for an engine that has only one way to run a guest.
type Acceleration struct {
	// Name is for reports.
	Name string
	// Warning, if set, is a sentence that whoever relies on the engine must see.
	Warning string
}

// Machine is one running guest.
type Machine interface {
	// Agent is the byte stream to the guest agent.
	Agent() io.ReadWriteCloser
	// Link is the far end of the guest's only network card. Each Read and Write
	// carries one Ethernet frame.
	Link() io.ReadWriteCloser
	// OutOfMemory reports whether the host has killed any part of the machine for
	// want of memory. The guest may answer a last call before the rest ends.
	OutOfMemory() bool
	// Save writes the machine into Spec.SaveTo, with all that has been written to
	// Agent, and lets it go on. If ctx ends first, so does the machine.
	Save(ctx context.Context) error
	// Wait returns once all of the machine's processes have ended, with the
	// reason: ErrMemory, or a failure of the engine.
	Wait() error
	// Destroy ends the machine, and returns once it has.
	Destroy()
}

// ErrMemory means that the machine was ended for passing its memory limit.
var ErrMemory = errors.New("the sandbox ran out of memory")

// ErrOutdated means that a machine's memory is of no use to another, so Save has written nothing or Start cannot restore.
var ErrOutdated = errors.New("the host's toolchains have changed since the sandbox started")

// Spec describes a machine.
type Spec struct {
	Root Root
	// Layers are EROFS files that lie over the Root, the topmost first.
	Layers    []string
	CPUs      int
	MemoryMiB int64
	DiskMiB   int64
	// Processes is enforced by the agent. An engine that spends host processes
	// on guest ones sizes its own bound by it.
	Processes int
	Scratch   Scratch
	// Disks are empty file systems besides the root's, in which anyone may write.
	Disks []Disk
	// Watched lists files of the guest whose reads a Machine reports, if it can.
	Watched []string
	// SaveTo, if set, is a folder for the engine to make, and for Save to fill.
	SaveTo string
	// RestoreFrom, if set, has what Save wrote for a machine of the same Spec, to go on from.
	RestoreFrom string
}

// PackedFiles lists the EROFS files of a machine's root, the topmost first.
func PackedFiles(spec Spec) []string {
	if spec.Root.Packed == nil {
		return spec.Layers
	}
	return append(slices.Clone(spec.Layers), spec.Root.Packed.Path)
}

// Where a guest mounts the root's writable disk and, by number, its PackedFiles, before the agent makes its root of them.
const (
	DiskPath  = "/.cordon/disk"
	LayerPath = "/.cordon/layer"
)

// AllDisks lists a machine's writable disks, the root's first.
func AllDisks(spec Spec) []Disk {
	return append([]Disk{{Path: DiskPath, MiB: spec.DiskMiB}}, spec.Disks...)
}

// Disk is a file system of the guest that has a size limit of its own.
type Disk struct {
	Path string `json:"path"`
	MiB  int64  `json:"mib"`
}

// Scratch is a folder on the host that is removed after the machine, even
// after a crash.
type Scratch interface {
	Path() string
	// Record notes a cgroup for removal. Call it before creating the cgroup.
	Record(cgroup string) error
}

// Root describes a root file system. The guest gets a writable layer over Files,
// and none over Binds.
type Root struct {
	// Packed, if set, lies beneath the rest and gets the writable layer instead.
	// Files are then regular and read-only, and Packed has nothing at their paths.
	Packed *Packed
	Files  []File
	Binds  []Bind
	// Hidden lists guest folders and files within Binds that appear empty.
	Hidden []string
	// Writable, if set, is a folder within Binds that gets the layers too.
	Writable string
}

// Packed is a whole file system, with its owners and modes, in one EROFS file.
type Packed struct {
	Path string
	// Digest names the content.
	Digest string
	// Lease keeps the file at Path until it is closed, which is not the engine's job.
	Lease io.Closer
}

// File is a file, folder or symbolic link, by Mode. Missing parents are created.
type File struct {
	Path string
	Mode fs.FileMode
	// Data is the content, or the link's target.
	Data []byte
}

// Bind shows a host folder or file in the guest, read-only.
type Bind struct {
	Host, Guest string
}
