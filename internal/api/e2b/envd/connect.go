package envd

// The Connect protocol, as far as its JSON codec over HTTP/1.1 goes. That is all
// the SDK uses, and it spares cordon a protobuf runtime and generated code.

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strconv"
	"sync"
	"time"

	"cordon/internal/api"
)

const (
	maxMessage = 16 << 20
	// A frame is a flag, a 4-byte big-endian length, and that many bytes.
	headerSize = 5
	flagEnd    = 2
)

type object = map[string]any

// receive reads the whole request, after which the server notices a client that leaves.
func (c *call) receive(mediaType string) ([]byte, error) {
	if given, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); given != mediaType {
		return nil, failf(wrongType, "send %s; no other codec is served", mediaType)
	} else if coding := c.r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		return nil, failf(unimplemented, "send the request uncompressed")
	}
	body, err := io.ReadAll(io.LimitReader(c, maxMessage+1))
	if err != nil {
		return nil, failf(invalid, "reading the request: %v", err)
	} else if len(body) > maxMessage {
		return nil, failf(tooLarge, "the request is larger than %d MiB", maxMessage>>20)
	}
	return body, nil
}

// duration reads a header that counts units. It is zero if the header is absent.
func (c *call) duration(header string, unit time.Duration) (time.Duration, error) {
	const year = 365 * 24 * time.Hour
	text := c.r.Header.Get(header)
	count, err := strconv.ParseUint(text, 10, 63)
	if text != "" && err != nil {
		return 0, failf(invalid, "%s is not a whole number", header)
	}
	return min(time.Duration(count), year/unit) * unit, nil
}

// decode runs a call with its request and within its time.
func decode[Request any](c *call, message []byte, run func(Request) error) error {
	var req Request
	timeout, err := c.duration("Connect-Timeout-Ms", time.Millisecond)
	if err != nil {
		return err
	} else if err := json.Unmarshal(message, &req); err != nil {
		return failf(invalid, "the request is not the JSON that this call takes: %v", err)
	} else if timeout > 0 {
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(c.ctx, timeout)
		defer func() {
			cancel()
			c.ctx = c.r.Context()
		}()
	}
	return run(req)
}

func unary[Request any](answer func(*call, Request) (object, error)) func(*call) error {
	return func(c *call) error {
		body, err := c.receive("application/json")
		if err != nil {
			return err
		}
		return decode(c, body, func(req Request) error {
			reply, err := answer(c, req)
			if err != nil {
				return err
			}
			return c.reply(http.StatusOK, reply)
		})
	}
}

func streaming[Request any](answer func(*stream, Request) error) func(*call) error {
	const mediaType = "application/connect+json"
	return func(c *call) error {
		body, err := c.receive(mediaType)
		if err != nil {
			return err
		}
		c.w.Header().Set("Content-Type", mediaType)
		s := &stream{call: c}
		s.idle, err = c.duration("Keepalive-Ping-Interval", time.Second)
		if s.idle == 0 {
			s.idle = 90 * time.Second
		}
		if len(body) < headerSize || body[0] != 0 || int64(binary.BigEndian.Uint32(body[1:])) != int64(len(body)-headerSize) {
			err = failf(invalid, "the request is not one whole, uncompressed frame")
		} else if err == nil {
			err = decode(c, body[headerSize:], func(req Request) error { return answer(s, req) })
		}
		return s.end(err)
	}
}

// stream is the answer to a streaming call.
type stream struct {
	*call
	idle time.Duration

	mu        sync.Mutex
	keepalive *time.Timer
	// err is why nothing more is sent.
	err error
}

// begin sends the first message, and from then on another whenever the stream has been idle.
func (s *stream) begin(first, keepalive object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepalive == nil {
		s.keepalive = time.AfterFunc(s.idle, func() { _ = s.send(keepalive) })
	}
	return s.frame(0, first)
}

func (s *stream) send(message object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frame(0, message)
}

// frame is called with s.mu held.
func (s *stream) frame(flag byte, message object) error {
	if s.err != nil {
		return s.err
	}
	body, err := json.Marshal(message)
	if err == nil {
		_, err = s.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(body))), body...))
	}
	if err == nil {
		err = http.NewResponseController(s.w).Flush()
	}
	s.err = err
	if err == nil && s.keepalive != nil {
		s.keepalive.Reset(s.idle)
	}
	return err
}

// end sends the closing frame, unless the sandbox was paused under the stream:
// the SDK knows that by a cut connection.
func (s *stream) end(err error) error {
	last, gone := object{}, false
	if err != nil {
		f := s.failureOf(err)
		last["error"], gone = f, f.code == unavailable
	}
	if gone {
		// Not every SDK takes a cut connection for the end of the sandbox. These are the words that they all give it.
		if _, missing := s.Sandboxes.Get(context.WithoutCancel(s.ctx), s.sandbox.ID); api.Is(missing, api.NotFound) {
			last["error"], gone = failf(unavailable, "the sandbox was killed or reached its end of life"), false
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !gone {
		err = s.frame(flagEnd, last)
	}
	s.err = io.ErrClosedPipe
	if s.keepalive != nil {
		s.keepalive.Stop()
	}
	return err
}
