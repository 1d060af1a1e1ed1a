package microvm

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/jailer"
	"cordon/internal/sandbox/engine/microvm/order"
)

// machine implements engine.Machine.
type machine struct {
	*jailer.Jail
	// sockets are cordon's ends, by QEMU's descriptors.
	sockets [fdLink + 1]*net.UnixConn
	monitor *monitor
	memory  *os.File
	disks   *disks
	saveTo  string

	// failure is why cordon ended the machine, if it had a reason.
	failure atomic.Pointer[error]
	// cause is set before ended is closed.
	ended chan struct{}
	cause error
}

func (m *machine) Agent() io.ReadWriteCloser { return m.sockets[fdAgent] }
func (m *machine) Link() io.ReadWriteCloser  { return m.sockets[fdLink] }

func (m *machine) OutOfMemory() bool {
	select {
	case <-m.ended:
		return errors.Is(m.cause, engine.ErrMemory)
	default:
		return m.Jail.OutOfMemory()
	}
}

func (m *machine) Wait() error {
	<-m.ended
	return m.cause
}

func (m *machine) Destroy() {
	m.Jail.Destroy()
	<-m.ended
}

// fail ends the machine for a reason, unless that is nil.
func (m *machine) fail(reason error) {
	if reason != nil {
		m.failure.CompareAndSwap(nil, &reason)
		m.Jail.Destroy()
	}
}

// explain ends the machine. If err came of its dying, its own end says why.
func (m *machine) explain(err error) error {
	defer time.AfterFunc(time.Second, func() { m.fail(err) }).Stop()
	return m.Wait()
}

// supervise starts what runs for the machine's life.
func (m *machine) supervise() {
	var serving sync.WaitGroup
	var said console
	m.monitor = newMonitor(m.sockets[fdMonitor])
	serving.Go(func() { m.fail(m.monitor.listen()) })
	serving.Go(func() { m.fail(said.listen(m.sockets[fdConsole])) })
	serving.Go(func() { m.fail(m.disks.readOnly.serve(m.sockets[fdReadOnly])) })
	go func() {
		defer m.memory.Close() // Which takes long for a large guest.
		defer close(m.ended)
		defer m.closeSockets()
		m.cause = m.Jail.Wait()
		serving.Wait()
		switch failure := m.failure.Load(); {
		case errors.Is(m.cause, engine.ErrMemory) || said.outOfMemory():
			m.cause = engine.ErrMemory
			return
		case failure != nil:
			m.cause = *failure
		case said.panicked():
			m.cause = errors.New("the guest's kernel panicked")
		}
		m.cause = fmt.Errorf("%w; %s", m.cause, said.tail())
	}()
}

func (m *machine) closeSockets() {
	for _, socket := range m.sockets {
		if socket != nil {
			_ = socket.Close()
		}
	}
}

// awaitGuest returns once the guest has booted, or has obeyed the last order.
func (m *machine) awaitGuest() error {
	_, err := m.sockets[fdControl].Read(make([]byte, 1))
	return err
}

// wake gives the guest the time and randomness of its own, and perhaps its layout.
func (m *machine) wake(layout *order.Layout) error {
	o := order.Order{Time: time.Now().UnixNano(), Seed: make([]byte, 64), Layout: layout}
	_, _ = rand.Read(o.Seed)
	if err := json.NewEncoder(m.sockets[fdControl]).Encode(o); err != nil {
		return err
	}
	return m.awaitGuest()
}
