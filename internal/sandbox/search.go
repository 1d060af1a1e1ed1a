package sandbox

import (
	"context"
	"io"

	"cordon/internal/wire"
)

// Search reads every file that the guest can write, and returns the path of one
// that holds the value, or "". The read-only folders are image.Search's job.
func (s *Sandbox) Search(ctx context.Context, needle wire.Needle) (string, error) {
	req := wire.Search{Needle: needle}
	for _, b := range s.config.Image.Root.Binds {
		req.Skip = append(req.Skip, b.Guest)
	}
	reply, err := s.call(ctx, wire.Request{Search: &req}, nil, io.Discard)
	return reply.Found, asLimit(err, reply)
}
