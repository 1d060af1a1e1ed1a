package wire

import (
	"archive/tar"
	"errors"
	"io"
)

// EachEntry visits the entries of a tar stream, until it ends or visit fails.
func EachEntry(stream io.Reader, visit func(entry *tar.Header, content io.Reader) error) error {
	for archive := tar.NewReader(stream); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := visit(entry, archive); err != nil {
			return err
		}
	}
}
