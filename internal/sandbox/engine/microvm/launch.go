package microvm

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/cgroup"
	"cordon/internal/sandbox/engine/jailer"
)

// launch starts QEMU on a saved machine that has the digest, or with none boots
// one. It then calls finish. After an error nothing is left running.
func (s *starter) launch(ctx context.Context, saved io.Reader, digest string, finish func(*machine) error) (_ *machine, err error) {
	m := &machine{saveTo: s.spec.SaveTo, disks: s.disks, ended: make(chan struct{})}
	passed := make([]*os.File, fdInitrd+1)
	defer func() {
		for fd, f := range passed {
			if fd != fdMemory && fd != fdWritable {
				_ = f.Close()
			}
		}
		if m.Jail == nil {
			_ = m.memory.Close()
			m.closeSockets()
		}
	}()
	for fd := fdMonitor; fd <= fdLink; fd++ {
		m.sockets[fd], passed[fd], err = engine.SocketPair(fd == fdLink)
		if err != nil {
			return nil, err
		}
	}
	m.memory, err = engine.MemoryFile("memory", guestMiB(s.spec.MemoryMiB)<<20)
	if err != nil {
		return nil, err
	}
	passed[fdInitrd], err = engine.MemoryFile("initrd", 0)
	if err != nil {
		return nil, err
	}
	passed[fdMemory], passed[fdWritable] = m.memory, s.disks.writable
	// The memory is filled while QEMU starts, which leaves it alone until it has the devices' state.
	restore := sync.OnceValues(func() ([]byte, error) { return m.readSaved(saved, digest) })
	if saved != nil {
		go restore()    //nolint:errcheck // It is asked again below.
		defer restore() //nolint:errcheck // Likewise.
	} else if err := s.kernel.writeInitrd(passed[fdInitrd], s.agent()); err != nil {
		return nil, err
	}

	options := jailer.Options{
		Programs: s.programs, Name: "QEMU", Config: s.jailConfig(saved == nil), Passed: passed[fdMonitor:], Scratch: s.spec.Scratch,
		Limits: cgroup.Limits{CPUs: s.spec.CPUs, Memory: (guestMiB(s.spec.MemoryMiB) + qemuMiB) << 20, Tasks: s.spec.CPUs + 256},
	}
	var device unix.Stat_t
	if s.accel == KVM && unix.Stat(kvmDevice, &device) == nil {
		options.Group = int(device.Gid)
	}
	m.Jail, err = jailer.Start(options)
	if err != nil {
		return nil, err
	}
	for _, f := range passed[fdMonitor : fdLink+1] {
		_ = f.Close() // Or QEMU's end would not close them.
	}
	m.supervise()

	defer context.AfterFunc(ctx, func() { m.fail(context.Cause(ctx)) })()
	defer time.AfterFunc(s.patience, func() { m.fail(fmt.Errorf("the guest did not boot within %v", s.patience)) }).Stop()
	err = m.monitor.greet()
	if err == nil && saved != nil {
		devices, unfit := restore()
		if unfit != nil {
			m.Destroy()
			return nil, unfit
		}
		err = m.load(devices)
	}
	if err == nil {
		err = finish(m)
	}
	if err != nil {
		return nil, m.explain(err)
	}
	return m, nil
}
