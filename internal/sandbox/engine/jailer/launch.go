package jailer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/cgroup"
	"cordon/internal/sandbox/engine/jail"
	"cordon/internal/sandbox/wire"
)

// launch starts the jail in new namespaces. It sets in config the descriptors of
// the passed files, and of each mount that it could detach for the jail.
func launch(program string, owner user, config *jail.Config, passed []*os.File) (m *Jail, err error) {
	// theirs are the jail's ends, closed here in any case; ours only on failure.
	var theirs []*os.File
	var ours []io.Closer
	defer func() {
		for _, f := range theirs {
			_ = f.Close()
		}
		for _, end := range ours {
			if err != nil {
				_ = end.Close()
			}
		}
	}()

	stdin, toAgent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	theirs, ours = append(theirs, stdin), append(ours, toAgent)
	fromAgent, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	theirs, ours = append(theirs, stdout), append(ours, fromAgent)
	// For exports. Much more, over many sandboxes, would use up the user's allowance for pipes.
	_, _ = unix.FcntlInt(stdout.Fd(), unix.F_SETPIPE_SZ, 256<<10)
	fromJail, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	theirs, ours = append(theirs, stderr), append(ours, fromJail)
	// runsc opens its standard error again by name, which only the owner may.
	if err := stderr.Chown(owner.uid, owner.gid); err != nil {
		return nil, err
	}
	control, theirControl, err := engine.SocketPair(false)
	if err != nil {
		return nil, err
	}
	extra := len(theirs)
	theirs, ours = append(theirs, theirControl), append(ours, control)

	// Run by descriptor, since the jail's user may be unable to walk the path.
	binary, err := os.Open(program)
	if err != nil {
		return nil, engine.Lack(err, reinstall)
	}
	theirs = append(theirs, binary)
	lastFD := func() int { return jail.ControlFD + len(theirs) - extra - 1 }
	cmd := exec.Command(fmt.Sprintf("/proc/self/fd/%d", lastFD()))
	for i, mount := range config.Mounts {
		fd, err := mount.Detach()
		if errors.Is(err, unix.EPERM) {
			break
		} else if err != nil {
			return nil, err
		}
		theirs = append(theirs, os.NewFile(uintptr(fd), mount.Host))
		config.Mounts[i].FD = lastFD()
	}
	for i := range passed {
		config.Passed = append(config.Passed, lastFD()+1+i)
	}

	cmd.Args[0], cmd.Env, cmd.Dir = "cordon-jail", []string{}, "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdin, stdout, stderr, slices.Concat(theirs[extra:], passed)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true,
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{HostID: owner.uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: owner.gid, Size: 1}},
		// Root sheds its groups. Other users are not allowed to.
		GidMappingsEnableSetgroups: owner.other,
		Credential:                 &syscall.Credential{NoSetGroups: !owner.other},
	}
	if err := cmd.Start(); err != nil {
		return nil, withRemedy(fmt.Errorf("starting %s in new namespaces: %w", program, errors.Unwrap(err)))
	}
	return &Jail{
		jail:    cmd,
		control: control,
		stdio:   wire.Duplex{ReadCloser: fromAgent, WriteCloser: toAgent},
		stderr:  fromJail,
		group:   &cgroup.Group{},
		ended:   make(chan struct{}),
	}, nil
}
