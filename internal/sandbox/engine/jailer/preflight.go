package jailer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/jail"
)

const reinstall = "install cordon again, and link to it rather than copy it"

// Needs lists what a jail needs. link is as in its configuration, and check looks at the engine's own programs.
func Needs(programs string, link bool, check func() error) []engine.Need {
	return []engine.Need{
		{Name: "kernel", Check: checkKernel},
		{Name: "programs", Check: func() (string, error) {
			return programs, cmp.Or(HasPrograms(programs, "cordon-jail", "cordon-guest"), check())
		}},
		{Name: "namespaces", Check: func() (string, error) { return checkNamespaces(programs, link) }},
	}
}

func checkKernel() (string, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return "", err
	}
	release := unix.ByteSliceToString(name.Release[:])
	// The newest call that the jail makes. Vendors add it to older kernels, so the number does not tell.
	if err := unix.MountSetattr(-1, "", 0, &unix.MountAttr{}); errors.Is(err, unix.ENOSYS) {
		return "", engine.Lack(fmt.Errorf("this kernel, %s, has no mount_setattr", release), "boot Linux 5.12 or later")
	}
	return "Linux " + release, nil
}

func jailProgram(programs string) string { return filepath.Join(programs, "cordon-jail") }

// HasPrograms names the first of cordon's own programs that cannot run.
func HasPrograms(folder string, names ...string) error {
	for _, name := range names {
		if _, err := exec.LookPath(filepath.Join(folder, name)); err != nil {
			return engine.Lack(fmt.Errorf("the helper program %s in %s cannot run: %w", name, folder, errors.Unwrap(err)), reinstall)
		}
	}
	return nil
}

// checkNamespaces has the real jail set itself up. Creating them is not enough:
// Ubuntu grants the namespaces and withholds their use.
func checkNamespaces(programs string, link bool) (string, error) {
	owner, err := hostUser()
	if err != nil {
		return "", err
	}
	config := jail.Config{Link: link}
	m, err := launch(jailProgram(programs), owner, &config, nil)
	if err != nil {
		return "", err
	}
	if err := m.tryEmpty(config); err != nil {
		return "", withRemedy(fmt.Errorf("cordon-jail cannot use its namespaces: %w", err))
	}
	return fmt.Sprintf("the sandbox runs as uid %d", owner.uid), nil
}

// tryEmpty configures a jail with nothing to run, and ends it. By the time it
// answers, it has done everything that takes a privilege.
func (m *Jail) tryEmpty(config jail.Config) error {
	m.name = "the jail"
	err := m.configure(config)
	go m.supervise(math.MaxInt64) // Only now: the jail soon exits, and that closes the socket.
	m.Destroy()
	if err != nil {
		return m.Wait()
	} else if config.Link {
		return m.link.Close()
	}
	return nil
}

// withRemedy adds the cure to an error if the host refuses user namespaces.
func withRemedy(err error) error {
	self, _ := os.Executable()
	if cure := remedy(err, self, sysctl); cure != "" {
		return engine.Lack(err, cure)
	}
	return err
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

func remedy(err error, program string, sysctl func(name string) string) string {
	const lift = "this machine denies user namespaces; allow them, until the next boot or for good in /etc/sysctl.d, with: sudo sysctl -w %s"
	says := func(errno unix.Errno) bool { return strings.Contains(err.Error(), errno.Error()) }
	switch {
	case sysctl("user.max_user_namespaces") == "0":
		return fmt.Sprintf(lift, "user.max_user_namespaces=15000")
	case says(unix.ENOSPC) && strings.Contains(err.Error(), "new namespaces"):
		return "a limit on namespaces is used up; see `sysctl user`, and raise it, as in: sudo sysctl -w user.max_user_namespaces=15000"
	case says(unix.EOPNOTSUPP) && strings.Contains(err.Error(), "network link"):
		return "the kernel's veth module is missing; load it with: sudo modprobe veth"
	case !says(unix.EPERM) && !says(unix.EACCES):
		return ""
	case sysctl("kernel.unprivileged_userns_clone") == "0":
		return fmt.Sprintf(lift, "kernel.unprivileged_userns_clone=1")
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces here, as on Ubuntu 24.04; " +
			"`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` lifts that for every program, " +
			"but it is better to lift it for cordon alone, as the .deb does: " + profileCommand(program)
	}
	return "a container, a chroot or a security policy may be denying user namespaces; run cordon on the machine itself, or in a virtual machine"
}

// profileCommand installs an AppArmor profile that changes nothing but the right
// to user namespaces. It is for the program that creates them: one that lacks the
// right passes the restriction on to the jail, whatever the jail's own profile.
// Its name differs from the package's, which it may sit beside.
func profileCommand(program string) string {
	const file = "/etc/apparmor.d/cordon-local"
	literal := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "'", `'\''`).Replace(program)
	return fmt.Sprintf(`printf '%%s\n' 'abi <abi/4.0>, profile cordon-local "%s" flags=(unconfined) { userns, }' | sudo tee %s && sudo apparmor_parser -r %[2]s`, literal, file)
}
