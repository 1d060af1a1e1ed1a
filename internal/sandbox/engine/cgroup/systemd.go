package cgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// managerTimeout bounds the wait for a systemd that does not answer.
const managerTimeout = 10 * time.Second

// managerBus is the socket on which the user's systemd answers, or root's.
func managerBus() string {
	if os.Geteuid() == 0 {
		return "/run/dbus/system_bus_socket"
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Geteuid())), "bus")
}

// startScope has systemd move the process into a new cgroup, and leave what is
// beneath it to cordon. systemd removes a scope as soon as it is empty, which
// tidies up after a crash, but would also take the count of kills away before
// cordon had read it. So an idle process keeps it until Release.
func (g *Group) startScope(h hierarchy, pid int, name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), managerTimeout)
	defer cancel()
	manager, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dial(ctx, h.bus) })
	if err != nil {
		return "", err
	}
	defer manager.Close()
	g.keeper, err = startIdler()
	if err != nil {
		return "", err
	}
	unit, done := name+".scope", make(chan string, 1)
	if _, err := manager.StartTransientUnitContext(ctx, unit, "fail", []systemd.Property{
		systemd.PropDescription("cordon sandbox"),
		systemd.PropPids(uint32(g.keeper.pid()), uint32(pid)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done); err != nil {
		return "", err
	}
	var result string
	select {
	case result = <-done:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// The kernel's word counts, not the manager's.
	dir, err := h.folderOf(pid)
	if err != nil || filepath.Base(dir) != unit {
		return "", fmt.Errorf("%s did not take the process; its job gave: %s", unit, result)
	}
	return dir, nil
}

// dial connects to one socket. The library's own search could start a bus.
func dial(ctx context.Context, path string) (*dbus.Conn, error) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	if !sharesPIDs(socket) {
		return nil, errors.Join(fmt.Errorf("%s leads out of this PID namespace", path), socket.Close())
	}
	conn, err := dbus.NewConn(socket, dbus.WithContext(ctx)) // It closes with ctx.
	if err == nil {
		err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	}
	if err == nil {
		err = conn.Hello()
	}
	return conn, err
}

// sharesPIDs is false in a container that was given the host's bus, whose systemd
// would take cordon's process ids for other processes.
func sharesPIDs(socket *net.UnixConn) (shares bool) {
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		shares = err == nil && peer.Pid != 0
	}) == nil && shares
}

// idler is a process that does nothing, and ends with this one.
type idler struct {
	cmd   *exec.Cmd
	input io.Closer
}

func startIdler() (*idler, error) {
	cmd := exec.Command("/bin/sh", "-c", "read cordon")
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &idler{cmd, input}, nil
}

func (i *idler) pid() int { return i.cmd.Process.Pid }

func (i *idler) end() {
	_ = i.input.Close()
	_ = i.cmd.Wait()
}
