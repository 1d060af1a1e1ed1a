package ecosystem

import (
	"strings"

	depsdev "deps.dev/util/semver"
	"golang.org/x/mod/semver"
)

// Versions is an order of versions. It takes them as a lockfile or as OSV spells them.
type Versions struct {
	Valid func(version string) bool
	// Compare is given only valid versions.
	Compare func(a, b string) int
	// Spell, if not nil, turns OSV's spelling of a version into the ecosystem's own.
	Spell func(version string) string
}

// SemVer is Semantic Versioning 2.0, with or without a leading v.
var SemVer = Versions{
	Valid:   func(version string) bool { return semver.IsValid(WithV(version)) },
	Compare: func(a, b string) int { return semver.Compare(WithV(a), WithV(b)) },
}

// OfSystem is the order that deps.dev keeps for an ecosystem.
func OfSystem(system depsdev.System) Versions {
	return Versions{
		Valid: func(version string) bool {
			v, err := system.Parse(version)
			return err == nil && !v.IsWildcard()
		},
		Compare: system.Compare,
	}
}

// WithV gives a version a leading v, unless it has one.
func WithV(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// Order is Compare for any text. What is no version is below every version.
func (v Versions) Order(a, b string) int {
	switch validA, validB := v.Valid(a), v.Valid(b); {
	case validA && validB:
		return v.Compare(a, b)
	case validA:
		return 1
	case validB:
		return -1
	}
	return 0
}
