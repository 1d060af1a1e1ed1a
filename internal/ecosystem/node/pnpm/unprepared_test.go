package pnpm

import (
	"strings"
	"testing"

	"cordon/internal/ecosystem"
)

func TestUnprepared(t *testing.T) {
	for output, named := range map[string]bool{
		"Cannot find module 'dep'":                               true,
		"Cannot find package '/w/node_modules/dep/dist/main.js'": true,
		"Cannot find module 'depot'":                             false,
		"AssertionError in /w/node_modules/dep/a.js":             false,
	} {
		if got := unprepared([]ecosystem.GitSource{{Name: "dep"}}, output); strings.HasPrefix(got, "dep comes from git") != named {
			t.Errorf("%q: got %q", output, got)
		}
	}
}
