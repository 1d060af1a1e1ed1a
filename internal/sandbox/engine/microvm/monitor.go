package microvm

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"cordon/internal/sandbox/engine"

	"golang.org/x/sys/unix"
)

// monitor speaks QEMU's machine protocol, one command at a time.
type monitor struct {
	conn    *net.UnixConn
	answers chan answer
}

type answer struct {
	Return *struct{ Status string }
	Error  *struct{ Desc string }
	Event  string
	Data   struct{ Reason string }
}

type object = map[string]any

func newMonitor(conn *net.UnixConn) *monitor { return &monitor{conn, make(chan answer, 1)} }

// listen returns nil once QEMU has gone.
func (q *monitor) listen() error {
	defer close(q.answers)
	lines := bufio.NewScanner(q.conn)
	for lines.Scan() {
		var a answer
		switch err := json.Unmarshal(lines.Bytes(), &a); {
		case err != nil:
			return fmt.Errorf("QEMU's monitor: %w", err)
		case a.Event == "BLOCK_IO_ERROR":
			return fmt.Errorf("the host could not read or write the sandbox's disk: %.200s", a.Data.Reason)
		case a.Return == nil && a.Error == nil:
			continue
		}
		select {
		case q.answers <- a:
		default:
			return errors.New("QEMU's monitor spoke without being asked")
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("QEMU's monitor: %w", lines.Err())
	}
	return nil
}

// greet also leaves the guest's memory out of what QEMU saves and loads.
func (q *monitor) greet() error {
	return errors.Join(q.do("qmp_capabilities", object{}),
		q.do("migrate-set-capabilities", object{"capabilities": []object{{"capability": "x-ignore-shared", "state": true}}}))
}

func (q *monitor) do(command string, arguments object) error {
	_, err := q.ask(command, arguments, nil)
	return err
}

func (q *monitor) ask(command string, arguments object, rights []byte) (status string, err error) {
	text, _ := json.Marshal(object{"execute": command, "arguments": arguments})
	if _, _, err := q.conn.WriteMsgUnix(text, rights, nil); err != nil {
		return "", err
	}
	switch a, ok := <-q.answers; {
	case !ok:
		return "", io.ErrUnexpectedEOF
	case a.Error != nil:
		return "", fmt.Errorf("QEMU refused %s: %.500s", command, a.Error.Desc)
	default:
		return a.Return.Status, nil
	}
}

// migrate has QEMU write or read its devices' state, as command says, while carry serves the other end.
func (q *monitor) migrate(command string, carry func(io.ReadWriter) error) error {
	ours, theirs, err := engine.SocketPair(false)
	if err != nil {
		return err
	}
	defer ours.Close()
	if err := errors.Join(q.give("stream", theirs), q.do(command, object{"uri": "fd:stream"})); err != nil {
		return err
	} else if err := carry(ours); err != nil {
		return err
	}
	for _ = ours.CloseWrite(); ; time.Sleep(time.Millisecond) {
		switch status, err := q.ask("query-migrate", object{}, nil); {
		case err != nil || status == "completed":
			return err
		case status == "failed" || status == "cancelled":
			return fmt.Errorf("QEMU's %s %s", command, status)
		}
	}
}

func (q *monitor) give(name string, f *os.File) error {
	defer f.Close()
	_, err := q.ask("getfd", object{"fdname": name}, unix.UnixRights(int(f.Fd())))
	return err
}
