// Package agent is the first process of a sandbox. It runs as the guest's root,
// trusts the host at the other end of its byte stream, and trusts nothing else
// in the guest.
package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

type agent struct {
	children *reaper
	packed   atomic.Bool
}

// Serve answers calls until the host closes the stream.
func Serve(conn io.ReadWriteCloser) error {
	if os.Getpid() != 1 {
		return errors.New("this program runs only as the first process of a sandbox")
	}
	// Keeps other processes from the agent's memory and descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// Caught rather than ignored, since commands would inherit being ignored.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	unix.Umask(0o022)

	session, err := yamux.Server(conn, wire.Multiplexing())
	if err != nil {
		return err
	}
	a := &agent{children: newReaper()}
	for {
		call, err := session.Accept()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go a.answer(call)
	}
}

func (a *agent) answer(call io.ReadWriteCloser) {
	defer call.Close()
	stream := wire.NewStream(call)
	var req wire.Request
	var reply wire.Reply
	err := stream.Receive(io.Discard, &req)
	switch {
	case err != nil:
	case req.Setup != nil:
		a.packed.Store(req.Setup.Packed)
		err = setUp(req.Setup)
	case req.Exec != nil:
		reply, err = a.exec(req.Exec, stream)
	case req.Unpack != nil:
		err = unpack(req.Unpack, stream)
		reply.DiskFull = errors.Is(err, unix.ENOSPC)
		// The host sends all of its data before it listens.
		err = errors.Join(err, stream.Receive(io.Discard, &struct{}{}))
	case req.Pack != nil:
		err = pack(req.Pack, stream)
	case req.Probe != nil:
		probe(req.Probe)
	case req.Search != nil:
		if a.packed.Load() {
			req.Search.Skip = append(req.Search.Skip, untouched()...)
		}
		reply.Found, err = search(req.Search)
	case req.EndAll:
		err = endAll()
	default:
		err = errors.New("unknown request")
	}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = stream.Send(reply) // If this fails the host sees a stream with no reply.
}

func setUp(req *wire.Setup) error {
	// The root's /tmp comes with a file in it, or gVisor would cover it with a
	// tmpfs outside the disk budget.
	if err := errors.Join(os.RemoveAll("/tmp"), os.Mkdir("/tmp", 0), os.Chmod("/tmp", 0o777|os.ModeSticky)); err != nil {
		return err
	}
	for _, dir := range req.Folders {
		if err := makeFolder(dir, req.Owner); err != nil {
			return err
		}
	}
	if err := limitProcesses(req.Processes); err != nil {
		return fmt.Errorf("limiting processes: %w", err)
	}
	return nil
}
