// Package jail runs runsc in namespaces of its own, where the host's files and
// network are out of sight. Code that broke out of gVisor's kernel would still
// be in here. The jail trusts cordon, at the other end of its control socket.
package jail

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"cordon/internal/engine"
	"cordon/internal/engine/gvisor/jail/layout"
)

// ControlFD is the jail's end of a socket pair. The Config arrives on it, the
// gateway's end of the link goes back on it, further orders follow, and when it
// closes the jail exits.
const ControlFD = 3

// Config is everything that the jail will hold, by its path in the jail.
type Config struct {
	Files  []engine.File
	Mounts []Mount
	// Hidden lists folders within Mounts to cover with empty ones.
	Hidden []string
	// Args are runsc's arguments.
	Args []string
}

// Run is the jail's program. As the first process of its PID namespace, it takes
// every other process with it when it returns.
func Run() error {
	if os.Getpid() != 1 {
		return errors.New("only cordon starts this program")
	}
	if err := unix.CloseRange(ControlFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("cordon needs Linux 5.12 or later: %w", err)
	}
	control := os.NewFile(ControlFD, "control")
	var config Config
	orders := gob.NewDecoder(control)
	if err := orders.Decode(&config); err != nil {
		return fmt.Errorf("reading the configuration: %w", err)
	}
	unix.Umask(0o022)
	if err := enterRoot(config); err != nil {
		return fmt.Errorf("building the file system: %w", err)
	}
	link, err := makeLink()
	if err != nil {
		return fmt.Errorf("making the network link: %w", err)
	}
	if err := errors.Join(unix.Sendmsg(ControlFD, []byte{0}, unix.UnixRights(link), nil, 0), unix.Close(link)); err != nil {
		return fmt.Errorf("handing over the network link: %w", err)
	}

	runsc := exec.Command(layout.Runsc, config.Args...)
	runsc.Stdin, runsc.Stdout, runsc.Stderr = os.Stdin, os.Stdout, os.Stderr
	ended := make(chan error, 2)
	go func() { ended <- runsc.Run() }()
	go func() {
		obey(orders, gob.NewEncoder(control))
		ended <- nil
	}()
	return <-ended
}

// obey runs runsc with each list of arguments that cordon sends, and answers with
// what went wrong, or "". It returns when cordon has gone, even in the middle of one.
func obey(orders *gob.Decoder, answers *gob.Encoder) {
	for {
		var args []string
		if orders.Decode(&args) != nil {
			return
		}
		go func() {
			var failure string
			if said, err := exec.Command(layout.Runsc, args...).CombinedOutput(); err != nil {
				failure = fmt.Sprintf("%v: %.2000s", err, said)
			}
			_ = answers.Encode(failure)
		}()
	}
}
