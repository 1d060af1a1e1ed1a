package wire

// Exec runs a command. The agent sends a Reply once it has started, then
// its output, then the closing Reply. If it cannot start, the first Reply is the
// last. The command does not end with its stream: that takes a Control.
type Exec struct {
	// ID is the host's name for the command.
	ID int `json:"id"`
	// Line is for a shell, unless Args is set.
	Line string   `json:"line,omitempty"`
	Args []string `json:"args,omitempty"`
	Env  []string `json:"env"`
	Dir  string   `json:"dir"`
	User User     `json:"user"`

	Rlimits map[string]Rlimit `json:"rlimits,omitempty"`
	// Input makes standard input of the host's data frames, up to its next message.
	Input bool `json:"input,omitempty"`
	// Split sends standard error apart. Otherwise both come in the order written.
	Split bool `json:"split,omitempty"`
	// Terminal, if set, overrides both.
	Terminal *Terminal `json:"terminal,omitempty"`
}

// Rlimit is a resource limit.
type Rlimit struct {
	Soft uint64 `json:"soft"`
	Hard uint64 `json:"hard"`
}

// Terminal is a terminal's size.
type Terminal struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// Control acts on a running command. It is a call of its own, so that it never
// waits behind input that the command does not read.
type Control struct {
	ID int `json:"id"`
	// Signal is a name such as SIGTERM, for the command's process group. Kill is
	// answered once every process that the command started has gone.
	Signal string    `json:"signal,omitempty"`
	Resize *Terminal `json:"resize,omitempty"`
}

// Kill is the Signal that ends a command's whole tree.
const Kill = "SIGKILL"
