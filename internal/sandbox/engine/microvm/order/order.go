// Package order has what the microVM engine tells its guest's first process. Each
// Order is a line of JSON on the control port. The guest writes one byte there
// when it has booted, and one for each Order that it has obeyed.
package order

import "cordon/internal/sandbox/wire"

// Where the guest finds its parts.
const (
	// Agent is the first process's program, and Modules the folder of those to load, in the order of their names.
	Agent   = "/.cordon/agent"
	Modules = "/.cordon/modules"
)

// The numbers of the serial ports.
const (
	AgentPort   = 1
	ControlPort = 2
)

// Order wakes a machine that has booted or stood still, and may be one of many copies.
type Order struct {
	// Time is in Unix nanoseconds.
	Time int64
	Seed []byte
	// Layout comes once, in the first Order. Until then the machine is nobody's.
	Layout *Layout
}

// Layout makes a booted machine a sandbox.
type Layout struct {
	Parts []Part
	// Shown are mounted after the Parts, read-only.
	Shown []Shown
	Root  wire.Root
}

// Part is a file system on one of the two disks: ext4 on the writable one, and EROFS on the other.
type Part struct {
	Writable     bool
	Offset, Size int64
	Path         string
}

// Shown is a file or folder of a Part that appears at another path too.
type Shown struct{ From, To string }
