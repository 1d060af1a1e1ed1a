package erofs

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
)

// NewSparseWriter is NewWriter, but leaves holes in the file where it has long runs
// of zeros, and fails once the rest passes a number of bytes.
func NewSparseWriter(file *os.File, limit int64) *Writer {
	w := NewWriter(file)
	w.out = bufio.NewWriterSize(&sparse{file: file, at: BlockSize, limit: limit}, w.out.Size())
	return w
}

type sparse struct {
	file               *os.File
	at, written, limit int64
}

var hole [128 << 10]byte

func (s *sparse) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, len(hole)) {
		if !bytes.Equal(part, hole[:len(part)]) {
			s.written += int64(len(part))
			if s.written > s.limit {
				return 0, fmt.Errorf("it is larger than %d MiB", s.limit>>20)
			} else if _, err := s.file.WriteAt(part, s.at); err != nil {
				return 0, err
			}
		}
		s.at += int64(len(part))
	}
	return len(p), s.file.Truncate(s.at)
}
