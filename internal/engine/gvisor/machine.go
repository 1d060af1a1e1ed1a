package gvisor

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"cordon/internal/engine"
	"cordon/internal/engine/cgroup"
)

// watchInterval is how often the supervisor looks at the machine's memory.
const watchInterval = 50 * time.Millisecond

// machine implements engine.Machine.
type machine struct {
	jail    *exec.Cmd
	control *net.UnixConn
	// orders and answers travel on control.
	orders  *gob.Encoder
	answers *gob.Decoder
	agent   io.ReadWriteCloser
	link    *os.File
	stderr  *os.File
	group   *cgroup.Group

	// cause is set before ended is closed.
	ended chan struct{}
	cause error
}

func (m *machine) Agent() io.ReadWriteCloser { return m.agent }
func (m *machine) Link() io.ReadWriteCloser  { return m.link }
func (m *machine) LimitsCPU() bool           { return m.group.Has("cpu") }
func (m *machine) OutOfMemory() bool         { return m.group.OutOfMemory() }

func (m *machine) Wait() error {
	<-m.ended
	return m.cause
}

// Destroy kills the jail. The kernel reports its exit only after every other
// process in its namespace has gone.
func (m *machine) Destroy() {
	_ = m.jail.Process.Kill()
	<-m.ended
}

// supervise runs for the machine's life, and ends it if it passes its memory limit.
func (m *machine) supervise(memory int64) {
	defer close(m.ended)
	defer m.group.Release()
	defer m.control.Close()
	defer m.agent.Close()

	exited := make(chan error, 1)
	go func() {
		defer m.stderr.Close()
		said, _ := io.ReadAll(io.LimitReader(m.stderr, 2000))
		_, _ = io.Copy(io.Discard, m.stderr)
		_ = m.jail.Wait()
		exited <- fmt.Errorf("gVisor stopped (%v): %s", m.jail.ProcessState, bytes.TrimSpace(said))
	}()

	// The kernel kills one process when a cgroup is full, which may be any of
	// gVisor's. What is left cannot be trusted to work, so it all ends.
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
