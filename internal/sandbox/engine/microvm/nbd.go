package microvm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// spans is a read-only disk, with zeros between its parts.
type spans []span

type span struct {
	offset, size int64
	content      io.ReaderAt
}

// size includes the gap after the last part.
func (s spans) size() int64 {
	if len(s) == 0 {
		return gap
	}
	last := s[len(s)-1]
	return (last.offset + last.size + 2*gap - 1) &^ (gap - 1)
}

func (s spans) read(p []byte, offset int64) error {
	clear(p)
	for _, part := range s {
		if from, to := max(offset, part.offset), min(offset+int64(len(p)), part.offset+part.size); from < to {
			if _, err := part.content.ReadAt(p[from-offset:to-offset], from-part.offset); err != nil {
				return err
			}
		}
	}
	return nil
}

// The Network Block Device protocol, with its old handshake, in which the client says nothing.
const (
	nbdGreeting, nbdOldStyle = 0x4e42444d41474943, 0x00420281861253
	nbdHasFlags, nbdReadOnly = 1, 2
	nbdRequest, nbdReply     = 0x25609513, 0x67446698
	nbdRead, nbdDisconnect   = 0, 2
)

type nbdCommand struct {
	Magic       uint32
	Flags, Kind uint16
	Handle      uint64
	Offset      uint64
	Length      uint32
}

// serve answers reads until the client goes. Anything else, and a failed read, is an
// error that must end the machine: a guest would blame its own programs for it.
func (s spans) serve(conn io.ReadWriter) error {
	in, out, size := bufio.NewReader(conn), bufio.NewWriterSize(conn, 256<<10+16), uint64(s.size())
	_ = binary.Write(out, binary.BigEndian, struct {
		Greeting, Style, Size uint64
		Flags                 uint32
		_                     [124]byte
	}{Greeting: nbdGreeting, Style: nbdOldStyle, Size: size, Flags: nbdHasFlags | nbdReadOnly})
	for buf := make([]byte, 256<<10); ; {
		var c nbdCommand
		if gone := out.Flush() != nil || binary.Read(in, binary.BigEndian, &c) != nil; gone || c.Kind == nbdDisconnect {
			return nil
		} else if c.Magic != nbdRequest || c.Kind != nbdRead || c.Offset > size || uint64(c.Length) > size-c.Offset {
			return errors.New("QEMU asked the read-only disk for something that it does not have")
		}
		_, _ = out.Write(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, nbdReply<<32), c.Handle))
		for at, end := int64(c.Offset), int64(c.Offset)+int64(c.Length); at < end; at += int64(len(buf)) {
			part := buf[:min(int64(len(buf)), end-at)]
			if err := s.read(part, at); err != nil {
				return err
			}
			_, _ = out.Write(part) // Flush reports it.
		}
	}
}
