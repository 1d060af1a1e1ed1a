package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/yamux"
)

// A frame is its kind, a 4-byte big-endian length and that many bytes.
const (
	kindMessage = 'm'
	kindData    = 'd'
	kindErrors  = 'e'
	headerSize  = 5
	maxFrame    = 1 << 20
)

// ErrTooLong means that a message does not fit in a frame.
var ErrTooLong = errors.New("the request is too long")

// Multiplexing returns the settings that both ends use to share one byte stream.
func Multiplexing() *yamux.Config {
	c := yamux.DefaultConfig()
	// A guest under load may stall for long; callers bring their own deadlines.
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = 1 << 62
	c.StreamOpenTimeout = 0
	// A reset would throw away what a slow reader has yet to read.
	c.StreamCloseTimeout = 0
	c.AcceptBacklog = 32
	c.MaxStreamWindowSize = 1 << 20
	c.LogOutput = io.Discard
	return c
}

// Stream frames one call. Its Write and Read carry data frames.
type Stream struct {
	// Errors gets a command's standard error while Read looks for data. If it is
	// nil, such a frame is malformed.
	Errors io.Writer

	rw io.ReadWriter
	// kind and left describe the frame that is being read.
	kind byte
	left int
}

// NewStream frames rw.
func NewStream(rw io.ReadWriter) *Stream { return &Stream{rw: rw} }

// Send writes a message.
func (s *Stream) Send(message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > maxFrame {
		return fmt.Errorf("%w: %d bytes, past the limit of %d", ErrTooLong, len(body), maxFrame)
	}
	return s.write(kindMessage, body)
}

// Write sends p as data.
func (s *Stream) Write(p []byte) (int, error) { return framer{s, kindData}.Write(p) }

// ErrorWriter sends to the other end's Errors.
func (s *Stream) ErrorWriter() io.Writer { return framer{s, kindErrors} }

type framer struct {
	stream *Stream
	kind   byte
}

func (f framer) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, maxFrame) {
		if err := f.stream.write(f.kind, chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

func (s *Stream) write(kind byte, body []byte) error {
	frame := append(make([]byte, 0, headerSize+len(body)), kind)
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(body)))
	_, err := s.rw.Write(append(frame, body...))
	return err
}

// Read returns data up to the next message, and then io.EOF.
func (s *Stream) Read(p []byte) (int, error) {
	for s.left == 0 {
		var header [headerSize]byte
		if _, err := io.ReadFull(s.rw, header[:]); err != nil {
			return 0, cutShort(err)
		}
		size := binary.BigEndian.Uint32(header[1:])
		kind := header[0]
		// No sender makes an empty frame, and skipping one would hide a message.
		if size == 0 || size > maxFrame || (kind != kindData && kind != kindMessage && (kind != kindErrors || s.Errors == nil)) {
			return 0, fmt.Errorf("malformed frame of kind %#x and %d bytes", kind, size)
		}
		if kind != kindErrors {
			s.kind, s.left = kind, int(size)
		} else if _, err := io.CopyN(s.Errors, s.rw, int64(size)); err != nil {
			return 0, cutShort(err)
		}
	}
	if s.kind == kindMessage {
		return 0, io.EOF
	}
	n, err := s.rw.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, cutShort(err)
}

// Receive copies any data to w, and decodes the message that follows it.
func (s *Stream) Receive(w io.Writer, message any) error {
	if _, err := io.Copy(w, s); err != nil {
		return err
	}
	body := make([]byte, s.left)
	s.left = 0
	if _, err := io.ReadFull(s.rw, body); err != nil {
		return cutShort(err)
	}
	return json.Unmarshal(body, message)
}

// cutShort keeps the end of the stream from passing for the end of the data.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Duplex joins two pipes into one byte stream.
type Duplex struct {
	io.ReadCloser
	io.WriteCloser
}

// Close closes both pipes.
func (d Duplex) Close() error { return errors.Join(d.WriteCloser.Close(), d.ReadCloser.Close()) }
