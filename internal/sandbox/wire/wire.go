// Package wire is the protocol between the host and the guest agent. Each call
// has a stream of its own: a Request, any data frames, and a closing Reply. A
// stream that ends without a Reply has failed. Neither side trusts a length.
package wire

// Request opens a call. Exactly one field is set.
type Request struct {
	Setup   *Setup   `json:"setup,omitempty"`
	Exec    *Exec    `json:"exec,omitempty"`
	Unpack  *Unpack  `json:"unpack,omitempty"`
	Pack    *Pack    `json:"pack,omitempty"`
	Probe   *Probe   `json:"probe,omitempty"`
	Search  *Search  `json:"search,omitempty"`
	Control *Control `json:"control,omitempty"`
	File    *File    `json:"file,omitempty"`
	Export  *Export  `json:"export,omitempty"`
	Volume  *Volume  `json:"volume,omitempty"`
	Inspect *Inspect `json:"inspect,omitempty"`
	// Attach is the ID of a running command. The call goes on as its Exec would have.
	Attach int `json:"attach,omitempty"`
	// Freeze stops every process but the agent, and Thaw lets those go on.
	Freeze bool `json:"freeze,omitempty"`
	Thaw   bool `json:"thaw,omitempty"`
	// EndAll ends every process but the agent.
	EndAll bool `json:"end_all,omitempty"`
}

// Reply closes a call.
type Reply struct {
	Error string `json:"error,omitempty"`
	// Fault is set if the Error is the request's doing.
	Fault Fault `json:"fault,omitempty"`
	// PID is that of a command that has started.
	PID int `json:"pid,omitempty"`
	// Killed says that a Control ended the command.
	Killed bool `json:"killed,omitempty"`
	// ExitCode is the command's, or 128 plus the Signal that ended it.
	ExitCode int `json:"exit_code,omitempty"`
	Signal   int `json:"signal,omitempty"`
	// DiskFull and ProcessesFull say that the call ran into that limit.
	DiskFull      bool `json:"disk_full,omitempty"`
	ProcessesFull bool `json:"processes_full,omitempty"`
	// Found is the first file in which a Search found its value.
	Found string `json:"found,omitempty"`
	// Entry describes a File's path, and Omitted counts what a listing left out.
	Entry   *Entry `json:"entry,omitempty"`
	Omitted int    `json:"omitted,omitempty"`
}

// Fault is what was wrong with a request.
type Fault string

// The faults.
const (
	Missing Fault = "missing"
	Unfit   Fault = "unfit"
)

// User is an account in the guest.
type User struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
	// Name, if set, stands in for both: a name or a number, with a group after a
	// colon or not, which the agent looks up in the guest's files.
	Name string `json:"name,omitempty"`
}

// Setup prepares a booted guest. It is the first call.
type Setup struct {
	// Processes bounds the processes and threads of all commands together.
	Processes int `json:"processes"`
	// Folders are created for Owner.
	Folders []string `json:"folders"`
	Owner   User     `json:"owner"`
	// Empty, if set, is a folder to remove first.
	Empty string `json:"empty,omitempty"`
	// OpenRoot lets anyone make a folder in /, as in /tmp.
	OpenRoot bool `json:"open_root,omitempty"`
}

// Unpack extracts the tar stream that follows, in data frames, into Dir.
type Unpack struct {
	Dir   string `json:"dir"`
	Owner User   `json:"owner"`
	// Beneath leaves whatever is there already in place of the stream's entry.
	Beneath bool `json:"beneath,omitempty"`
}

// Pack sends, in data frames, a tar stream of the regular files that the patterns
// match under Dir. A pattern that matches a folder takes all within it.
type Pack struct {
	Dir      string   `json:"dir"`
	Patterns []string `json:"patterns"`
}

// Probe requests each URL once. The Reply says nothing of the outcome, because
// only what the host saw counts.
type Probe struct {
	URLs []string `json:"urls"`
}

// Search looks for a value in every file that has been written in the guest.
type Search struct {
	Needle Needle `json:"needle"`
}
