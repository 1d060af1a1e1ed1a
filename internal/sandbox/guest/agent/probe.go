package agent

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"time"

	"cordon/internal/sandbox/wire"
)

// probeTimeout matters only on a dead link: the gateway answers or refuses at once.
const probeTimeout = 3 * time.Second

// probe reaches for each URL as any program in the guest would. Errors are
// dropped, because the host decides from what it saw.
func probe(req *wire.Probe) {
	deadline := time.Now().Add(probeTimeout)
	var all sync.WaitGroup
	for _, raw := range req.URLs {
		all.Go(func() {
			target, err := url.Parse(raw)
			if err != nil {
				return
			}
			conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", net.JoinHostPort(target.Hostname(), "80"))
			if err != nil {
				return
			}
			defer conn.Close()
			_ = conn.SetDeadline(deadline)
			_, _ = fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: %s\r\n\r\n", target.RequestURI(), target.Host)
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	all.Wait()
}
