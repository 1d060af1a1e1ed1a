package mirror

import (
	"maps"
	"slices"
)

// Download is one version of a package.
type Download struct{ Name, Version string }

// Record notes that the guest was given a package. With no lockfile, this is all
// that the host knows of what was installed.
func (m *Mirror) Record(d Download) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.served[d] = true
}

// Served lists what has been recorded, in no order.
func (m *Mirror) Served() []Download {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.served))
}

// Miss notes that the guest asked for a package and got none, or other bytes than its lockfile's.
func (m *Mirror) Miss() { m.missed.Store(true) }

// Missed reports whether an install that succeeded may still lack an optional package.
func (m *Mirror) Missed() bool { return m.missed.Load() }
