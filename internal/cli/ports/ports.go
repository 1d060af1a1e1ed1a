// Package ports publishes a sandbox's ports on this machine. It trusts neither end of a connection.
package ports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Mapping is a port of the guest's, and where it is published.
type Mapping struct {
	Host  netip.AddrPort
	Guest uint16
}

var form = regexp.MustCompile(`^(?:(?:(.+):)?(\d+):)?(\d+)(?:/tcp)?$`)

// Parse reads [[ADDRESS:]HOST:]GUEST. With no address the port is on the loopback, and port 0 of the host's is any free one.
func Parse(text string) (Mapping, error) {
	bad := errors.New("write HOST:GUEST, as in 8080:3000, or ADDRESS:HOST:GUEST; only TCP is passed")
	m := form.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return Mapping{}, bad
	}
	address := strings.Replace(cmp.Or(strings.Trim(m[1], "[]"), "localhost"), "localhost", "127.0.0.1", 1)
	host, err := netip.ParseAddrPort(net.JoinHostPort(address, cmp.Or(m[2], m[3])))
	guest, _ := strconv.Atoi(m[3])
	if err != nil || guest < 1 || guest > math.MaxUint16 {
		return Mapping{}, bad
	}
	return Mapping{host, uint16(guest)}, nil
}

// Published is a Mapping whose port is open.
type Published struct {
	Mapping
	listener *net.TCPListener
}

// Listen opens the host's port. Connections wait until Serve is called.
func (m Mapping) Listen() (*Published, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(m.Host))
	if err != nil {
		return nil, fmt.Errorf("cannot publish port %d: %w", m.Guest, err)
	}
	m.Host = netip.AddrPortFrom(m.Host.Addr(), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	return &Published{m, listener}, nil
}

// Close ends Serve.
func (p *Published) Close() { _ = p.listener.Close() }

// Serve passes each connection to the guest. One that nothing in the guest takes is closed.
func (p *Published) Serve(ctx context.Context, dial func(context.Context, uint16) (net.Conn, error)) {
	for {
		outside, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // As when there are too many open files.
			continue
		}
		go func() {
			defer outside.Close()
			inside, err := dial(ctx, p.Guest)
			if err != nil {
				return
			}
			defer inside.Close()
			go func() {
				_, err := io.Copy(inside, outside)
				if half, ok := inside.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
					_ = inside.Close()
				}
			}()
			_, _ = io.Copy(outside, inside)
		}()
	}
}
