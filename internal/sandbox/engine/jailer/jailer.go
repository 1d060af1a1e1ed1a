// Package jailer starts a jail, holds it to its limits and says why it ended. The
// jail's user is never the host's root. It trusts nothing that the jail says.
package jailer

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/cgroup"
	"cordon/internal/sandbox/engine/jail"
)

// watchInterval is how often the supervisor looks at the machine's memory.
const watchInterval = 50 * time.Millisecond

// Options describes a jail.
type Options struct {
	// Programs is the folder of cordon-jail, and Name is what errors call the program in it.
	Programs, Name string
	Config         jail.Config
	// Passed become the program's descriptors 3, 4 and so on. They stay the caller's to close.
	Passed []*os.File
	// Group, if not zero, is the jail's group when cordon is root.
	Group   int
	Limits  cgroup.Limits
	Scratch engine.Scratch
}

// Jail is a running program. It dies with this process.
type Jail struct {
	name    string
	jail    *exec.Cmd
	control *net.UnixConn
	// orders and answers travel on control.
	orders  *gob.Encoder
	answers *gob.Decoder
	stdio   io.ReadWriteCloser
	link    *os.File
	stderr  *os.File
	group   *cgroup.Group

	// cause is set before ended is closed.
	ended chan struct{}
	cause error
}

// Start returns once the jail has set itself up, which takes milliseconds.
func Start(o Options) (*Jail, error) {
	owner, err := hostUser()
	if err != nil {
		return nil, err
	} else if owner.other && o.Group != 0 {
		owner.gid = o.Group
	}
	m, err := launch(jailProgram(o.Programs), owner, &o.Config, o.Passed)
	if err != nil {
		return nil, err
	}
	// The jail does nothing until it has its configuration, so the limits are in
	// place before anything else starts.
	m.name = o.Name
	m.group, err = cgroup.Confine(m.jail.Process.Pid, o.Limits, o.Scratch)
	go m.supervise(o.Limits.Memory)
	if err != nil {
		m.Destroy()
		return nil, err
	}
	if !m.group.Has("cpu") {
		o.Config.CPUs = o.Limits.CPUs
	}
	if m.configure(o.Config) != nil {
		m.Destroy()
		return nil, withRemedy(m.Wait())
	}
	return m, nil
}

// configure sets the jail going and takes any link from it. After an error, it
// is the jail's last words that say why.
func (m *Jail) configure(config jail.Config) error {
	m.orders, m.answers = gob.NewEncoder(m.control), gob.NewDecoder(io.LimitReader(m.control, 1<<24))
	if err := errors.Join(m.control.SetDeadline(time.Now().Add(time.Minute)), m.orders.Encode(config)); err != nil {
		return err
	}
	oob := make([]byte, unix.CmsgSpace(4))
	read, n, _, _, err := m.control.ReadMsgUnix(make([]byte, 1), oob)
	_ = m.control.SetDeadline(time.Time{})
	if err != nil || read == 0 {
		return errors.Join(err, io.ErrUnexpectedEOF)
	} else if !config.Link {
		return nil
	}
	messages, err := unix.ParseSocketControlMessage(oob[:n])
	if err != nil || len(messages) != 1 {
		return fmt.Errorf("the jail sent no descriptor: %w", err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err == nil {
		m.link = os.NewFile(uintptr(fds[0]), "link")
	}
	return err
}

// Run runs one more command in the jail, and returns what it said if it failed. An error ends the jail.
func (m *Jail) Run(args ...string) (failure string, err error) {
	if errors.Join(m.orders.Encode(args), m.answers.Decode(&failure)) != nil {
		m.Destroy()
		return "", m.Wait()
	}
	return failure, nil
}

// Stdio leads to the program's standard input and output.
func (m *Jail) Stdio() io.ReadWriteCloser { return m.stdio }

// Link is as in engine.Machine, if the configuration asked for one.
func (m *Jail) Link() io.ReadWriteCloser { return m.link }

// OutOfMemory is as in engine.Machine.
func (m *Jail) OutOfMemory() bool { return m.group.OutOfMemory() }

// Wait is as in engine.Machine.
func (m *Jail) Wait() error {
	<-m.ended
	return m.cause
}

// Destroy kills the jail. The kernel reports its exit only after every other
// process in its namespace has gone.
func (m *Jail) Destroy() {
	_ = m.jail.Process.Kill()
	<-m.ended
}

// supervise runs for the machine's life, and ends it if it passes its memory limit.
func (m *Jail) supervise(memory int64) {
	defer close(m.ended)
	defer m.group.Release()
	defer m.control.Close()
	defer m.stdio.Close()

	exited := make(chan error, 1)
	go func() {
		defer m.stderr.Close()
		said, _ := io.ReadAll(io.LimitReader(m.stderr, 2000))
		_, _ = io.Copy(io.Discard, m.stderr)
		_ = m.jail.Wait()
		exited <- fmt.Errorf("%s stopped (%v): %s", m.name, m.jail.ProcessState, bytes.TrimSpace(said))
	}()

	// The kernel kills one process when a cgroup is full, which may be any of the
	// engine's. What is left cannot be trusted to work, so it all ends.
	outOfMemory := m.group.OutOfMemory
	if !m.group.Has("memory") {
		outOfMemory = func() bool { return memoryInUse(m.jail.Process.Pid) > memory }
	}
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	for killed := false; m.cause == nil; {
		select {
		case m.cause = <-exited:
			if killed || m.group.OutOfMemory() {
				m.cause = engine.ErrMemory
			}
		case <-tick.C:
			if outOfMemory() {
				killed, _ = true, m.jail.Process.Kill()
			}
		}
	}
}
