package sandbox

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/wire"
)

// Process is a command that has started. Its Wait must be called.
type Process struct {
	session *session
	id, pid int
	call    *guest.Conversation
	output  io.Writer
	clock   *time.Timer
	overdue atomic.Bool
	signal  int

	feeding sync.Mutex
	// takesInput is guarded by feeding.
	takesInput bool
}

// ErrNoInput means that a command's standard input is not open.
var ErrNoInput = errors.New("the command's input is closed")

// Start starts a command. Nothing that becomes of it ends the sandbox, short of
// the memory limit or an agent that stops answering.
func (s *Sandbox) Start(cmd Command) (*Process, error) {
	req := s.request(cmd)
	return s.follow(wire.Request{Exec: req}, req.ID, cmd)
}

// Attach takes up, in a restored sandbox, the command whose Process had an ID. Of
// cmd it uses the writers, the time limit, and whether there is input.
func (s *Sandbox) Attach(id int, cmd Command) (*Process, error) {
	return s.follow(wire.Request{Attach: id}, id, cmd)
}

// ID names the command for Attach.
func (p *Process) ID() int { return p.id }

// PID is the process's number in the guest, or zero for a program that could not be run.
func (p *Process) PID() int { return p.pid }

// DiedOf is, once Wait has returned, the number of the signal that ended the process, or zero.
func (p *Process) DiedOf() int { return p.signal }

func (s *session) follow(req wire.Request, id int, cmd Command) (*Process, error) {
	defer s.expect()()
	call, started, err := s.open(context.Background(), req)
	if err != nil {
		return nil, err
	}
	call.Errors = cmd.Errors
	p := &Process{session: s, id: id, pid: started.PID, call: call, output: cmd.Output, takesInput: cmd.Input || cmd.Terminal != nil}
	if cmd.Timeout > 0 {
		p.clock = time.AfterFunc(cmd.Timeout, func() {
			p.overdue.Store(true)
			p.Kill()
		})
	}
	return p, nil
}

// Wait passes the command's output on until it ends. If a writer fails, the command is killed.
func (p *Process) Wait() (Exit, error) {
	defer p.call.Close()
	if p.clock != nil {
		defer p.clock.Stop()
	}
	reply, err := p.call.Reply(p.output)
	if err != nil {
		p.Kill()
	}
	p.signal = reply.Signal
	exit := Exit{Code: reply.ExitCode}
	switch {
	case reply.Killed && p.overdue.Load():
		exit.Limit = report.LimitTime
	case reply.DiskFull:
		exit.Limit = report.LimitDisk
	case reply.ProcessesFull:
		exit.Limit = report.LimitProcesses
	}
	return exit, p.session.outcome(reply, err)
}

// Write feeds the command's input, as fast as the command reads.
func (p *Process) Write(data []byte) (int, error) {
	p.feeding.Lock()
	defer p.feeding.Unlock()
	if !p.takesInput {
		return 0, ErrNoInput
	}
	n, err := p.call.Write(data)
	if err != nil {
		err = ErrNoInput
	}
	return n, err
}

// CloseInput ends the command's input. It may be called again.
func (p *Process) CloseInput() {
	p.feeding.Lock()
	defer p.feeding.Unlock()
	if p.takesInput {
		p.takesInput, _ = false, p.call.EndData()
	}
}

// Resize changes the size of the command's terminal.
func (p *Process) Resize(ctx context.Context, size wire.Terminal) error {
	return p.control(ctx, wire.Control{Resize: &size})
}

// Signal signals the command's process group, by a name such as SIGTERM.
func (p *Process) Signal(ctx context.Context, name string) error {
	return p.control(ctx, wire.Control{Signal: name})
}

// Kill returns once the command and every process that it started have gone. If
// the agent does not see to that, the whole sandbox ends.
func (p *Process) Kill() {
	defer p.session.expect()()
	err := p.Signal(context.Background(), wire.Kill)
	if refusal, ok := errors.AsType[*guest.RefusedError](err); ok && refusal.Fault != wire.Missing {
		p.session.machine.Destroy()
	}
}

func (p *Process) control(ctx context.Context, req wire.Control) error {
	req.ID = p.id
	_, err := p.session.ask(ctx, wire.Request{Control: &req}, nil, nil)
	return err
}
