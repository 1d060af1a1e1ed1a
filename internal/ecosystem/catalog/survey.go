package catalog

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// Found is a project with tests.
type Found struct {
	*ecosystem.Ecosystem
	Dir string
}

// Claimants lists the ecosystems whose claim to a folder is at least so strong, the strongest first.
func Claimants(ctx context.Context, project ecosystem.Project, least ecosystem.Claim) (found []Found) {
	claims := map[*ecosystem.Ecosystem]ecosystem.Claim{}
	for _, e := range All {
		claim, err := e.Claim(ctx, project)
		if err != nil {
			claim = ecosystem.Declared
		} // Planning it will say what is wrong.
		claims[e] = claim
		if claim >= least {
			found = append(found, Found{e, project.Dir})
		}
	}
	slices.SortStableFunc(found, func(a, b Found) int { return cmp.Compare(claims[b.Ecosystem], claims[a.Ecosystem]) })
	return found
}

// Enclosing returns the project that a folder lies within, if it is none itself.
func Enclosing(ctx context.Context, project ecosystem.Project) []Found {
	if len(Claimants(ctx, project, ecosystem.Untested)) > 0 {
		return nil
	}
	for _, found := range Claimants(ctx, project, ecosystem.Beneath) {
		for dir := project.Dir; dir != "."; {
			dir = path.Dir(dir)
			if found.Marker(project.Head, dir) != "" {
				return []Found{found}
			}
		}
	}
	return nil
}

// sideFolder matches those whose projects are not the repository's own.
var sideFolder = regexp.MustCompile(`(?i)^(?:[._].*|.*(?:examples?|samples?|demos?|templates?|fixtures?|bench(?:es|marks?)?|tests?|e2e|docs?|fuzz|playground)|` +
	`website|site|www|vendor|third[_-]?party|external|deps|node_modules|testdata|scripts|tools|hack|ci)$`)

// Bounds on a Survey.
const maxDepth, maxFolders, maxFound = 2, 200, 6

// Survey lists the projects that a repository's tests are in: those of the folder itself
// and, for the other languages, those a little way beneath it.
func Survey(ctx context.Context, project ecosystem.Project) []Found {
	found := Claimants(ctx, project, ecosystem.Conventional)
	var dirs []string
	for file := range project.Files() {
		parts := strings.Split(path.Dir(file), "/")
		if path.Dir(file) != "." && len(parts) <= maxDepth && len(dirs) < maxFolders && !slices.ContainsFunc(parts, sideFolder.MatchString) &&
			slices.ContainsFunc(All, func(e *ecosystem.Ecosystem) bool {
				return e.Manifest == path.Base(file) || slices.Contains(e.Markers, path.Base(file))
			}) {
			dirs = append(dirs, path.Join(project.Dir, path.Dir(file)))
		}
	}
	slices.Sort(dirs)
	for _, project.Dir = range slices.Compact(dirs) {
		for _, beneath := range Claimants(ctx, project, ecosystem.Conventional) {
			covered := slices.ContainsFunc(found, func(f Found) bool { return f.Ecosystem == beneath.Ecosystem && plain.Within(beneath.Dir, f.Dir) })
			if !covered && len(found) < maxFound {
				found = append(found, beneath)
			}
		}
	}
	return found
}
