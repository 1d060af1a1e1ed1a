package agent

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"

	"cordon/internal/sandbox/wire"
)

// account is who a request acts for. Only one that was asked for by name has
// groups, a home and a name; the host knows the rest about its own choice.
type account struct {
	user.ExecUser
	name string
}

func lookUp(who wire.User) (account, error) {
	if who.Name == "" {
		return account{ExecUser: user.ExecUser{Uid: who.UID, Gid: who.GID}}, nil
	}
	// A number with no account gets the group of the same number, never root's.
	first, _, _ := strings.Cut(who.Name, ":")
	number, _ := strconv.Atoi(first)
	found, err := user.GetExecUserPath(who.Name, &user.ExecUser{Gid: number, Home: "/tmp"}, "/etc/passwd", "/etc/group")
	if err != nil || first == "" {
		return account{}, unfit("user: the sandbox has no account %.100q", who.Name)
	}
	entry, _ := user.LookupUid(found.Uid)
	return account{*found, cmp.Or(entry.Name, first)}, nil
}

// makeHome gives root the home that template base lacks.
func (a account) makeHome() {
	if a.Uid == 0 && a.Home != "" {
		_ = os.Mkdir(a.Home, 0o700)
	}
}

// complete adds the variables that describe the account, where env lacks them.
func (a account) complete(env []string) []string {
	for _, pair := range [][2]string{{"HOME=", a.Home}, {"USER=", a.name}, {"LOGNAME=", a.name}} {
		if a.name != "" && !slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, pair[0]) }) {
			env = append(env, pair[0]+pair[1])
		}
	}
	return env
}

func (a account) groups() (ids []uint32) {
	for _, id := range a.Sgids {
		ids = append(ids, uint32(id))
	}
	return ids
}
