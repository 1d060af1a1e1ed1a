package wire

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"
)

// A yamux header is a version, a type, 2 bytes of flags, a stream's number and a
// length. Only a data frame has a body.
const (
	MuxHeaderSize = 12
	muxTypeData   = 0
)

func bodySize(header []byte) int64 {
	if header[1] != muxTypeData {
		return 0
	}
	return int64(binary.BigEndian.Uint32(header[8:]))
}

// Session carries one yamux session over a byte stream. It writes each frame
// whole, which halves the system calls, and shows each header that it reads to Inspect.
type Session struct {
	From *bufio.Reader
	To   io.WriteCloser
	// Inspect ends the session with its error.
	Inspect func(header []byte) error
	// Writing is held for each frame, so its holder knows the stream to be between two.
	Writing sync.Mutex

	// header and body are what is left to pass on of the frame being read.
	header []byte
	body   int64
	// unsent is a header that awaits its body.
	unsent []byte
}

// NewReader returns a reader that is fit for a Session.
func NewReader(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, 32<<10) }

func (s *Session) Read(p []byte) (int, error) {
	if len(s.header) == 0 && s.body == 0 {
		header := make([]byte, MuxHeaderSize)
		if _, err := io.ReadFull(s.From, header); err != nil {
			return 0, err
		} else if err := s.Inspect(header); err != nil {
			return 0, err
		}
		s.header, s.body = header, bodySize(header)
	}
	if len(s.header) > 0 {
		n := copy(p, s.header)
		s.header = s.header[n:]
		return n, nil
	}
	n, err := s.From.Read(p[:min(int64(len(p)), s.body)])
	s.body -= int64(n)
	return n, err
}

// Write takes a header, or the whole body of the last one, as yamux gives them.
func (s *Session) Write(p []byte) (int, error) {
	if len(s.unsent) == 0 && bodySize(p) > 0 {
		s.unsent = append(s.unsent, p...)
		return len(p), nil
	}
	s.Writing.Lock()
	defer s.Writing.Unlock()
	header, body := s.unsent, p
	if len(p) <= 16<<10 { // Cheaper to copy than to write apart.
		header, body = append(header, p...), nil
	}
	s.unsent = header[:0]
	_, err := s.To.Write(header)
	if err == nil && body != nil {
		_, err = s.To.Write(body)
	}
	return len(p), err
}

// Close closes To.
func (s *Session) Close() error { return s.To.Close() }
