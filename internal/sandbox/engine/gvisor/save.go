package gvisor

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor/layout"
)

// Save implements engine.Machine.
func (m *machine) Save(ctx context.Context) error {
	defer context.AfterFunc(ctx, m.Destroy)()
	failure, err := m.Run(append(slices.Clone(runscFlags), "checkpoint", "--leave-running", "--exclude-committed-zero-pages", "--image-path="+layout.SaveTo, containerID)...)
	if failure != "" {
		return fmt.Errorf("gVisor could not save the machine: %.1000s", cause(failure))
	}
	return err
}

// dumped matches the object that gVisor was writing, which it prints whole before the reason.
var dumped = regexp.MustCompile(`error serializing object .*: ([^:]*)$`)

// cause leaves out what could push the reason past the end of a message.
func cause(failure string) string {
	failure, _, _ = strings.Cut(strings.Join(strings.Fields(failure), " "), ": goroutine ")
	return dumped.ReplaceAllString(failure, "$1")
}

// Build implements engine.Engine.
func (e Engine) Build() (string, error) {
	runsc, folder, err := e.findRunsc()
	if err != nil {
		return "", err
	}
	sidecars, _ := filepath.Glob(filepath.Join(folder, "*"))
	sum, err := engine.Sum(append(sidecars, runsc, filepath.Join(e.Programs, "cordon-guest"))...)
	return fmt.Sprint(runscFlags[1:]) + sum, err
}
