package sandbox

import (
	"context"
	"errors"
	"io"
	"time"

	"cordon/internal/wire"
)

// Search returns the guest's path of a file that holds the value, or "" if none
// does. born is when the value was made.
//
// The agent reads every writable file. The read-only folders are the host's, and
// are searched there, once for each version of the image.
func (s *Sandbox) Search(ctx context.Context, needle wire.Needle, born time.Time) (string, error) {
	req := wire.Search{Needle: needle}
	for _, b := range s.config.Image.Root.Binds {
		req.Skip = append(req.Skip, b.Guest)
	}
	reply, err := s.call(ctx, wire.Request{Search: &req}, nil, io.Discard)
	if err != nil || reply.Found != "" {
		return reply.Found, asLimit(err, reply)
	}
	var found string
	errFound := errors.New("found")
	err = s.config.Store.Once("searched-"+s.config.Image.Version(), func() (err error) {
		if found, err = s.config.Image.Search(ctx, needle, born); found != "" {
			return errFound
		}
		return err
	})
	if errors.Is(err, errFound) {
		err = nil
	}
	return found, err
}
