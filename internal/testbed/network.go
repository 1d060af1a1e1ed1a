package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The hosts of the closed network. A listener on the unspecified address hears them all.
const (
	// These are the machine's own interface, and its name.
	OwnIPv4 = "192.0.2.10"
	OwnIPv6 = "2001:db8::10"
	OwnName = "workstation.test"
	// This address looks like another machine's. Both names lead to it.
	PublicIPv4 = "203.0.113.7"
	PublicName = "public.test"
	OtherName  = "other.test"
)

const phaseVariable = "TESTBED_PHASE"

// Isolate is a TestMain. It runs the tests in a network namespace that has
// nothing but a loopback interface, and whose resolver is 127.0.0.1.
func Isolate(m *testing.M) {
	var err error
	switch os.Getenv(phaseVariable) {
	case "":
		err = enterNamespaces()
	case "set up":
		err = setUpNetwork()
	default:
		os.Exit(m.Run())
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(1, exit.ExitCode()))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "making a closed network for the tests:", err)
		os.Exit(1)
	}
}

func enterNamespaces() error {
	scratch, err := os.MkdirTemp("", "cordon-test-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	// Tests that change to another user must be able to get in.
	if err := os.Chmod(scratch, 0o755); err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), phaseVariable+"=set up", "TMPDIR="+scratch)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	}
	return cmd.Run()
}

func setUpNetwork() error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	err = errors.Join(
		netlink.LinkSetUp(lo),
		os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0),
		unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""),
	)
	if err != nil {
		return err
	}
	for _, own := range []string{OwnIPv4 + "/32", OwnIPv6 + "/128"} {
		addr, _ := netlink.ParseAddr(own)
		addr.Flags = unix.IFA_F_NODAD
		err = errors.Join(err, netlink.AddrAdd(lo, addr))
	}
	public, _ := netlink.ParseIPNet(PublicIPv4 + "/32")
	err = errors.Join(err, netlink.RouteAdd(&netlink.Route{
		LinkIndex: lo.Attrs().Index, Dst: public, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
	}))
	for name, content := range map[string]string{
		"hosts":         fmt.Sprintf("127.0.0.1 localhost\n%s %s\n%s %s %s\n", OwnIPv4, OwnName, PublicIPv4, PublicName, OtherName),
		"resolv.conf":   "nameserver 127.0.0.1\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		path := filepath.Join(os.TempDir(), name)
		err = errors.Join(err, os.WriteFile(path, []byte(content), 0o644), unix.Mount(path, "/etc/"+name, "", unix.MS_BIND, ""))
	}
	// Start again without the capabilities that the set-up needed.
	runtime.LockOSThread()
	if err := errors.Join(err, unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0), os.Setenv(phaseVariable, "test")); err != nil {
		return err
	}
	return syscall.Exec("/proc/self/exe", os.Args, os.Environ())
}
