package oci

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"cordon/internal/plain"
	"cordon/internal/sandbox/image/erofs"
	"cordon/internal/sandbox/wire"
)

// ordinaryID stands in for root.
const ordinaryID = 1000

// chooseAccount decides who runs commands: the image's user unless that is root.
// The account gets a name, a group and a home if it lacks them.
func (t *tree) chooseAccount(named string, d *Description) error {
	passwd, err := t.read("/etc/passwd")
	if err != nil {
		return err
	}
	group, err := t.read("/etc/group")
	if err != nil {
		return err
	}
	who, err := user.GetExecUser(named, nil, bytes.NewReader(passwd), bytes.NewReader(group))
	wasRoot := err == nil && who.Uid == 0
	if wasRoot {
		d.Defaults.Root, d.Defaults.Home = cmp.Or(named, "0"), d.Env["HOME"]
		// These described root.
		delete(d.Env, "HOME")
		delete(d.Env, "USER")
		delete(d.Env, "LOGNAME")
		who, err = user.GetExecUser(strconv.Itoa(ordinaryID), &user.ExecUser{Gid: ordinaryID}, bytes.NewReader(passwd), bytes.NewReader(group))
	}
	if err != nil {
		return unusable("its user %.100q is not one of its accounts: %w", named, err)
	}
	d.User = wire.User{UID: who.Uid, GID: who.Gid}
	if wasRoot {
		t.openPath(d.Env["PATH"], d.User)
	}

	users, _ := user.ParsePasswd(bytes.NewReader(passwd)) // What cannot be read gets an entry of ours.
	i := slices.IndexFunc(users, func(u user.User) bool { return u.Uid == who.Uid })
	account := user.User{Name: "user", Gid: who.Gid, Shell: "/bin/sh"}
	if i >= 0 {
		account = users[i]
	} else if slices.ContainsFunc(users, func(u user.User) bool { return u.Name == account.Name }) {
		account.Name += strconv.Itoa(who.Uid)
	}
	d.Home = t.chooseHome(d.User, d.Env["HOME"], who.Home, "/home/"+account.Name)
	d.Env["HOME"], d.Env["USER"], d.Env["LOGNAME"] = d.Home, cmp.Or(d.Env["USER"], account.Name), cmp.Or(d.Env["LOGNAME"], account.Name)

	if account.Home != d.Home {
		entry := fmt.Sprintf("%s:x:%d:%d:%s:%s:%s", account.Name, who.Uid, account.Gid, account.Gecos, d.Home, account.Shell)
		if err := t.setEntry("/etc/passwd", passwd, entry); err != nil {
			return err
		}
	}
	groups, _ := user.ParseGroup(bytes.NewReader(group))
	if slices.ContainsFunc(groups, func(g user.Group) bool { return g.Gid == who.Gid }) {
		return nil
	}
	if slices.ContainsFunc(groups, func(g user.Group) bool { return g.Name == account.Name }) {
		account.Name += strconv.Itoa(who.Gid)
	}
	return t.setEntry("/etc/group", group, fmt.Sprintf("%s:x:%d:", account.Name, who.Gid))
}

// openPath lets root's stand-in through to the folders on PATH, since installers
// such as nvm and rustup put them under /root.
func (t *tree) openPath(dirs string, who wire.User) {
	for dir := range strings.SplitSeq(dirs, ":") {
		if at, err := t.walk(dir, false); err == nil && at.node().Is(syscall.S_IFDIR) && !at.opens(who.UID, who.GID) {
			for _, s := range at {
				s.Mode |= 0o111
			}
		}
	}
}

// setEntry rewrites a file of accounts, with entry in place of any of the same name.
func (t *tree) setEntry(file string, old []byte, entry string) error {
	name, _, _ := strings.Cut(entry, ":")
	lines := slices.DeleteFunc(strings.Split(string(old), "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, name+":") })
	content, err := t.out.Store(strings.NewReader(strings.Join(append(lines, entry, ""), "\n")))
	if err != nil {
		return err
	}
	return t.put(file, &erofs.Node{Mode: syscall.S_IFREG | 0o644, Content: content})
}

// chooseHome returns the first folder that can be the account's. The sandbox gives
// the home to its user, so a system account's, such as / or /usr/sbin, will not do.
func (t *tree) chooseHome(who wire.User, candidates ...string) string {
	isReserved := func(name string) bool {
		return slices.ContainsFunc(reserved, func(r string) bool { return plain.Within(name, r) })
	}
	for _, home := range candidates {
		if !path.IsAbs(home) || home == "/nonexistent" || strings.ContainsAny(home, ":\n") || isReserved(path.Clean(home)) {
			continue
		}
		_, missing := t.walk(home, false)
		at, err := t.walk(home, true)
		if err != nil || len(at) == 1 || isReserved(at.path()) || !at[:len(at)-1].opens(who.UID, who.GID) {
			continue
		}
		if dir := at.node(); missing != nil || int(dir.UID) == who.UID || strings.HasPrefix(at.path(), "/home/") {
			dir.Mode |= 0o700
			return home
		}
	}
	return "/tmp/home"
}
