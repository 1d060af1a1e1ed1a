package node

import (
	"runtime"
	"strings"
)

// Platform is where a package may be installed. Each field is a list or, in old
// packages, one string. A name that starts with "!" is ruled out.
type Platform struct {
	OS, CPU, Libc any
}

// Arch is this machine's processor as Node names it.
var Arch = strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

// Here reports whether the package is installed in a sandbox, taken to have glibc.
func (p Platform) Here() bool {
	return admits(p.OS, "linux") && admits(p.CPU, Arch) && admits(p.Libc, "glibc")
}

func admits(field any, ours string) bool {
	names, isList := field.([]any)
	if !isList && field != nil && field != "" {
		names = []any{field}
	}
	named, restricted := false, false
	for _, item := range names {
		name, _ := item.(string)
		if name == "!"+ours {
			return false
		}
		named = named || name == ours || (name == "any" && len(names) == 1)
		restricted = restricted || !strings.HasPrefix(name, "!")
	}
	return named || !restricted
}
