package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// exec runs one command to its end. Processes that it left behind live on.
func (a *agent) exec(req *wire.Exec, output io.Writer) (wire.Reply, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return wire.Reply{}, err
	}
	// What a process left behind prints is dropped. Closing the pipe would kill it.
	defer func() {
		go func() {
			defer r.Close()
			_, _ = io.Copy(io.Discard, r)
		}()
	}()
	refusedBefore := refusedForks()
	exited, err := a.start(req, w)
	_ = w.Close()
	if err != nil {
		return wire.Reply{}, err
	}

	copied := make(chan error, 1)
	go func() { copied <- copyOutput(output, r) }()

	var reply wire.Reply
	// A command may free the space again before it exits, so look while it runs.
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for done := false; !done; {
		select {
		case reply.ExitCode = <-exited:
			done = true
		case <-tick.C:
		}
		reply.DiskFull = reply.DiskFull || diskFull()
	}
	reply.ProcessesFull = refusedForks() != refusedBefore
	return reply, errors.Join(r.SetReadDeadline(time.Now()), <-copied)
}

func (a *agent) start(req *wire.Exec, output *os.File) (<-chan int, error) {
	// The owner of a pipe may open it again as /dev/stdout.
	if err := output.Chown(req.User.UID, req.User.GID); err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	group, err := os.Open(commandGroup)
	if err != nil {
		return nil, err
	}
	defer group.Close()

	// dash drops variables whose names it could not assign, such as npm's
	// settings for a scope.
	shell := "/bin/bash"
	if unix.Access(shell, unix.X_OK) != nil {
		shell = "/bin/sh"
	}
	exited, err := a.children.start([]string{shell, "-c", req.Line}, &syscall.ProcAttr{
		Dir:   req.Dir,
		Env:   req.Env,
		Files: []uintptr{null.Fd(), output.Fd(), output.Fd()},
		Sys: &syscall.SysProcAttr{
			Setsid:      true,
			Credential:  &syscall.Credential{Uid: uint32(req.User.UID), Gid: uint32(req.User.GID)},
			UseCgroupFD: true,
			CgroupFD:    int(group.Fd()),
		},
	})
	if err != nil {
		return nil, fmt.Errorf("starting %s in %s: %w", shell, req.Dir, err)
	}
	return exited, nil
}

// copyOutput copies until the pipe closes or its deadline passes. A process left
// behind may hold the pipe open for ever, so the deadline marks the command's
// exit, and only what is in the pipe by then still belongs to the command.
func copyOutput(w io.Writer, pipe *os.File) error {
	_, err := io.Copy(w, pipe)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	pending, err := unix.IoctlGetInt(int(pipe.Fd()), unix.TIOCINQ)
	if err := errors.Join(err, pipe.SetReadDeadline(time.Time{})); err != nil {
		return err
	}
	_, err = io.Copy(w, io.LimitReader(pipe, int64(pending)))
	return err
}

func diskFull() bool {
	var fs unix.Statfs_t
	return unix.Statfs("/", &fs) == nil && fs.Bavail*uint64(fs.Bsize) < 1<<20
}
