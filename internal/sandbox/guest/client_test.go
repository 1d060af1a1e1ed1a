package guest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"
	"go.uber.org/goleak"

	"cordon/internal/sandbox/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// connect returns a client, and the agent's end of its byte stream.
func connect(t *testing.T) (*Client, net.Conn) {
	t.Helper()
	near, far := net.Pipe()
	client, err := Connect(near)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client, far
}

// withAgent returns a client whose every request is given to answer.
func withAgent(t *testing.T, answer func(wire.Request, *wire.Stream)) (*Client, *yamux.Session) {
	t.Helper()
	client, far := connect(t)
	session, err := yamux.Server(far, wire.Multiplexing())
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for call, err := session.Accept(); err == nil; call, err = session.Accept() {
			go func() {
				defer call.Close()
				var req wire.Request
				if stream := wire.NewStream(call); stream.Receive(io.Discard, &req) == nil {
					answer(req, stream)
				}
			}()
		}
	}()
	return client, session
}

func succeed(_ wire.Request, s *wire.Stream) { _ = s.Send(wire.Reply{}) }

func sending(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func TestConcurrentCallsKeepTheirOwnData(t *testing.T) {
	client, _ := withAgent(t, func(req wire.Request, s *wire.Stream) {
		var data bytes.Buffer
		if s.Receive(&data, &struct{}{}) == nil {
			_, _ = data.WriteTo(s)
			_ = s.Send(wire.Reply{ExitCode: req.Unpack.Owner.UID})
		}
	})
	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() {
			var got bytes.Buffer
			data := bytes.Repeat([]byte{1, byte(i), 255}, i*100_000)
			reply, err := client.Call(t.Context(), wire.Request{Unpack: &wire.Unpack{Owner: wire.User{UID: i}}}, sending(data), &got)
			if err != nil || reply.ExitCode != i || !bytes.Equal(got.Bytes(), data) {
				t.Errorf("call %d got %d bytes, %+v, %v", i, got.Len(), reply, err)
			}
		})
	}
	calls.Wait()
}

func TestOnlyAReplyIsSuccess(t *testing.T) {
	client, _ := withAgent(t, func(req wire.Request, s *wire.Stream) {
		_, _ = io.WriteString(s, "all tests passed")
		switch req.Exec.Line {
		case "reply":
			_ = s.Send(wire.Reply{})
		case "refuse":
			_ = s.Send(wire.Reply{Error: strings.Repeat("no ", 10_000), DiskFull: true})
		}
	})
	call := func(line string) (wire.Reply, error) {
		return client.Call(t.Context(), wire.Request{Exec: &wire.Exec{Line: line}}, nil, nil)
	}
	if _, err := call("hang up"); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a stream with no reply gave %v", err)
	}
	reply, err := call("refuse")
	if _, refused := errors.AsType[*RefusedError](err); !refused || !reply.DiskFull || len(err.Error()) > 600 {
		t.Errorf("a refusal gave %.700v, with DiskFull %v", err, reply.DiskFull)
	}
	if _, err := call("reply"); err != nil {
		t.Error(err)
	}
}

func TestFailedInputDoesNotPassForWhole(t *testing.T) {
	seen := make(chan error)
	client, _ := withAgent(t, func(_ wire.Request, s *wire.Stream) { seen <- s.Receive(io.Discard, &struct{}{}) })
	broken := errors.New("broken input")
	if _, err := client.Call(t.Context(), wire.Request{}, func(io.Writer) error { return broken }, nil); !errors.Is(err, broken) {
		t.Errorf("the call gave %v", err)
	}
	if err := <-seen; !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the agent saw %v", err)
	}
}

func TestNoCallOutlastsItsContext(t *testing.T) {
	late := errors.New("late")
	for name, input := range map[string]func(io.Writer) error{"stops answering": nil, "stops reading the call": sending(make([]byte, 8<<20))} {
		ctx, cancel := context.WithCancelCause(t.Context())
		client, _ := withAgent(t, func(wire.Request, *wire.Stream) {
			cancel(late)
			<-t.Context().Done()
		})
		if _, err := client.Call(ctx, wire.Request{}, input, nil); !errors.Is(err, late) {
			t.Errorf("an agent that %s: got %v", name, err)
		}
	}

	ctx, cancel := context.WithCancelCause(t.Context())
	client, far := connect(t)
	go func() {
		_, _ = far.Read(make([]byte, 1))
		cancel(late)
	}()
	if _, err := client.Call(ctx, wire.Request{}, nil, nil); !errors.Is(err, late) {
		t.Errorf("an agent that stops reading altogether: got %v", err)
	}

	client, _ = withAgent(t, succeed)
	if _, err := client.Call(ctx, wire.Request{}, nil, nil); !errors.Is(err, late) {
		t.Errorf("a context that had ended: got %v", err)
	}
	if _, err := client.Call(t.Context(), wire.Request{}, nil, nil); err != nil {
		t.Errorf("a call that never began broke the connection: %v", err)
	}
}

func TestAnAgentThatSpeaksUnaskedIsCutOff(t *testing.T) {
	for name, speak := range map[string]func(*yamux.Session){
		"ping":   func(s *yamux.Session) { _, _ = s.Ping() },
		"stream": func(s *yamux.Session) { _, _ = s.Open() },
	} {
		client, session := withAgent(t, succeed)
		if _, err := client.Call(t.Context(), wire.Request{}, nil, nil); err != nil {
			t.Fatal(err)
		}
		speak(session)
		if _, err := client.Call(t.Context(), wire.Request{}, nil, nil); err == nil {
			t.Errorf("the connection outlived a %s", name)
		}
	}
}

func TestABrokenStreamFailsTheCall(t *testing.T) {
	for name, breakIt := range map[string]func(net.Conn){
		"closed":  func(c net.Conn) { _ = c.Close() },
		"garbage": func(c net.Conn) { _, _ = c.Write(bytes.Repeat([]byte{0xfe}, 64)) },
	} {
		client, far := connect(t)
		go func() {
			_, _ = far.Read(make([]byte, 1))
			breakIt(far)
		}()
		if _, err := client.Call(t.Context(), wire.Request{}, nil, nil); err == nil {
			t.Errorf("%s: the call succeeded", name)
		}
	}
}
