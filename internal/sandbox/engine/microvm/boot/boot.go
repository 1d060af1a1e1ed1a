// Package boot does in a microVM what gVisor's runtime does around its guest: it
// readies the devices, the network and the mounts for the agent, in the agent's
// own process. It trusts the host.
package boot

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine/microvm/order"
	"cordon/internal/sandbox/wire"
)

// Needed reports whether the kernel itself has started this process.
func Needed() bool { return os.Getpid() == 1 && os.Getenv("CORDON_MICROVM") != "" }

// Run returns once the host has made the machine a sandbox, with what the agent needs.
func Run() (stream *os.File, root wire.Root, err error) {
	if err := startKernel(); err != nil {
		return nil, root, err
	}
	disks, err := unplugDisks()
	if err != nil {
		return nil, root, err
	}
	stream, err = openPort(order.AgentPort)
	if err != nil {
		return nil, root, err
	}
	var h host
	h.port, err = openPort(order.ControlPort)
	if err != nil {
		return nil, root, err
	}
	h.orders = json.NewDecoder(h.port)
	h.random, err = os.Open(ownDev + "/urandom")
	if err != nil {
		return nil, root, err
	}
	if err := errors.Join(startNetwork(), tune(), makeDevices(), protectKernel(), confine()); err != nil {
		return nil, root, err
	}

	// Here the machine is saved, and each copy goes on with disks of its own.
	layout, err := h.await()
	if err != nil {
		return nil, root, err
	}
	if err := mountAll(disks, layout); err != nil {
		return nil, root, err
	}
	go func() {
		for {
			if _, err := h.await(); err != nil {
				panic(err) // A copy with a wrong time or old randomness must not go on.
			}
		}
	}()
	return stream, layout.Root, nil
}

type host struct {
	port, random *os.File
	orders       *json.Decoder
}

// await says that all is done, and then obeys the next order as far as its layout.
func (h host) await() (*order.Layout, error) {
	var o order.Order
	if _, err := h.port.Write([]byte{0}); err != nil {
		return nil, err
	} else if err := h.orders.Decode(&o); err != nil {
		return nil, fmt.Errorf("reading an order: %w", err)
	}
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(o.Time))); err != nil {
		return nil, fmt.Errorf("setting the clock: %w", err)
	}
	entropy, _ := binary.Append(nil, binary.NativeEndian, [2]int32{int32(8 * len(o.Seed)), int32(len(o.Seed))})
	entropy = append(entropy, o.Seed...)
	if err := errors.Join(ioctl(h.random, unix.RNDADDENTROPY, unsafe.Pointer(&entropy[0])), ioctl(h.random, unix.RNDRESEEDCRNG, nil)); err != nil {
		return nil, fmt.Errorf("renewing the randomness: %w", err)
	}
	return o.Layout, nil
}

func ioctl(f *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// openPort waits for the host's end, without which a read would find the stream ended.
func openPort(number int) (*os.File, error) {
	for began := time.Now(); time.Since(began) < 30*time.Second; time.Sleep(5 * time.Millisecond) {
		names, _ := filepath.Glob(fmt.Sprintf(ownDev+"/vport*p%d", number))
		if len(names) == 0 {
			continue
		}
		fd, err := unix.Open(names[0], unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, _ = unix.Poll(state, 0)
		if state[0].Revents == unix.POLLOUT {
			return os.NewFile(uintptr(fd), names[0]), nil
		}
		_ = unix.Close(fd)
	}
	return nil, errors.New("there is no virtio serial port; the kernel needs virtio_console")
}
