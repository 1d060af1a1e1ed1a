package report

// Decoy is a sign that something went looking for credentials. The decoys are a
// tripwire: that there is no sign proves nothing.
type Decoy struct {
	// Path is where the decoy was put, whatever name it was reached by.
	Path  string `json:"path"`
	Stage string `json:"stage"`
	// Process is the command line of the process that opened the file, and is empty
	// for the other signs. The process chose its own arguments.
	Process string    `json:"process"`
	Seen    DecoySign `json:"seen"`
	// Package is the dependency, or the project, whose script the process was or came from, if any.
	Package string `json:"package,omitempty"`
	// Host is the name that held the decoy's value.
	Host string `json:"host,omitempty"`
	// Job is empty unless the settings name jobs.
	Job string `json:"job,omitempty"`
	// InBase says that the base gives the same sign, so that it is not the pull request's doing.
	InBase bool `json:"in_base,omitempty"`
}

// DecoySign is how a decoy gave its thief away.
type DecoySign string

// The signs.
const (
	DecoyRead     DecoySign = "read"
	DecoyInOutput DecoySign = "output"
	DecoyInHost   DecoySign = "host"
)

// DecoyWatch says how well reads of the decoys could be seen. It is zero if no
// sandbox started.
type DecoyWatch struct {
	State WatchState `json:"state"`
	// Reason says why the state is WatchPartial.
	Reason string `json:"reason,omitempty"`
	// Dropped counts the events that there was no room for.
	Dropped int `json:"dropped"`
}

// WatchState is how much of the decoys was watched.
type WatchState string

// The states of a watch.
const (
	// WatchFull covers reads, output and host names.
	WatchFull WatchState = "full"
	// WatchPartial covers output and host names, but not every read, or none.
	WatchPartial WatchState = "partial"
	// WatchOff means that the caller asked for no decoys.
	WatchOff WatchState = "off"
)
