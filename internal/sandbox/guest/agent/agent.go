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
	"sync"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

type agent struct {
	children *reaper
	groups   groups
	freezer  freezer
	layers   layers
	// running holds each *command by its ID.
	running sync.Map
}

// fault is an error that is the request's doing.
type fault struct {
	kind wire.Fault
	error
}

func unfit(format string, args ...any) error { return fault{wire.Unfit, fmt.Errorf(format, args...)} }

// Serve answers calls until the host closes the stream.
func Serve(conn io.ReadWriteCloser, root wire.Root) error {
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

	a := &agent{children: newReaper()}
	var err error
	a.layers, err = assemble(root)
	if err != nil {
		return fmt.Errorf("making the root file system: %w", err)
	}
	for input := wire.NewReader(conn); ; {
		err := a.serve(&wire.Session{From: input, To: keptOpen{conn}, Inspect: wire.SpotResync})
		if marker, restored := errors.AsType[wire.Resync](err); restored {
			_, err = conn.Write(marker)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// serve returns once the session writes no more.
func (a *agent) serve(conn *wire.Session) error {
	session, err := yamux.Server(conn, wire.Multiplexing())
	if err != nil {
		return err
	}
	defer session.Close()
	for {
		call, err := session.Accept()
		if err != nil {
			return err
		}
		go a.answer(call)
	}
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

func (a *agent) answer(call io.ReadWriteCloser) {
	defer call.Close()
	stream := wire.NewStream(call)
	var req wire.Request
	var reply wire.Reply
	err := stream.Receive(io.Discard, &req)
	switch {
	case err != nil:
	case req.Setup != nil:
		err = a.setUp(req.Setup)
	case req.Exec != nil:
		reply, err = a.exec(req.Exec, stream)
	case req.Unpack != nil:
		err = unpack(req.Unpack, stream)
		if err == nil {
			err = stream.Receive(io.Discard, &struct{}{})
		}
		reply.DiskFull = errors.Is(err, unix.ENOSPC)
	case req.Volume != nil:
		reply, err = a.volume(req.Volume, stream)
	case req.Inspect != nil:
		reply, err = a.inspect(req.Inspect, stream)
	case req.Attach != 0:
		reply, err = a.attach(req.Attach, stream)
	case req.Freeze:
		err = a.freezer.freeze()
	case req.Thaw:
		a.freezer.thaw()
	case req.Control != nil:
		err = a.control(req.Control)
	case req.File != nil:
		reply, err = file(req.File, stream)
	case req.Pack != nil:
		err = pack(req.Pack, stream)
	case req.Probe != nil:
		probe(req.Probe)
	case req.Search != nil:
		reply.Found, err = a.layers.search(req.Search)
	case req.Export != nil:
		err = a.layers.export(req.Export, stream)
	case req.EndAll:
		err = a.groups.all.end()
	default:
		err = errors.New("unknown request")
	}
	if err != nil {
		blamed, _ := errors.AsType[fault](err)
		reply.Error, reply.Fault = err.Error(), blamed.kind
	}
	_ = stream.Send(reply) // If this fails the host sees a stream with no reply.
}

func (a *agent) setUp(req *wire.Setup) error {
	_ = os.Remove("/tmp/.keep") // Or gVisor would have covered the folder with a tmpfs.
	// In a sticky folder of root's, gVisor lets no one else rename a file to a name that was just renamed away.
	if err := errors.Join(os.MkdirAll("/tmp", 0), os.Chown("/tmp", req.Owner.UID, req.Owner.GID), os.Chmod("/tmp", 0o777|os.ModeSticky)); err != nil {
		return err
	}
	if req.OpenRoot {
		// Tests take /root for a folder that is there and cannot be listed. A toolchain's libraries may lie beneath it.
		if err := errors.Join(os.Chmod("/", 0o777|os.ModeSticky), os.MkdirAll("/root", 0), os.Chmod("/root", 0o711)); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(req.Empty); err != nil {
		return err
	}
	for _, dir := range req.Folders {
		if err := makeFolder(dir, req.Owner); err != nil {
			return err
		}
	}
	if err := a.groups.setUp(req.Processes); err != nil {
		return fmt.Errorf("limiting processes: %w", err)
	}
	return nil
}
