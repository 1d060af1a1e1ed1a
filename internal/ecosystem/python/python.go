// Package python plans the check of a Python project, which uv installs, and serves it a package index.
// It trusts the host's settings to say where packages come from, the base to say which of them the
// host's credentials may fetch, and the pull request with no more than choosing what the sandbox runs.
package python

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	depsdev "deps.dev/util/semver"

	"cordon/internal/ecosystem"
)

// Ecosystem describes Python.
var Ecosystem = &ecosystem.Ecosystem{
	Name: "pypi", Manifest: "pyproject.toml", Markers: markers, Claim: claim, Managers: []ecosystem.Planner{Plan},
	Triggers: triggers, Popular: popular,
	InstallReads: regexp.MustCompile(`(?i)(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|tox\.(?:ini|toml)|noxfile\.py|Pipfile|\.python-version|[^/]*(?:requirements|constraints)[^/]*(?:/.*)?\.(?:txt|in))$`),
	OSV:          "PyPI", Versions: ecosystem.OfSystem(depsdev.PyPI), Normalize: normalize,
	Tests: ecosystem.TestFiles{
		Name: testName, Source: regexp.MustCompile(`\.pyx?$`), Folder: regexp.MustCompile(`(?i)^testing$`),
		Config: regexp.MustCompile(`^\.?pytest\.(?:ini|toml)$`), SharedConfig: regexp.MustCompile(`^conftest\.py$`),
	},
	Tools:         []ecosystem.Tool{{Name: "python", Line: "python3 --version", Users: "Python projects and packages with native code", Apt: "python3", Dnf: "python3", Pacman: "python"}},
	GitVersion:    regexp.MustCompile(`(?i)setuptools[-_](?:scm|git[-_]versioning)|hatch[-_]vcs|versioningit|versioneer|dynamic[-_]versioning|\bpbr\b|source\s*=\s*["']scm`),
	FileVariables: []string{"PIP_CONFIG_FILE", "UV_CONFIG_FILE"},
	HostRegistry:  hostRegistry, RegistryEnv: indexEnv,
}

var (
	markers  = []string{"setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt", "Pipfile", "pylock.toml", "tox.ini", "pytest.ini"}
	testName = regexp.MustCompile(`(?i)^(?:test_.*|.*_test|tests?)\.py$`)
)

func hasMarker(project ecosystem.Project) bool {
	return project.Has("pyproject.toml") || slices.ContainsFunc(markers, project.Has)
}

// testFiles lists the first few, by their paths from the project's folder.
func testFiles(project ecosystem.Project) (files []string) {
	for file := range project.Files() {
		if testName.MatchString(path.Base(file)) && !strings.Contains(file, "node_modules/") && len(files) < 1000 {
			files = append(files, file)
		}
	}
	return files
}

func claim(_ context.Context, project ecosystem.Project) (ecosystem.Claim, error) {
	switch {
	case !hasMarker(project):
		return ecosystem.NoClaim, nil
	case len(testFiles(project)) > 0:
		return ecosystem.Conventional, nil
	}
	return ecosystem.Untested, nil
}

// The guest's folders for the environment, and for the packages that build the project.
const (
	venv    = ecosystem.ToolDir + "/venv"
	backend = ecosystem.ToolDir + "/backend"
)

// Plan takes a folder with any of the usual files of a Python project.
func Plan(ctx context.Context, project ecosystem.Project) (*ecosystem.Recipe, error) {
	if !hasMarker(project) {
		return nil, nil
	}
	p, err := read(ctx, project)
	if err != nil {
		return nil, err
	}
	recipe := &ecosystem.Recipe{Manager: "uv", Install: ecosystem.Install{Defaults: indexEnv(mirrorURL), Packages: len(p.lock.packages)}}
	recipe.Guest.Env = map[string]string{"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
	p.planTests(ctx, recipe)
	var uv ecosystem.Provided
	if !project.OwnInstall {
		uv, err = p.planInstall(ctx, recipe)
		if err != nil {
			return nil, err
		}
	}
	if err := p.planMirror(ctx, recipe, uv); err != nil {
		return nil, err
	}
	return recipe, nil
}

func indexEnv(address string) map[string]string {
	env := map[string]string{"UV_DEFAULT_INDEX": address, "PIP_INDEX_URL": address}
	if u, err := url.Parse(address); err == nil && u.Scheme == "http" {
		env["PIP_TRUSTED_HOST"] = u.Host
	}
	return env
}

var separators = regexp.MustCompile(`[-_.]+`)

// normalize spells a name as PEP 503 does.
func normalize(name string) string { return separators.ReplaceAllString(strings.ToLower(name), "-") }
