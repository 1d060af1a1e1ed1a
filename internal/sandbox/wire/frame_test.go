package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func frame(kind byte, size uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{kind}, size)) + body
}

func receive(r io.Reader) (data string, reply Reply, err error) {
	var out strings.Builder
	err = NewStream(Duplex{ReadCloser: io.NopCloser(r)}).Receive(&out, &reply)
	return out.String(), reply, err
}

func TestDataAndMessagesKeepTheirOrder(t *testing.T) {
	for _, size := range []int{0, 1, maxFrame, maxFrame + 1} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		s := NewStream(new(bytes.Buffer))
		for code := range 2 {
			n, err := s.Write(data)
			if err = errors.Join(err, s.Send(Reply{ExitCode: code})); err != nil || n != size {
				t.Fatalf("wrote %d of %d bytes: %v", n, size, err)
			}
		}
		for code := range 2 {
			var got bytes.Buffer
			var reply Reply
			if err := s.Receive(&got, &reply); err != nil || reply.ExitCode != code || !bytes.Equal(got.Bytes(), data) {
				t.Errorf("got %d of %d bytes and %+v: %v", got.Len(), size, reply, err)
			}
		}
	}
}

func TestOnlyAWholeStreamSucceeds(t *testing.T) {
	whole := frame(kindData, 2, "ab") + frame(kindData, 1, "c") + frame(kindMessage, 15, `{"exit_code":7}`)
	for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		if data, reply, err := receive(split(strings.NewReader(whole))); err != nil || data != "abc" || reply.ExitCode != 7 {
			t.Errorf("got %q, %+v, %v", data, reply, err)
		}
		for cut := range len(whole) {
			if _, _, err := receive(split(strings.NewReader(whole[:cut]))); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("cut at %d: got %v", cut, err)
			}
		}
	}
}

func TestMalformedFrames(t *testing.T) {
	full := "{}" + strings.Repeat(" ", maxFrame-2)
	if _, _, err := receive(strings.NewReader(frame(kindMessage, maxFrame, full))); err != nil {
		t.Errorf("the largest message: %v", err)
	}
	for name, bad := range map[string]string{
		"long message":  frame(kindMessage, maxFrame+1, full+" "),
		"long data":     frame(kindData, maxFrame+1, full+" "),
		"huge message":  frame(kindMessage, 1<<32-1, ""),
		"empty message": frame(kindMessage, 0, ""),
		"empty data":    frame(kindData, 0, ""),
		"unknown kind":  frame('x', 2, "{}"),
		"not JSON":      frame(kindMessage, 1, "{"),
		"not a reply":   frame(kindMessage, 2, "[]"),
	} {
		if _, _, err := receive(strings.NewReader(bad + frame(kindMessage, 2, "{}"))); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
}

func TestSendRefusesWhatNoReceiverTakes(t *testing.T) {
	var sent bytes.Buffer
	s := NewStream(&sent)
	if err := s.Send(strings.Repeat("x", maxFrame-1)); err == nil || sent.Len() > 0 {
		t.Errorf("sent %d bytes: %v", sent.Len(), err)
	}
	if err := s.Send(strings.Repeat("x", maxFrame-2)); err != nil {
		t.Error(err)
	}
}
