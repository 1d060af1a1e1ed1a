package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"cordon/internal/sandbox/wire"
)

// Unpack extracts the tar stream that write produces into a folder of the guest,
// which it makes if need be. The image's user owns the result. Over layers,
// whatever is there already stays in place of the stream's entry.
func (s *Sandbox) Unpack(ctx context.Context, dir string, write func(io.Writer) error) error {
	_, err := s.call(ctx, wire.Request{Unpack: &wire.Unpack{Dir: dir, Owner: s.config.Image.User, Beneath: len(s.config.Layers) > 0}}, write, io.Discard)
	return err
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

// Collect hands keep each regular file that the patterns match under a folder of
// the guest. The guest chooses the names, sizes and number. If keep fails, the
// sandbox ends.
func (s *Sandbox) Collect(ctx context.Context, dir string, patterns []string, keep func(name string, size int64, content io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r, w := io.Pipe()
	kept := make(chan error, 1)
	go func() {
		err := wire.EachEntry(r, func(entry *tar.Header, content io.Reader) error {
			if entry.Typeflag != tar.TypeReg {
				return nil
			}
			return keep(entry.Name, entry.Size, content)
		})
		if err != nil {
			cancel(err)
		}
		_, _ = io.Copy(io.Discard, r)
		kept <- err
	}()
	_, err := s.call(ctx, wire.Request{Pack: &wire.Pack{Dir: dir, Patterns: patterns}}, nil, w)
	_ = w.Close()
	return cmp.Or(err, <-kept)
}
