package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"cordon/internal/wire"
)

// Unpack extracts the tar stream that write produces into a folder of the guest,
// which it makes if need be. The image's user owns the result.
func (s *Sandbox) Unpack(ctx context.Context, dir string, write func(io.Writer) error) error {
	reply, err := s.call(ctx, wire.Request{Unpack: &wire.Unpack{Dir: dir, Owner: s.config.Image.User}}, write, io.Discard)
	return asLimit(err, reply)
}

// WriteFiles creates files under a folder of the guest, by their relative paths.
// One that starts with "#!" is executable.
func (s *Sandbox) WriteFiles(ctx context.Context, dir string, files map[string][]byte) error {
	return s.Unpack(ctx, dir, func(w io.Writer) error {
		archive, made := tar.NewWriter(w), map[string]bool{}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			for i, c := range name {
				if c == '/' && !made[name[:i]] {
					made[name[:i]] = true
					if err := archive.WriteHeader(&tar.Header{Name: name[:i], Typeflag: tar.TypeDir, Mode: 0o755}); err != nil {
						return err
					}
				}
			}
			header := tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Now()}
			if bytes.HasPrefix(files[name], []byte("#!")) {
				header.Mode = 0o755
			}
			if err := archive.WriteHeader(&header); err != nil {
				return err
			}
			if _, err := archive.Write(files[name]); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}
