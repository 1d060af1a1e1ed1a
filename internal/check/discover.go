package check

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/plain"
)

// discover makes the jobs of a repository whose settings name none: one for each language of the base,
// and for each that the pull request adds. A single job has no name. base may be nil.
func discover(ctx context.Context, chosen settings.Settings, head, base *source.Commit) (jobs []settings.Job) {
	if chosen.Install != nil || chosen.Build != nil || chosen.Test != nil || chosen.Ecosystem != "" {
		return []settings.Job{{}}
	}
	var found []catalog.Found
	for _, commit := range slices.Compact([]*source.Commit{cmp.Or(base, head), head}) {
		project := job.Job{Settings: chosen}.Project(commit, nil)
		if commit == cmp.Or(base, head) {
			found = catalog.Enclosing(ctx, project)
		}
		for _, one := range catalog.Survey(ctx, project) {
			if !slices.ContainsFunc(found, func(f catalog.Found) bool { return f.Ecosystem == one.Ecosystem && plain.Within(one.Dir, f.Dir) }) {
				found = append(found, one)
			}
		}
	}
	for _, one := range found {
		name := one.Name
		if one.Dir != chosen.Workdir {
			name = strings.Trim(notInName.ReplaceAllString(strings.TrimPrefix(one.Dir, chosen.Workdir+"/"), "-"), "-") + "-" + name
		}
		for slices.ContainsFunc(jobs, func(j settings.Job) bool { return j.Name == name }) {
			name += "-too"
		}
		jobs = append(jobs, settings.Job{Name: strings.TrimPrefix(name, "-"), Settings: settings.Settings{Ecosystem: one.Name, Workdir: one.Dir}})
	}
	switch len(jobs) {
	case 0:
		return []settings.Job{{}}
	case 1:
		jobs[0].Name = ""
	}
	return jobs
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// kindOfBase names the ecosystem of the base's project, so that a pull request cannot put another in its place. It may be empty.
func kindOfBase(ctx context.Context, j job.Job, base *source.Commit) string {
	if base == nil || j.Settings.Ecosystem != "" {
		return j.Settings.Ecosystem
	}
	least := ecosystem.Conventional
	if j.Settings.Test != nil {
		least = ecosystem.Untested
	}
	project := j.Project(base, nil)
	if found := append(catalog.Claimants(ctx, project, least), catalog.Enclosing(ctx, project)...); len(found) > 0 {
		return found[0].Name
	}
	return ""
}
