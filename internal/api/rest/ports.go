package rest

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"time"

	"cordon/internal/api"
)

func (s *Server) servePorts() {
	handle(s, operation("GET /v1/sandboxes/{id}/wait", "awaitSandbox", "Describe a sandbox once it no longer runs, or after 30 seconds"), byRef(s.Sandboxes.Await))
	op := operation("GET /v1/sandboxes/{id}/ports/{port}", "dialPort", "Connect to a port in a sandbox")
	op.Description = "Send `Upgrade: " + api.PortProtocol + "`. After the 101, the guest's bytes come as they are. Send yours in frames, each after its length in four big-endian bytes, and end them with an empty one."
	stream(s, op, exactBytes, nil, func(ctx context.Context, in *struct {
		Ref
		Port    uint16 `path:"port" minimum:"1"`
		Upgrade string `header:"Upgrade" required:"true" enum:"cordon-tcp"`
	}, w *streamWriter) error {
		guest, life, err := s.Sandboxes.Dial(ctx, in.ID, in.Port)
		if err != nil {
			return err
		}
		defer guest.Close()
		caller, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
		if err != nil {
			return err
		}
		defer caller.Close()
		defer context.AfterFunc(ctx, func() { _, _ = caller.Close(), guest.Close() })()
		defer context.AfterFunc(life, func() { _ = caller.SetWriteDeadline(time.Now().Add(5 * time.Second)) })()
		_, _ = io.WriteString(caller, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+api.PortProtocol+"\r\n\r\n")
		go unframe(guest, buffered.Reader)
		_, _ = io.Copy(caller, guest)
		return nil
	})
}

// unframe closes the guest's end once the caller has gone.
func unframe(guest net.Conn, caller *bufio.Reader) {
	defer guest.Close()
	for size := uint32(0); binary.Read(caller, binary.BigEndian, &size) == nil; {
		if size == 0 {
			_ = guest.(interface{ CloseWrite() error }).CloseWrite()
		} else if _, err := io.CopyN(guest, caller, int64(size)); err != nil {
			_, _ = io.Copy(io.Discard, caller) // A server may answer and stop reading.
		}
	}
}
