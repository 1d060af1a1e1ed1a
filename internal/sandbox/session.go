package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/wire"
)

// agentTimeout bounds the calls that run none of the guest's code. An engine bounds its own start.
const agentTimeout = time.Minute

func withAgentTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, agentTimeout, fmt.Errorf("the guest did not answer within %v", agentTimeout))
}

// session talks to a machine's agent. It decides which failures end the machine, and names their cause.
type session struct {
	machine engine.Machine
	agent   *guest.Client
	// saving is locked while the engine saves, during which the agent cannot answer.
	saving sync.RWMutex
}

// call makes one request of the agent. Any failure but the agent's own refusal
// leaves the guest in an unknown state, and so ends the machine.
func (s *session) call(ctx context.Context, req wire.Request, input func(io.Writer) error, output io.Writer) (wire.Reply, error) {
	reply, err := s.agent.Call(ctx, req, input, output)
	_, refused := errors.AsType[*guest.RefusedError](err)
	switch {
	case s.machine.OutOfMemory():
		err = engine.ErrMemory
	case err == nil || refused:
		return reply, asLimit(err, reply)
	case ctx.Err() == nil:
		err = s.causeOf(err)
	}
	s.machine.Destroy()
	return reply, asLimit(err, reply)
}

// brief makes a call that only a broken agent is slow to answer.
func (s *session) brief(ctx context.Context, req wire.Request) error {
	ctx, cancel := withAgentTimeout(ctx)
	defer cancel()
	_, err := s.call(ctx, req, nil, io.Discard)
	return err
}

// ask makes a request that may fail or be given up, and leave the sandbox running.
func (s *session) ask(ctx context.Context, req wire.Request, input func(io.Writer) error, output io.Writer) (wire.Reply, error) {
	reply, err := s.agent.Ask(ctx, req, input, output)
	return reply, s.outcome(reply, err)
}

// open starts a conversation, and returns the agent's first reply.
func (s *session) open(ctx context.Context, req wire.Request) (*guest.Conversation, wire.Reply, error) {
	call, err := s.agent.Open(req)
	if err != nil {
		return nil, wire.Reply{}, s.outcome(wire.Reply{}, err)
	}
	defer context.AfterFunc(ctx, call.Close)()
	reply, err := call.Reply(nil)
	if err != nil {
		call.Close()
		return nil, reply, s.outcome(reply, err)
	}
	return call, reply, nil
}

// expect ends the machine unless done is called within the time that a sound agent needs.
func (s *session) expect() (done func()) {
	s.saving.RLock()
	late := time.AfterFunc(agentTimeout, s.machine.Destroy)
	return func() {
		late.Stop()
		s.saving.RUnlock()
	}
}

// outcome names the limit, or the machine's own failure, behind an answer.
func (s *session) outcome(reply wire.Reply, err error) error {
	if s.machine.OutOfMemory() {
		s.machine.Destroy()
		err = engine.ErrMemory
	} else if err != nil && s.agent.Broken() {
		err = s.causeOf(err)
	}
	return asLimit(err, reply)
}

// causeOf ends the machine. If the stream broke because it was dying, its own end says why.
func (s *session) causeOf(err error) error {
	grace := time.AfterFunc(time.Second, s.machine.Destroy)
	if cause := s.machine.Wait(); grace.Stop() || errors.Is(cause, engine.ErrMemory) {
		return cause
	}
	return err
}

// LimitError means that an operation was cut short by a limit.
type LimitError struct{ Limit report.Limit }

func (e *LimitError) Error() string { return "ran into the " + string(e.Limit) + " limit" }

func asLimit(err error, reply wire.Reply) error {
	switch {
	case errors.Is(err, engine.ErrMemory):
		return &LimitError{report.LimitMemory}
	case err != nil && reply.DiskFull:
		return &LimitError{report.LimitDisk}
	}
	return err
}
