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
	if !isList && field != nil {
		names = []any{field}
	}
	admitted := true
	for _, item := range names {
		switch name, _ := item.(string); {
		case name == ours || name == "any":
			return true
		case name == "!"+ours:
			return false
		case !strings.HasPrefix(name, "!"):
			admitted = false
		}
	}
	return admitted
}
