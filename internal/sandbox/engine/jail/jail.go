// Package jail runs an engine's program in namespaces of its own, where the host's
// files and network are out of sight. Code that broke out of the guest would still
// be in here. The jail trusts cordon, at the other end of its control socket.
package jail

import (
	"encoding/gob"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
)

// ControlFD is the jail's end of a socket pair. The Config arrives on it, a byte
// goes back with any link's far end, further orders follow, and when it
// closes the jail exits.
const ControlFD = 3

// Config is everything that the jail will hold, by its path in the jail.
type Config struct {
	Files  []engine.File
	Mounts []Mount
	// Hidden lists folders and files within Mounts to cover with empty ones.
	Hidden []string
	// Args are the program's path and its arguments.
	Args []string
	// Link asks for a network card, whose far end goes to cordon.
	Link bool
	// Powerless keeps from the program the capabilities that it would have in the namespaces.
	Powerless bool
	// CPUs, if not zero, is how many of the host's processors the program may run on.
	CPUs int
	// Passed are inherited descriptors, which the program gets as 3, 4 and so on.
	Passed []int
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
	// With no cgroup, memory can overshoot between two samples. The host must then lose the sandbox, and none of the user's programs.
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0); err != nil {
		return err
	}
	if err := announce(config.Link); err != nil {
		return err
	}
	ended := make(chan error, 2)
	go func() { ended <- run(config) }()
	go func() {
		obey(orders, gob.NewEncoder(control))
		ended <- nil
	}()
	return <-ended
}

func announce(withLink bool) error {
	var rights []byte
	if withLink {
		link, err := makeLink()
		if err != nil {
			return fmt.Errorf("making the network link: %w", err)
		}
		defer unix.Close(link)
		rights = unix.UnixRights(link)
	}
	return unix.Sendmsg(ControlFD, []byte{0}, rights, nil, 0)
}

func run(config Config) error {
	if len(config.Args) == 0 {
		return nil
	}
	program := exec.Command(config.Args[0], config.Args[1:]...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	for _, fd := range config.Passed {
		program.ExtraFiles = append(program.ExtraFiles, os.NewFile(uintptr(fd), "passed"))
	}
	runtime.LockOSThread() // The program inherits this thread's bounds.
	if err := pin(config.CPUs); err != nil {
		return fmt.Errorf("limiting the processors: %w", err)
	}
	if config.Powerless {
		for capability := uintptr(0); ; capability++ {
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
				break
			} else if err != nil {
				return err
			}
		}
	}
	if err := program.Start(); err != nil {
		return err
	}
	for _, f := range program.ExtraFiles {
		_ = f.Close()
	}
	return program.Wait()
}

// pin keeps this thread to so many of its processors, chosen at random so that jails spread out.
func pin(count int) error {
	if count == 0 {
		return nil
	}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for _, cpu := range rand.Perm(len(allowed) * bits.UintSize) {
		if allowed.Count() > count {
			allowed.Clear(cpu)
		}
	}
	return unix.SchedSetaffinity(0, &allowed)
}

// obey runs each command that cordon sends, and answers with
// what went wrong, or "". It returns when cordon has gone, even in the middle of one.
func obey(orders *gob.Decoder, answers *gob.Encoder) {
	for {
		var args []string
		if orders.Decode(&args) != nil {
			return
		}
		go func() {
			var failure string
			if said, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
				failure = fmt.Sprintf("%v: %.1000000s", err, said) // The reason may come after a long dump.
			}
			_ = answers.Encode(failure)
		}()
	}
}
