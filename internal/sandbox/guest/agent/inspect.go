package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

//nolint:unparam // It has the shape of the other calls.
func (a *agent) inspect(req *wire.Inspect, stream *wire.Stream) (wire.Reply, error) {
	if req.Port != 0 {
		return wire.Reply{}, connect(req.Port, stream)
	}
	used, err := measure()
	if err != nil {
		return wire.Reply{}, err
	}
	return wire.Reply{}, json.NewEncoder(stream).Encode(used)
}

// connect tries each address on which a server in the guest may be listening.
func connect(port uint16, stream *wire.Stream) error {
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback(), wire.GuestIPv4.Addr()} {
		conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(addr, port).String(), 10*time.Second)
		if err == nil {
			return relay(conn, stream)
		}
	}
	return unfit("nothing listens on port %d", port)
}

func relay(conn net.Conn, stream *wire.Stream) error {
	defer conn.Close()
	if err := stream.Send(wire.Reply{}); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, stream)
		// A server may answer and stop reading, and its answer must still get out.
		if stream.Receive(io.Discard, new(struct{})) == nil {
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, stream) // Until the host leaves.
		}
		_ = conn.Close()
	}()
	_, err := io.Copy(stream, conn)
	return err
}

func measure() (used wire.Usage, err error) {
	const ticksPerSecond = 100
	before, began := ticks(), time.Now()
	time.Sleep(100 * time.Millisecond)
	used.CPUs = float64(max(0, ticks()-before)) / ticksPerSecond / time.Since(began).Seconds()

	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return used, err
	}
	memory := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		var name string
		var kiB int64
		_, _ = fmt.Sscan(line, &name, &kiB)
		memory[name] = kiB << 10
	}
	used.Cache = memory["Cached:"]
	used.Memory = max(0, memory["MemTotal:"]-memory["MemFree:"]-used.Cache)

	var disk unix.Statfs_t
	err = unix.Statfs("/", &disk)
	used.Disk = int64(disk.Blocks-disk.Bfree) * disk.Bsize
	return used, err
}

// ticks adds up the time of every process and of its children that have ended, since gVisor's /proc/stat is all zeros.
func ticks() (sum int64) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		// The program's name comes before, and may hold anything.
		if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > 14 {
			for _, field := range fields[11:15] {
				n, _ := strconv.ParseInt(field, 10, 64)
				sum += n
			}
		}
	}
	return sum
}
