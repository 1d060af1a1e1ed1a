package audit

import (
	"encoding/json"
	"slices"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
)

// record is what matters of an advisory in OSV's schema.
type record struct {
	ID        string   `json:"id"`
	Modified  string   `json:"modified,omitempty"`
	Withdrawn string   `json:"withdrawn,omitempty"`
	Aliases   []string `json:"aliases,omitempty"`
	Summary   string   `json:"summary,omitempty"`
	Severity  []struct {
		Score string `json:"score"`
	} `json:"severity,omitempty"`
	// Specific has no schema. GitHub's records have a severity and cwe_ids there.
	Specific struct {
		Severity any `json:"severity,omitempty"`
		CWEs     any `json:"cwe_ids,omitempty"`
	} `json:"database_specific"`
	Affected []affected `json:"affected,omitempty"`
	// idOnly says that the rest was not fetched.
	idOnly bool
}

type affected struct {
	Package  osvPackage     `json:"package"`
	Versions []string       `json:"versions,omitempty"`
	Ranges   []versionRange `json:"ranges,omitempty"`
}

// UnmarshalJSON gives the package the name that a lockfile has for it.
func (a *affected) UnmarshalJSON(text []byte) error {
	type fields affected
	err := json.Unmarshal(text, (*fields)(a))
	for _, e := range catalog.All {
		if e.OSV == a.Package.Ecosystem && e.Normalize != nil {
			a.Package.Name = e.Normalize(a.Package.Name)
		}
	}
	return err
}

type versionRange struct {
	Type string `json:"type"`
	// Each event has one key, its kind.
	Events []map[string]string `json:"events"`
}

// affects reports whether the record lists a version, or has it in a range.
func (r *record) affects(k key) bool {
	order := k.ecosystem().Versions
	return slices.ContainsFunc(r.Affected, func(a affected) bool { return a.Package == k.inOSV() && a.covers(k.Version, order) })
}

func (a affected) covers(version string, order ecosystem.Versions) bool {
	return slices.ContainsFunc(a.Versions, func(listed string) bool {
		return listed == version || (order.Valid(listed) && order.Order(listed, version) == 0)
	}) || slices.ContainsFunc(a.Ranges, func(r versionRange) bool { return r.covers(version, order) })
}

func (r versionRange) covers(version string, order ecosystem.Versions) bool {
	if r.Type == "SEMVER" {
		order = ecosystem.SemVer // The ecosystem's own order is for ranges of type ECOSYSTEM.
	}
	// The version is affected if no end lies between it and the latest start at or below it.
	var start string
	var limits []string
	started, compare := false, order.Order
	for _, event := range r.Events {
		at, starts := event["introduced"]
		if at == "0" {
			at = "" // No valid version, not even a pre-release of 0.0.0, is as low.
		}
		if starts && compare(at, version) <= 0 && compare(at, start) >= 0 {
			start, started = at, true
		}
		if limit, ok := event["limit"]; ok {
			limits = append(limits, limit)
		}
	}
	ended := slices.ContainsFunc(r.Events, func(event map[string]string) bool {
		fixed, last := event["fixed"], event["last_affected"]
		return (compare(start, fixed) < 0 && compare(fixed, version) <= 0) ||
			(order.Valid(last) && compare(start, last) <= 0 && compare(last, version) < 0)
	})
	below := len(limits) == 0 || slices.ContainsFunc(limits, func(limit string) bool { return limit == "*" || compare(version, limit) < 0 })
	return r.Type != "GIT" && started && !ended && below
}

// fixedAfter returns the first later version that the record calls fixed, or "".
func (r *record) fixedAfter(k key) (first string) {
	order := k.ecosystem().Versions
	for _, a := range r.Affected {
		for _, within := range a.Ranges {
			if a.Package != k.inOSV() || within.Type == "GIT" {
				continue
			}
			for _, event := range within.Events {
				if at := event["fixed"]; order.Order(at, k.Version) > 0 && (first == "" || order.Order(at, first) < 0) {
					first = at
				}
			}
		}
	}
	if first != "" && order.Spell != nil {
		return order.Spell(first)
	}
	return first
}
