package engine

import (
	"fmt"
	"strings"
)

// Set has the engines to choose from, the default first.
type Set []Engine

// Named returns the engine of that name, or the default for "". One never stands in for another.
func (s Set) Named(name string) (Engine, error) {
	var known []string
	for _, e := range s {
		if name == "" || strings.EqualFold(name, e.Name()) {
			return e, nil
		}
		known = append(known, e.Name())
	}
	return nil, fmt.Errorf("there is no engine %.64q; use %s", name, strings.Join(known, " or "))
}
