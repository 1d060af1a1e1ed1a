package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"cordon/internal/report"
)

// answer is what the sources said of one version.
type answer struct {
	info    VersionInfo
	records []*record
	// unknown says that deps.dev has no such version.
	unknown bool
	// failures has an error for each source that did not answer.
	failures []error
}

// Pending reports whether nothing has yet ruled out, or done, a dependency's look-up.
func Pending(d report.Dependency) bool { return d.Lookup == "" }

// Look fills in the dependencies that are Pending, and returns the sources that
// answered. It takes as long as ctx allows; see Options.WithTimeout.
func Look(ctx context.Context, o Options, dependencies []report.Dependency) (sources []string) {
	// If time or requests run out, they went to what the pull request brings in.
	var introduced, others []key
	for _, d := range dependencies {
		if k := (key{d.Ecosystem, d.Name, d.Version}); Pending(d) && d.Introduced() && !d.Standard {
			introduced = append(introduced, k)
		} else if Pending(d) {
			others = append(others, k)
		}
	}
	keys := slices.Concat(introduced, others)
	if len(keys) == 0 {
		return nil
	}
	var answers map[key]*answer
	if o.OfflineDir != "" {
		answers, sources = match(keys, offlineSource, func(ecosystem string, names map[string]bool) ([]*record, error) {
			return findOffline(ctx, o.OfflineDir, ecosystem, names)
		})
	} else {
		answers, sources = askOnline(ctx, o, keys, len(introduced))
	}
	for i, d := range dependencies {
		if k := (key{d.Ecosystem, d.Name, d.Version}); Pending(d) {
			answers[k].fill(&dependencies[i], k)
		}
	}
	if o.OfflineDir == "" {
		compareProvenance(ctx, o, dependencies, answers)
	}
	return sources
}

// private starts the reason of a dependency whose name is not sent anywhere.
const private = "it may be private: "

// KeepPrivate leaves a dependency to LookPrivately, so that Look does not send its name.
func KeepPrivate(d *report.Dependency, why string) {
	d.Lookup, d.LookupReason = report.LookupSkipped, private+why
}

// LookPrivately is Look for the dependencies that are kept private. It matches them
// on this machine against OSV's export, and has a time limit of its own.
func LookPrivately(ctx context.Context, o Options, dependencies []report.Dependency) (sources []string) {
	var keys []key
	var kept []*report.Dependency
	for i, d := range dependencies {
		if d.Lookup == report.LookupSkipped && strings.HasPrefix(d.LookupReason, private) {
			keys, kept = append(keys, key{d.Ecosystem, d.Name, d.Version}), append(kept, &dependencies[i])
		}
	}
	o.Timeout = cmp.Or(o.Timeout, exportTimeout)
	ctx, cancel := o.WithTimeout(ctx)
	defer cancel()
	answers, sources := match(keys, o.osvExport().name, func(ecosystem string, names map[string]bool) ([]*record, error) {
		dir := o.CacheDir
		if os.MkdirAll(dir, 0o700) != nil {
			temporary, err := os.MkdirTemp("", "cordon-osv-")
			if err != nil {
				return nil, err
			}
			defer func() { _ = os.RemoveAll(temporary) }()
			dir = temporary
		}
		return export{o.osvExport(), dir}.find(ctx, ecosystem, names)
	})
	for i, d := range kept {
		why := d.LookupReason
		answers[keys[i]].fill(d, keys[i])
		if d.Lookup != report.LookupOK {
			d.LookupReason = "it was not audited, because " + d.LookupReason + ", and " + why
		}
	}
	return sources
}

func (a *answer) fill(d *report.Dependency, k key) {
	d.Licenses, d.Deprecated, d.Advisories = append([]string{}, a.info.Licenses...), a.info.Deprecated, advisories(k, slices.Clone(a.records))
	if d.Introduced() && !d.Standard {
		notePublished(d, a.info.Published)
	}
	var reasons []string
	for _, err := range a.failures {
		reasons = append(reasons, fmt.Sprint(err))
	}
	switch {
	case len(reasons) > 0:
		d.Lookup, d.LookupReason = report.LookupFailed, strings.Join(reasons, ", and ")
	case a.unknown && !d.Standard:
		d.Lookup, d.LookupReason = report.LookupNotFound, ErrNotFound.Error()
	default:
		d.Lookup = report.LookupOK
	}
}

// Sort puts first what deserves a look: the findings, the rest of what the pull
// request brings, older advisories, what it removes, and then all others.
func Sort(dependencies []report.Dependency) {
	rank := func(d report.Dependency) int {
		flawed := len(d.Advisories) > 0
		return slices.Index([]bool{
			d.Introduced() && flawed, len(d.Flags) > 0, d.Introduced() && d.Lookup != report.LookupOK, d.Introduced(),
			flawed, d.Change == report.Removed, d.Deprecated, d.Lookup != report.LookupOK, true,
		}, true)
	}
	weight := func(d report.Dependency) (w int) {
		if len(d.Advisories) > 0 {
			w = 2 * gravity(d.Advisories[0])
		}
		if d.Direct {
			w++
		}
		return w
	}
	slices.SortFunc(dependencies, func(a, b report.Dependency) int {
		return cmp.Or(rank(a)-rank(b), weight(b)-weight(a),
			strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version), strings.Compare(a.Ecosystem, b.Ecosystem), strings.Compare(a.Source, b.Source))
	})
}

// Sum adds up the head's dependencies. gaps say why the list may lack some.
func Sum(dependencies []report.Dependency, sources, gaps []string) report.Audit {
	sum := report.Audit{Sources: append([]string{}, sources...)}
	licenses, reasons, failed := map[string]bool{}, map[string]int{}, false
	for _, d := range dependencies {
		if d.Change == report.Removed {
			continue
		}
		if d.Lookup == report.LookupOK {
			sum.Checked++
		} else {
			sum.Unchecked++
			reasons[d.LookupReason]++
		}
		if len(d.Advisories) > 0 {
			sum.WithAdvisories++
		}
		if d.Deprecated {
			sum.Deprecated++
		}
		for _, license := range d.Licenses {
			licenses[license] = true
		}
		failed = failed || d.Lookup == report.LookupFailed
	}
	sum.Licenses = append([]string{}, slices.Sorted(maps.Keys(licenses))...)
	all := slices.Clone(gaps)
	for _, reason := range slices.SortedFunc(maps.Keys(reasons), func(a, b string) int { return cmp.Or(reasons[b]-reasons[a], strings.Compare(a, b)) }) {
		all = append(all, fmt.Sprintf("%s (%d of %d)", reason, reasons[reason], sum.Checked+sum.Unchecked))
	}
	sum.Reason = strings.Join(all, "; ")
	switch {
	case len(all) == 0:
		sum.State = report.AuditComplete
	case len(sources) > 0:
		sum.State = report.AuditPartial
	case failed:
		sum.State = report.AuditFailed
	default:
		sum.State = report.AuditSkipped
	}
	return sum
}
