package envd

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"cordon/internal/api"
	"cordon/internal/report"
	"cordon/internal/service/sandboxes"
)

// annexV1 and its tag make the annex of a command that envd started. It sees no
// others, whose variables are not to be shown.
const annexV1 = "envd1:"

func tagOf(cmd *sandboxes.Command) (tag string, ours bool) {
	return strings.CutPrefix(cmd.Request().Annex, annexV1)
}

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type pty struct{ Size api.Terminal }

// selection is the part of a request that names a process.
type selection struct {
	Process struct {
		PID int
		Tag string
	}
}

func start(s *stream, req struct {
	Process processConfig
	PTY     *pty
	Tag     string
	Stdin   *bool
},
) error {
	if req.Process.Cmd == "" || len(req.Tag) > 1024 {
		return failf(invalid, "a process needs a cmd, and its tag has at most 1024 bytes")
	}
	cwd, err := s.tree().Resolve(s.ctx, req.Process.Cwd)
	if err != nil {
		return err
	}
	timeout, _ := s.duration("Connect-Timeout-Ms", time.Millisecond)
	exec := api.StreamExec{Annex: annexV1 + req.Tag, OpenStdin: req.Stdin == nil || *req.Stdin, Exec: api.Exec{
		Args: append([]string{req.Process.Cmd}, req.Process.Args...), Env: req.Process.Envs, Cwd: cwd, User: s.user, TimeoutMS: timeout.Milliseconds(),
	}}
	if req.PTY != nil {
		exec.Terminal = &req.PTY.Size
	}
	cmd, err := s.Sandboxes.Commands.Start(s.ctx, s.sandbox.ID, exec, io.Discard, io.Discard)
	if err != nil {
		return err
	} else if cmd.PID() != 0 {
		// The command outlives the request. Its outcome goes to its watchers.
		return s.follow(cmd, func() { go func() { _, _ = cmd.Wait(context.Background()) }() })
	}
	if exit, err := cmd.Wait(s.ctx); err != nil {
		return err
	} else if exit.Limit == report.LimitProcesses {
		return failf(exhausted, "the sandbox has as many processes as it may")
	}
	return failf(invalid, "cannot run %.200q in %.200q: the sandbox lacks that program, or the user may not run it there", req.Process.Cmd, cwd)
}

func connect(s *stream, req selection) error {
	cmd, err := s.process(req)
	if err != nil {
		return err
	}
	return s.follow(cmd, func() {})
}

func event(kind string, body object) object { return object{"event": object{kind: body}} }

// output sends one of a command's streams.
type output struct {
	stream *stream
	name   string
}

func (o output) Write(p []byte) (int, error) {
	return len(p), o.stream.send(event("data", object{o.name: p}))
}

// follow sends a command's events, and calls began before any output.
func (s *stream) follow(cmd *sandboxes.Command, began func()) error {
	stdout := output{s, "stdout"}
	if cmd.Request().Terminal != nil {
		stdout.name = "pty"
	}
	exit, err := cmd.Watch(s.ctx, stdout, output{s, "stderr"}, func() {
		_ = s.begin(event("start", object{"pid": cmd.PID()}), event("keepalive", object{}))
		began()
	})
	if s.ctx.Err() != nil { // Also if the same time limit has just killed the command.
		return s.ctx.Err()
	} else if err != nil {
		return err
	}
	code, status := exit.ExitCode, fmt.Sprint("exit status ", exit.ExitCode)
	if exit.Limit == report.LimitMemory || exit.TimedOut {
		code, status = -1, "signal: killed"
	} else if cmd.DiedOf() != 0 {
		code, status = -1, "signal: "+syscall.Signal(cmd.DiedOf()).String()
	}
	end := object{"exitCode": code, "exited": code >= 0, "status": status}
	if code != 0 && exit.Limit != "" {
		end["error"] = fmt.Sprintf("%s (the sandbox ran into its %s limit)", status, exit.Limit)
	} else if code != 0 {
		end["error"] = status
	}
	return s.send(event("end", end))
}

