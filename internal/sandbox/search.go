package sandbox

import (
	"bytes"
	"context"
	"io"

	"cordon/internal/sandbox/wire"
)

// Search reads the files that cordon made for the guest and every file written
// since, and returns the path of one that holds the value, or "". The read-only
// folders and layers are the job of whoever made them.
func (s *Sandbox) Search(ctx context.Context, needle wire.Needle) (string, error) {
	buf := make([]byte, 256<<10)
	for _, f := range s.config.Image.Root.Files {
		if holds, _ := needle.In(bytes.NewReader(f.Data), buf); holds {
			return f.Path, nil
		}
	}
	reply, err := s.call(ctx, wire.Request{Search: &wire.Search{Needle: needle}}, nil, io.Discard)
	return reply.Found, err
}

// Export writes all that the guest has changed as a tar stream, which package
// layer takes. No process may be writing. If w fails, the sandbox lives on.
func (s *Sandbox) Export(ctx context.Context, w io.Writer, what wire.Export) error {
	defer context.AfterFunc(ctx, s.machine.Destroy)()
	_, err := s.ask(ctx, wire.Request{Export: &what}, nil, w)
	return err
}
