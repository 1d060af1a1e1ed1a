package engine

// Watcher is a Machine that sees, from outside the guest's processes, who opens
// the files of Spec.Watched for reading. It knows a file from when the agent
// creates it, and then by any name. The agent's own reads do not count.
type Watcher interface {
	// DrainReads returns what was seen since the last call. It works after Destroy too.
	DrainReads() Reads
}

// Reads is what a Watcher saw. It is bounded, whatever the machine does.
type Reads struct {
	List []Read
	// Dropped counts the events that there was no room for, or that made no sense.
	Dropped int
	// Unwatched lists the files that the machine has not seen created.
	Unwatched []string
}

// Read is one process's opening of a watched file.
type Read struct {
	// Path is as in Spec.Watched.
	Path string
	// Process is the command line that the process was started with.
	Process string
	// Package names the npm package whose script the process is or descends from, if any.
	Package string
}
