package guest

import (
	"encoding/binary"
	"errors"
	"io"
)

// A yamux header is a version, a type, 2 bytes of flags, a stream's number and a
// length. Only a data frame has a body.
const (
	muxHeaderSize = 12
	muxTypeData   = 0
	muxFlagSYN    = 1
)

var errUnasked = errors.New("the guest agent spoke without being asked")

// answersOnly fails at the first frame with which the agent opens a stream or
// pings. yamux starts a goroutine to answer each ping, so an agent that pinged
// and never read could fill the host's memory.
type answersOnly struct {
	io.ReadWriteCloser
	// header and body are what is left to pass on of the current frame.
	header []byte
	body   int64
}

func (a *answersOnly) Read(p []byte) (int, error) {
	if len(a.header) == 0 && a.body == 0 {
		header := make([]byte, muxHeaderSize)
		if _, err := io.ReadFull(a.ReadWriteCloser, header); err != nil {
			return 0, err
		}
		if binary.BigEndian.Uint16(header[2:])&muxFlagSYN != 0 {
			return 0, errUnasked
		}
		if a.header = header; header[1] == muxTypeData {
			a.body = int64(binary.BigEndian.Uint32(header[8:]))
		}
	}
	if len(a.header) > 0 {
		n := copy(p, a.header)
		a.header = a.header[n:]
		return n, nil
	}
	n, err := a.ReadWriteCloser.Read(p[:min(int64(len(p)), a.body)])
	a.body -= int64(n)
	return n, err
}
