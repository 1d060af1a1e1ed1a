package jailer

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// nobody is the host user that the engine runs as when cordon is root.
const nobody = 65534

// user is the one host account that the jail's user namespace maps.
type user struct {
	uid, gid int
	// other says that it is not cordon's own.
	other bool
}

// Mkdir makes a folder that only the jail's user can enter.
func Mkdir(dir string) error {
	owner, err := hostUser()
	if err != nil {
		return err
	}
	return errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, owner.uid, owner.gid))
}

// Give makes a file the jail's user's.
func Give(f *os.File) error {
	owner, err := hostUser()
	if err != nil {
		return err
	}
	return f.Chown(owner.uid, owner.gid)
}

func hostUser() (user, error) {
	own := user{uid: os.Geteuid(), gid: os.Getegid()}
	uidMap, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return user{}, err
	}
	return chooseUser(own, string(uidMap))
}

// chooseUser picks an account that is not the host's root, given the mapping of
// the user namespace that cordon itself is in.
func chooseUser(own user, uidMap string) (user, error) {
	var isRoot, hasNobody bool
	for line := range strings.Lines(uidMap) {
		var inside, outside, count int
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err != nil {
			return user{}, fmt.Errorf("reading the user namespace's mapping: %w", err)
		}
		isRoot = isRoot || (outside == 0 && inside == own.uid)
		hasNobody = hasNobody || (inside <= nobody && nobody < inside+count)
	}
	switch {
	case own.uid == 0 && hasNobody:
		return user{uid: nobody, gid: nobody, other: true}, nil
	case isRoot:
		return user{}, errors.New("cordon is root in a user namespace that maps no other user, and the engine never runs as root; " +
			"run cordon outside that namespace, or as an ordinary user")
	}
	return own, nil
}