func (c *call) processes() ([]*sandboxes.Command, error) {
	all, err := c.Sandboxes.Commands.AllRunning(c.ctx, c.sandbox.ID)
	return slices.DeleteFunc(all, func(cmd *sandboxes.Command) bool {
		select {
		case <-cmd.Ended():
			return true
		default:
			_, ours := tagOf(cmd)
			return !ours || cmd.PID() == 0
		}
	}), err
}

var errNoProcess = failf(notFound, "the sandbox has no such process running")

func (c *call) process(req selection) (*sandboxes.Command, error) {
	all, err := c.processes()
	if err != nil {
		return nil, err
	}
	for _, cmd := range all {
		if tag, _ := tagOf(cmd); cmd.PID() == req.Process.PID || (tag != "" && tag == req.Process.Tag) {
			return cmd, nil
		}
	}
	return nil, errNoProcess
}

func list(c *call, _ struct{}) (object, error) {
	all, err := c.processes()
	processes := []object{}
	for _, cmd := range all {
		req := cmd.Request()
		process := object{"pid": cmd.PID(), "config": processConfig{req.Args[0], req.Args[1:], req.Env, req.Cwd}}
		if tag, _ := tagOf(cmd); tag != "" {
			process["tag"] = tag
		}
		processes = append(processes, process)
	}
	return object{"processes": processes}, err
}

// control acts on a process. conflict is what the service's Conflict means if the sandbox still runs.
func (c *call) control(req selection, conflict error, act func(*sandboxes.Command) error) (object, error) {
	cmd, err := c.process(req)
	if err != nil {
		return nil, err
	}
	err = act(cmd)
	if api.Is(err, api.Conflict) && c.running() {
		err = conflict
	}
	return object{}, err
}

var errNoInput = failf(unready, "the process's input is closed; start it with stdin: true")

func sendInput(c *call, req struct {
	selection
	Input struct{ Stdin, PTY []byte }
},
) (object, error) {
	return c.control(req.selection, errNoInput, func(cmd *sandboxes.Command) error {
		if terminal := cmd.Request().Terminal != nil; (terminal && req.Input.Stdin != nil) || (!terminal && req.Input.PTY != nil) {
			return failf(invalid, "a process on a terminal takes pty input, and any other takes stdin")
		}
		return c.feed(cmd, append(req.Input.Stdin, req.Input.PTY...), false)
	})
}

func closeStdin(c *call, req selection) (object, error) {
	return c.control(req, errNoInput, func(cmd *sandboxes.Command) error {
		if cmd.Request().Terminal != nil {
			return failf(invalid, "a terminal's input cannot be closed; send it Ctrl+D (0x04)")
		}
		return c.feed(cmd, nil, true)
	})
}

// feed queues requests, so that a command which never reads holds one of them at most.
func (c *call) feed(cmd *sandboxes.Command, input []byte, end bool) error {
	return c.queues.do(c.ctx, cmd, 1, func() error { return cmd.Feed(bytes.NewReader(input), end) })
}

func sendSignal(c *call, req struct {
	selection
	Signal any
},
) (object, error) {
	name := map[string]string{"SIGNAL_SIGTERM": "SIGTERM", "15": "SIGTERM", "SIGNAL_SIGKILL": "SIGKILL", "9": "SIGKILL"}[fmt.Sprint(req.Signal)]
	if name == "" {
		return nil, failf(invalid, "the signal is SIGNAL_SIGTERM or SIGNAL_SIGKILL")
	}
	return c.control(req.selection, errNoProcess, func(cmd *sandboxes.Command) error {
		err := cmd.Signal(c.ctx, name)
		if err == nil && name == "SIGKILL" {
			select { // So that it is listed no more, unless a slow watcher holds its last output up.
			case <-cmd.Ended():
			case <-time.After(time.Second):
			}
		}
		return err
	})
}

func update(c *call, req struct {
	selection
	PTY *pty
},
) (object, error) {
	return c.control(req.selection, errNoProcess, func(cmd *sandboxes.Command) error {
		if req.PTY == nil {
			return nil
		}
		return cmd.Resize(c.ctx, req.PTY.Size)
	})
}
