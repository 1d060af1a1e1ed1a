package cli

import (
	"slices"

	"cordon/internal/engine"
	"cordon/internal/engine/gvisor"
)

// open returns every engine, the chosen one first.
func (o engineOptions) open(_ string) (engine.Set, error) {
	programs, err := programsDir()
	if err != nil {
		return nil, &exit{exitInconclusive, err}
	}
	all := engine.Set{gvisor.Engine{Programs: programs, Runsc: o.runsc}}
	chosen, err := all.Named(o.name)
	if err != nil {
		return nil, err
	}
	return append(engine.Set{chosen}, slices.DeleteFunc(all, func(e engine.Engine) bool { return e.Name() == chosen.Name() })...), nil
}
