package audit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/plain"
	"cordon/internal/report"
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

// severities go from the mildest up.
var severities = []string{"", "low", "medium", "high", "critical"}

func rating(score float64) string {
	if word, err := cvss31.Rating(score); err == nil && score > 0 {
		return strings.ToLower(word)
	}
	return ""
}

// severity is the publisher's own word, or else the rating of a CVSS vector.
func (r *record) severity() string {
	word, _ := r.Specific.Severity.(string)
	word = strings.Replace(strings.ToLower(word), "moderate", "medium", 1)
	if slices.Index(severities, word) > 0 {
		return word
	}
	var score float64
	for _, s := range r.Severity {
		if v, err := cvss31.ParseVector(s.Score); err == nil {
			score = max(score, v.BaseScore())
		} else if v, err := cvss30.ParseVector(s.Score); err == nil {
			score = max(score, v.BaseScore())
		} else if v, err := cvss40.ParseVector(s.Score); err == nil {
			score = max(score, v.Score())
		}
	}
	return rating(score)
}

func isMalwareID(id string) bool { return strings.HasPrefix(id, "MAL-") }

func (r *record) malware() bool {
	weaknesses, _ := r.Specific.CWEs.([]any)
	return isMalwareID(r.ID) || slices.ContainsFunc(r.Aliases, isMalwareID) || slices.Contains(weaknesses, any("CWE-506"))
}

// advisories makes one advisory of the records that share an identifier, and
// leaves out the withdrawn. The worst comes first.
func advisories(k key, records []*record) []report.Advisory {
	records = slices.DeleteFunc(records, func(r *record) bool { return r.Withdrawn != "" })
	// The first of a group gives its identifier: malware's, then GitHub's.
	place := func(r *record) int {
		return slices.IndexFunc([]string{"MAL-", "GHSA-", ""}, func(prefix string) bool { return strings.HasPrefix(r.ID, prefix) })
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Or(place(a)-place(b), strings.Compare(a.ID, b.ID)) })
	same := groups{}
	for _, r := range records {
		for _, alias := range r.Aliases {
			same.join(alias, r.ID)
		}
	}
	merged, index := []report.Advisory{}, map[string]int{}
	for _, r := range records {
		i, seen := index[same.find(r.ID)]
		if !seen {
			i, merged = len(merged), append(merged, report.Advisory{ID: r.ID, IDOnly: true})
			index[same.find(r.ID)] = i
		}
		a := &merged[i]
		a.IDOnly = a.IDOnly && r.idOnly
		a.Aliases = append(append(a.Aliases, r.ID), r.Aliases...)
		a.Summary, a.Malware = cmp.Or(a.Summary, plain.Line(r.Summary, 300)), a.Malware || r.malware()
		a.Severity = severities[max(slices.Index(severities, a.Severity), slices.Index(severities, r.severity()))]
		a.Fixed = slices.MaxFunc([]string{a.Fixed, r.fixedAfter(k)}, k.ecosystem().Versions.Order)
	}
	for i := range merged {
		a := &merged[i]
		slices.Sort(a.Aliases)
		a.Aliases = slices.DeleteFunc(slices.Compact(a.Aliases), func(id string) bool { return id == a.ID })
		if len(a.Aliases) == 0 {
			a.Aliases = nil
		}
		if a.Malware {
			a.Severity = ""
		}
	}
	slices.SortStableFunc(merged, func(a, b report.Advisory) int { return gravity(b) - gravity(a) })
	return merged
}

// gravity is above zero, and highest for malware.
func gravity(a report.Advisory) int {
	if a.Malware {
		return 1 + len(severities)
	}
	return 1 + slices.Index(severities, a.Severity)
}

// groups maps an identifier to another of the same flaw.
type groups map[string]string

func (g groups) find(id string) string {
	next, ok := g[id]
	if !ok {
		return id
	}
	g[id] = g.find(next)
	return g[id]
}

func (g groups) join(a, b string) {
	a, b = g.find(a), g.find(b)
	if a != b {
		g[a] = b
	}
}
