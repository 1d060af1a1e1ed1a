package api

import (
	"time"

	"cordon/internal/report"
)

// Exec asks for a command. It has either Cmd or Args.
type Exec struct {
	Cmd       string            `json:"cmd,omitempty" maxLength:"131071" doc:"A shell line."`
	Args      []string          `json:"args,omitempty" maxItems:"16384" doc:"A program and its arguments, in place of cmd. No shell reads them."`
	Env       map[string]string `json:"env,omitempty" maxProperties:"1024" doc:"Variables for this command alone. Their values are never stored or shown."`
	Cwd       string            `json:"cwd,omitempty" maxLength:"4096" doc:"Absolute, or relative to the sandbox's cwd."`
	User      string            `json:"user,omitempty" maxLength:"256" doc:"A name, UID or UID:GID."`
	Stdin     string            `json:"stdin,omitempty"`
	TimeoutMS int64             `json:"timeout_ms,omitempty" minimum:"1" maximum:"31536000000" doc:"Ends the command and every process that it started. Default: only the sandbox's deadline."`
	Rlimits   map[string]Rlimit `json:"rlimits,omitempty" maxProperties:"16" doc:"By name, such as nproc or nofile."`
}

// Rlimit is a resource limit, as setrlimit takes it.
type Rlimit struct {
	Soft uint64 `json:"soft"`
	Hard uint64 `json:"hard"`
}

// StreamExec asks for a command whose output comes as Events.
type StreamExec struct {
	Exec
	OpenStdin     bool      `json:"open_stdin,omitempty" doc:"Keep standard input open for the command's stdin route."`
	Terminal      *Terminal `json:"terminal,omitempty" doc:"Run on a terminal, whose input stays open. All output then comes as stdout."`
	DeleteSandbox bool      `json:"delete_sandbox,omitempty" doc:"Delete the sandbox once the command ends or this connection drops."`
	// Annex is as in CreateSandbox.
	Annex string `json:"-"`
}

// Terminal is a terminal's size.
type Terminal struct {
	Rows uint16 `json:"rows" maximum:"65535"`
	Cols uint16 `json:"cols" maximum:"65535"`
}

// Signal asks to signal a command's process group.
type Signal struct {
	Signal string `json:"signal" enum:"SIGHUP,SIGINT,SIGQUIT,SIGKILL,SIGUSR1,SIGUSR2,SIGTERM" doc:"SIGKILL ends every process that the command started."`
}

// Exit is how a command ended.
type Exit struct {
	ExitCode   int          `json:"exit_code" doc:"128 plus the signal, if one ended it; 124 if it timed out."`
	TimedOut   bool         `json:"timed_out"`
	Limit      report.Limit `json:"limit,omitempty" doc:"A limit of the sandbox that it ran into. The one on memory ends the sandbox too."`
	DurationMS int64        `json:"duration_ms"`
}

// Result is a command's whole outcome.
type Result struct {
	Exit
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated" doc:"The middle of stdout or stderr was left out."`
}

// Event is one line of a command's stream. The first has Started, and the last
// Exit or Error. A stream that ends with neither has failed.
type Event struct {
	Started *Command `json:"started,omitempty"`
	Stdout  []byte   `json:"stdout,omitempty"`
	Stderr  []byte   `json:"stderr,omitempty"`
	Exit    *Exit    `json:"exit,omitempty"`
	Error   *Error   `json:"error,omitempty"`
}

// Command is an entry of a sandbox's command log.
type Command struct {
	ID        int       `json:"id" doc:"Counts from 1 in each sandbox."`
	Cmd       string    `json:"cmd"`
	User      string    `json:"user"`
	Cwd       string    `json:"cwd"`
	EnvNames  []string  `json:"env_names" nullable:"false"`
	StartedAt time.Time `json:"started_at"`
	Running   bool      `json:"running"`
	// ExitCode is nil if the command still runs, or its sandbox ended under it.
	ExitCode   *int  `json:"exit_code"`
	TimedOut   bool  `json:"timed_out"`
	DurationMS int64 `json:"duration_ms"`
}

// Output is one line of what a sandbox's commands printed lately.
type Output struct {
	Time    time.Time `json:"time"`
	Command int       `json:"command"`
	Source  string    `json:"source" enum:"stdout,stderr,output,system" doc:"output is a terminal's; system says that a command started or ended."`
	Text    string    `json:"text"`
}

// Request is a destination that a sandbox asked for, with the gateway's answer.
type Request struct {
	Host        string `json:"host"`
	Port        uint16 `json:"port" doc:"53 for a refused look-up, which ends before any port is named."`
	Protocol    string `json:"protocol" enum:"tcp,udp,dns"`
	Allowed     bool   `json:"allowed"`
	Reason      string `json:"reason,omitempty"`
	Unreachable bool   `json:"unreachable,omitempty" doc:"It was allowed, but did not resolve or answer."`
	Count       int    `json:"count"`
}
