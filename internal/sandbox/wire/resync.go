package wire

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
)

// A restored agent is in the middle of a session whose host has gone. Its input is
// between two frames, since the host saves only then, but its output may be anywhere.
// So the new host sends a header that no session uses, and skips to its echo.
const resyncVersion = 0xff

// Resync is the header that asked for a new session.
type Resync []byte

func (Resync) Error() string { return "the host asked for a new session" }

// SpotResync is the agent's Session.Inspect.
func SpotResync(header []byte) error {
	if header[0] == resyncVersion {
		return Resync(header)
	}
	return nil
}

// Resynchronise brings a restored agent to the start of a new session.
func Resynchronise(from *bufio.Reader, to io.Writer) error {
	marker := append([]byte{resyncVersion}, rand.Text()[:MuxHeaderSize-1]...)
	if _, err := to.Write(marker); err != nil {
		return err
	}
	// The marker's first byte is nowhere else in it, so a mismatch can start over from there.
	for matched, left := 0, 4*maxFrame; matched < len(marker); left-- {
		b, err := from.ReadByte()
		if err != nil {
			return err
		} else if left == 0 {
			return errors.New("the agent did not start a new session")
		}
		if b != marker[matched] {
			matched = 0
		}
		if b == marker[matched] {
			matched++
		}
	}
	return nil
}
