package gvisor

import (
	"os"
	"slices"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor/layout"
	"cordon/internal/sandbox/engine/gvisor/watch"
	"cordon/internal/sandbox/engine/jailer"
)

// watchedMachine implements engine.Watcher too.
type watchedMachine struct {
	*machine
	*watch.Log
}

func startWatched(options jailer.Options, diskFiles, paths []string) (engine.Machine, error) {
	log, err := watch.NewLog(paths)
	if err != nil {
		return nil, err
	}
	const firstPassed = 3
	options.Passed = []*os.File{log.File}
	options.Config.Files = append(options.Config.Files, engine.File{Path: layout.Trace, Mode: 0o644, Data: watch.Config(paths, firstPassed)})
	options.Config.Args = slices.Insert(options.Config.Args, 1, "--pod-init-config="+layout.Trace)
	m, err := start(options, diskFiles)
	if err != nil {
		log.Close()
		return nil, err
	}
	return watchedMachine{m, log}, nil
}

func (m watchedMachine) Destroy() {
	m.machine.Destroy()
	m.Close()
}
