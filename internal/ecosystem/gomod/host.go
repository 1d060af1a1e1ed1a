package gomod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/module"

	"cordon/internal/ecosystem/mirror"
)

// host is how Go on this machine is set to get modules.
type host struct {
	Proxy   string `json:"GOPROXY"`
	NoProxy string `json:"GONOPROXY"`
	SumDB   string `json:"GOSUMDB"`
	NoSumDB string `json:"GONOSUMDB"`
	Private string `json:"GOPRIVATE"`
	Auth    string `json:"GOAUTH"`
	// err is why the settings are unknown. It matters only once a module is asked for.
	err error
}

// askHost takes variables to set for the go command.
func askHost(ctx context.Context, env ...string) *host {
	h := new(host)
	// The go command fills in the defaults, and those that follow from GOPRIVATE.
	if err := runGo(ctx, h, env, "env", "-json", "GOPROXY", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GOAUTH"); err != nil {
		h.err = fmt.Errorf("`go env` failed on the host, so cordon knows no module proxy: %w", err)
	}
	return h
}

// runGo decodes what the host's go command prints, even if it then fails. It
// runs where no project's files, flags or toolchain can have a say.
func runGo(ctx context.Context, answer any, env []string, args ...string) error {
	empty, err := os.MkdirTemp("", "cordon-go-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(empty) }()
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.WaitDelay = empty, time.Second
	// An empty GOFLAGS would give way to the one that `go env -w` stored.
	cmd.Env = slices.Concat(cmd.Environ(), []string{"GOTOOLCHAIN=local", "GOFLAGS= ", "GOWORK=off", "GO111MODULE=on"}, env)
	output, err := cmd.Output()
	if len(output) == 0 && err != nil {
		return err
	}
	return json.Unmarshal(output, answer)
}

// guestEnv has the guest verify modules as the host would. It leaves out the
// database's address, which may hold a password, and the private patterns that
// concern none of the modules.
func (h *host) guestEnv(modules []string) map[string]string {
	env := map[string]string{}
	// Go asks no proxy for its alias in China, which has the default's key.
	if key, _ := h.sumDB(); key != "" && !strings.HasSuffix(key, ".google.cn") {
		env["GOSUMDB"] = key
	}
	env["GONOSUMDB"] = strings.Join(slices.DeleteFunc(strings.Split(h.NoSumDB, ","), func(pattern string) bool {
		return !slices.ContainsFunc(modules, func(name string) bool { return module.MatchPrefixPatterns(pattern, name) })
	}), ",")
	return env
}

// origin stands for where modules come from. A new password is no new origin.
func (h *host) origin() (string, error) {
	return login.ReplaceAllString(fmt.Sprintf("%q", []string{h.Proxy, h.NoProxy, h.SumDB, h.NoSumDB, h.Private}), "//"), h.err
}

var login = regexp.MustCompile(`//[^/,|"]*@`)

// firstProxy is the first entry of GOPROXY, which may be no address.
func (h *host) firstProxy() string {
	first, _, _ := strings.Cut(strings.ReplaceAll(h.Proxy, "|", ","), ",")
	return first
}

// sumDB splits GOSUMDB into "name" or "name+key", and an address that may be empty.
func (h *host) sumDB() (key, address string) {
	key, address, _ = strings.Cut(strings.TrimSpace(h.SumDB), " ")
	return key, strings.TrimSpace(address)
}

// public reports whether the host would tell the checksum database of a module.
func (h *host) public(name string) bool {
	return h.SumDB != "off" && (name == toolchainModule || !module.MatchPrefixPatterns(h.NoSumDB, name))
}

// private reports whether the host's settings single a module out as private. A
// lone * only switches the checksum database off, and says nothing of any module.
func (h *host) private(name string) bool {
	return slices.ContainsFunc(strings.Split(h.Private+","+h.NoSumDB, ","), func(pattern string) bool {
		return pattern != "*" && name != toolchainModule && module.MatchPrefixPatterns(pattern, name)
	})
}

// downloadTimeout ends a stalled download before it could run into the stage's
// default time limit and pass for the pull request's doing.
const downloadTimeout = 5 * time.Minute

// download has the host's go command fetch a module, with all of the host's
// credentials, from a source that is no HTTP proxy. It opens the module's file
// of that kind. Downloading runs none of a module's code.
func download(ctx context.Context, from string, mod module.Version, kind string) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	var got struct{ Info, GoMod, Zip, Error string }
	err := runGo(ctx, &got, []string{"GOPROXY=" + from}, "mod", "download", "-json", mod.String())
	if file := map[string]string{"info": got.Info, "mod": got.GoMod, "zip": got.Zip}[kind]; err == nil && file != "" {
		return os.Open(file)
	}
	switch {
	case strings.Contains(got.Error, "unknown revision"), strings.HasPrefix(from, "file:") && strings.Contains(got.Error, "no such file"):
		return nil, mirror.ErrNotFound
	case from == "off":
		return nil, errors.New("GOPROXY is off on this machine, and its module cache does not have it")
	}
	// Its own words can quote a server's answer, or an address with a password.
	return nil, fmt.Errorf("`go mod download %s` failed on the host; run it there to see why", mod)
}
