package mirror

import (
	"errors"
	"slices"
)

// Trust says which packages the host's own access may fetch: its credentials, its
// disk, and its place on a company's network. Nil, for a repository that nobody
// vouches for, covers none.
type Trust func(pkg string) bool

// Covers reports whether the host's own access may fetch a package.
func (t Trust) Covers(pkg string) bool { return t != nil && t(pkg) }

// advice says what would get a package that is not covered.
func (t Trust) advice() string {
	if t == nil {
		return "cordon uses this machine's access to registries only for a repository that you trust; pass --trust if you trust this one"
	}
	return "the base does not use it, so cordon did not use this machine's access to the registry; list it under trust_packages if this pull request may read it"
}

// ErrWithheld means that a package can be had, if at all, only with the host's own access.
var ErrWithheld = errors.New("it may be private")

// Authorize reports whether the host's own access may be used for a package, and
// if so marks the package as private, so that what is kept of it is guarded too.
func (m *Mirror) Authorize(pkg string) bool {
	if !m.trust.Covers(pkg) {
		return false
	}
	m.noteAccess(pkg, true)
	return true
}

// Private lists the packages that were fetched with the host's own access.
func (m *Mirror) Private() []string { return m.withAccess(true) }

// Withheld lists the packages that the guest was refused for want of it.
func (m *Mirror) Withheld() []string { return m.withAccess(false) }

func (m *Mirror) noteAccess(pkg string, used bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.access[pkg] = m.access[pkg] || used
}

func (m *Mirror) isPrivate(pkg string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.access[pkg]
}

func (m *Mirror) withAccess(used bool) (packages []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for pkg, was := range m.access {
		if was == used {
			packages = append(packages, pkg)
		}
	}
	slices.Sort(packages)
	return packages
}
