package audit

import (
	"cmp"
	"slices"
	"strings"

	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"

	"cordon/internal/plain"
	"cordon/internal/report"
)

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
