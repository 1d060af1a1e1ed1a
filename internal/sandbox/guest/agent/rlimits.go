package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// LimitedName is the name under which the agent's program sets a command's
// resource limits and then becomes the command. Go can do nothing between fork and exec.
const LimitedName = "cordon-rlimit"

var resources = map[string]int{
	"as": unix.RLIMIT_AS, "core": unix.RLIMIT_CORE, "cpu": unix.RLIMIT_CPU, "fsize": unix.RLIMIT_FSIZE, "memlock": unix.RLIMIT_MEMLOCK,
	"nofile": unix.RLIMIT_NOFILE, "nproc": unix.RLIMIT_NPROC, "stack": unix.RLIMIT_STACK,
}

// limited returns the program and the arguments that run a command under limits.
func limited(limits map[string]wire.Rlimit, program string, args []string) (string, []string, error) {
	for name, limit := range limits {
		var own unix.Rlimit
		resource, known := resources[name]
		switch {
		case !known:
			return "", nil, unfit("rlimits: the sandbox enforces no limit %.40q; it has %s", name, strings.Join(slices.Sorted(maps.Keys(resources)), ", "))
		case limit.Soft > limit.Hard:
			return "", nil, unfit("rlimits: the soft limit of %s is above the hard one", name)
		case unix.Getrlimit(resource, &own) != nil || limit.Hard > own.Max:
			return "", nil, unfit("rlimits: %s can be %d at most", name, own.Max)
		}
	}
	self, err := os.Executable()
	text, _ := json.Marshal(limits)
	return self, append([]string{LimitedName, string(text), program}, args...), err
}

// RunLimited takes the arguments that follow LimitedName. It returns only on failure.
func RunLimited(args []string) error {
	var limits map[string]wire.Rlimit
	if len(args) < 3 || json.Unmarshal([]byte(args[0]), &limits) != nil {
		return errors.New("only the agent calls this")
	}
	env := os.Environ()
	for name, limit := range limits {
		if err := unix.Setrlimit(resources[name], &unix.Rlimit{Cur: limit.Soft, Max: limit.Hard}); err != nil {
			return fmt.Errorf("limiting %s: %w", name, err)
		}
	}
	return fmt.Errorf("%s: %w", args[2], unix.Exec(args[1], args[2:], env))
}
