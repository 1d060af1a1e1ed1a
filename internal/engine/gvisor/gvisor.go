// Package gvisor runs a machine on gVisor, whose kernel is an ordinary process
// and needs no KVM or root. runsc runs inside a jail of namespaces, as a user
// who is never the host's root.
package gvisor

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/engine"
	"cordon/internal/engine/cgroup"
	"cordon/internal/engine/gvisor/jail"
)

// Engine starts gVisor machines.
type Engine struct {
	// Programs is the folder that holds cordon-jail, cordon-guest and cordon-runsc.
	Programs string
	// Runsc, if set, is a runsc to use in place of cordon-runsc.
	Runsc string
}

// Name implements engine.Engine.
func (Engine) Name() string { return "gvisor" }

// Start implements engine.Engine.
func (e Engine) Start(ctx context.Context, spec engine.Spec) (engine.Machine, error) {
	owner, err := hostUser()
	if err != nil {
		return nil, err
	}
	disk := filepath.Join(spec.Scratch.Path(), "disk")
	var diskFiles []string
	folders := []string{disk}
	for i := range disks(spec) {
		folders = append(folders, filepath.Join(disk, strconv.Itoa(i)))
		diskFiles = append(diskFiles, filepath.Join(folders[i+1], diskFile))
	}
	if spec.SaveTo != "" {
		folders = append(folders, spec.SaveTo)
	}
	for _, dir := range folders {
		if err := errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, owner.uid, owner.gid)); err != nil {
			return nil, err
		}
	}
	config, err := e.jailConfig(spec, disk)
	if err != nil {
		return nil, err
	}
	m, err := launch(e.jailProgram(), owner, config.Mounts)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, m.Destroy)()
	// Once gVisor has a disk open it needs no name, and without one it cannot outlive a crash.
	m.agent = &afterFirstRead{ReadWriteCloser: m.agent, do: sync.OnceFunc(func() {
		for _, file := range diskFiles {
			_ = os.Remove(file)
		}
	})}

	// The jail does nothing until it has its configuration, so the limits are in
	// place before anything else starts.
	m.group, err = cgroup.Confine(m.jail.Process.Pid, cgroup.Limits{
		CPUs:   spec.CPUs,
		Memory: spec.MemoryMiB << 20,
		// A guest process costs the host two tasks and a thread of gVisor's kernel.
		Tasks: 4*spec.Processes + 256,
	}, spec.Scratch)
	go m.supervise(spec.MemoryMiB << 20)
	if err != nil {
		m.Destroy()
		return nil, err
	}
	if m.configure(config) != nil {
		m.Destroy()
		return nil, withRemedy(m.Wait())
	}
	return m, nil
}

type afterFirstRead struct {
	io.ReadWriteCloser
	do func()
}

func (a *afterFirstRead) Read(p []byte) (int, error) {
	defer a.do()
	return a.ReadWriteCloser.Read(p)
}

// configure sets the jail going and takes the link from it. After an error, it
// is the jail's last words that say why.
func (m *machine) configure(config jail.Config) (err error) {
	m.orders, m.answers = gob.NewEncoder(m.control), gob.NewDecoder(io.LimitReader(m.control, 1<<24))
	if err = m.orders.Encode(config); err == nil {
		m.link, err = receiveFile(m.control)
	}
	return err
}

func receiveFile(conn *net.UnixConn) (*os.File, error) {
	oob := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), oob)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(oob[:n])
	if err != nil || len(messages) != 1 {
		return nil, fmt.Errorf("the jail sent no descriptor: %w", err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "link"), nil
}
