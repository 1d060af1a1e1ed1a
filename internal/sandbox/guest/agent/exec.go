package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// command is a running Exec.
type command struct {
	pid    int
	group  group
	stdio  *stdio
	exited <-chan unix.WaitStatus
	// reply is set before replied is closed.
	reply   wire.Reply
	replied chan struct{}

	// mu keeps the command from being reported as ended while it is being killed.
	mu            sync.Mutex
	ended, killed bool
}

// notRunnable is a program that is missing or cannot be run. As in a shell, that
// is the command's failure and not the agent's.
type notRunnable struct{ error }

// exec runs one command to its end. Processes that it left behind live on.
func (a *agent) exec(req *wire.Exec, stream *wire.Stream) (reply wire.Reply, err error) {
	refusedBefore := a.groups.refusedForks()
	c, err := a.start(req)
	if why, ok := errors.AsType[notRunnable](err); ok {
		return explain(req, stream, why.error), nil
	} else if err != nil {
		return reply, err
	}
	defer a.groups.release(c.group)
	defer c.stdio.close()
	a.running.Store(req.ID, c)
	defer a.running.Delete(req.ID)
	defer close(c.replied)
	_ = stream.Send(wire.Reply{PID: c.pid})
	c.stdio.connect(stream)
	c.stdio.copyOut()

	// A command may free the space again before it exits, so look while it runs.
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for done := false; !done; {
		select {
		case status := <-c.exited:
			done, reply.ExitCode = true, status.ExitStatus()
			if status.Signaled() {
				reply.Signal, reply.ExitCode = int(status.Signal()), 128+int(status.Signal())
			}
		case <-tick.C:
		}
		reply.DiskFull = reply.DiskFull || diskFull()
	}
	c.mu.Lock()
	c.ended, reply.Killed = true, c.killed
	c.mu.Unlock()
	reply.ProcessesFull = a.groups.refusedForks() != refusedBefore
	c.stdio.flush()
	c.reply = reply
	return reply, nil
}

var errEnded = fault{wire.Missing, errors.New("the command has ended")}

// attach moves a command from the stream of a host that has gone to this one.
func (a *agent) attach(id int, stream *wire.Stream) (wire.Reply, error) {
	found, ok := a.running.Load(id)
	if !ok {
		return wire.Reply{}, errEnded
	}
	c := found.(*command)
	_ = stream.Send(wire.Reply{PID: c.pid})
	c.stdio.connect(stream)
	<-c.replied
	return c.reply, nil
}

func explain(req *wire.Exec, stream *wire.Stream, why error) wire.Reply {
	_ = stream.Send(wire.Reply{})
	if req.Split && req.Terminal == nil {
		fmt.Fprintln(stream.ErrorWriter(), why)
	} else {
		fmt.Fprintln(stream, why)
	}
	if errors.Is(why, fs.ErrNotExist) {
		return wire.Reply{ExitCode: 127}
	}
	return wire.Reply{ExitCode: 126, ProcessesFull: errors.Is(why, unix.EAGAIN)}
}

func (a *agent) start(req *wire.Exec) (c *command, err error) {
	who, err := lookUp(req.User)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(req.Dir); err != nil || !info.IsDir() {
		return nil, unfit("cwd: %s is not a folder of the sandbox", req.Dir)
	}
	who.makeHome()
	program, args, err := commandLine(req)
	if err != nil {
		return nil, err
	}
	c = &command{replied: make(chan struct{})}
	c.stdio, err = newStdio(req, who)
	if err != nil {
		return nil, err
	}
	defer c.stdio.closeTheirs()
	c.group, err = a.groups.add(req.ID)
	if err != nil {
		c.stdio.close()
		return nil, err
	}
	groupFD, err := unix.Open(string(c.group), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		c.pid, c.exited, err = a.children.start(program, args, &syscall.ProcAttr{
			Dir:   req.Dir,
			Env:   who.complete(req.Env),
			Files: []uintptr{c.stdio.theirs[0].Fd(), c.stdio.theirs[1].Fd(), c.stdio.theirs[2].Fd()},
			Sys: &syscall.SysProcAttr{
				Setsid: true, Setctty: c.stdio.terminal,
				Credential:  &syscall.Credential{Uid: uint32(who.Uid), Gid: uint32(who.Gid), Groups: who.groups()},
				UseCgroupFD: true, CgroupFD: groupFD,
			},
		})
		_ = unix.Close(groupFD)
	}
	if err != nil {
		c.stdio.close()
		a.groups.release(c.group)
		return nil, notRunnable{fmt.Errorf("cannot run %s in %s: %w", program, req.Dir, err)}
	}
	return c, nil
}

func commandLine(req *wire.Exec) (program string, args []string, err error) {
	args = req.Args
	if len(args) == 0 {
		// dash drops variables whose names it could not assign, such as npm's
		// settings for a scope.
		args = []string{"/bin/bash", "-c", req.Line}
		if unix.Access(args[0], unix.X_OK) != nil {
			args[0] = "/bin/sh"
		}
	}
	program = findProgram(args[0], req)
	if program == "" {
		return "", nil, notRunnable{fmt.Errorf("%s: %w", args[0], unix.ENOENT)}
	} else if len(req.Rlimits) > 0 {
		return limited(req.Rlimits, program, args)
	}
	return program, args, nil
}

// findProgram uses the command's PATH and folder, where exec.LookPath would use the agent's.
func findProgram(name string, req *wire.Exec) string {
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return req.Dir + "/" + path
	}
	if strings.Contains(name, "/") {
		if unix.Access(inDir(name), unix.F_OK) != nil {
			return ""
		}
		return inDir(name)
	}
	for _, variable := range req.Env {
		dirs, isPath := strings.CutPrefix(variable, "PATH=")
		if !isPath {
			continue
		}
		for dir := range strings.SplitSeq(dirs, ":") {
			path := inDir(filepath.Join(dir, name))
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return path
			}
		}
	}
	return ""
}

func (a *agent) control(req *wire.Control) error {
	found, ok := a.running.Load(req.ID)
	if !ok {
		return errEnded
	}
	c := found.(*command)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ended:
		return errEnded
	case req.Resize != nil:
		return c.stdio.resize(*req.Resize)
	case req.Signal == wire.Kill:
		c.killed = true
		return c.group.end()
	case unix.SignalNum(req.Signal) == 0:
		return unfit("signal: there is no %.40q", req.Signal)
	case unix.Kill(-c.pid, unix.SignalNum(req.Signal)) != nil:
		return errEnded
	}
	return nil
}

func diskFull() bool {
	var fs unix.Statfs_t
	return unix.Statfs("/", &fs) == nil && (fs.Bavail*uint64(fs.Bsize) < 1<<20 || (fs.Files > 0 && fs.Ffree == 0))
}
