//go:build !linux

package source

import "os/exec"

// tieToParent leaves the portable default, in which the context kills git itself.
func tieToParent(*exec.Cmd) {}

func guard(int) (release func()) { return func() {} }
