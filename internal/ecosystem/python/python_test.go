package python

import (
	"context"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

// planned words a recipe: its commands, what it has uv read, and what stands in its way.
func planned(t *testing.T, tree *treetest.Tree) string {
	t.Helper()
	recipe, err := Plan(t.Context(), tree.Project())
	if err != nil {
		return err.Error()
	}
	parts := []string{recipe.Install.Command, recipe.Build.Command, recipe.Test.Command}
	for _, name := range []string{"locked.txt", "requirements.txt", "constraints.txt", "backend.txt"} {
		if text := recipe.Guest.Files[name]; text != nil {
			parts = append(parts, name+": "+strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", " | ")+".")
		}
	}
	return strings.Join(slices.Concat(parts, recipe.Install.Obstacles, recipe.Warnings, recipe.Withheld), "\n")
}

func TestPlan(t *testing.T) {
	const test, project = "def test_a(): pass\n", "[project]\nname = 'My_App'\ndependencies = ['a>=1']\n"
	const hatch = "[build-system]\nrequires = ['hatchling']\n"
	for name, c := range map[string]struct{ files, want []string }{
		"requirements": {
			[]string{"requirements.txt", "a==1 \\\n  --hash=sha256:00 # why\n-r more/b.txt\n-i https://u:p@own.test/simple\n", "more/b.txt", "B[x] ; os_name == 'nt'\n-c ../c.txt\n-r b.txt", "c.txt", "b<2"},
			[]string{"requirements.txt: a==1 --hash=sha256:00 | B[x] ; os_name == 'nt' | pytest.", "constraints.txt: b<2.", "the index own.test"},
		},
		"extras that name each other": {
			[]string{"pyproject.toml", project + "[project.optional-dependencies]\nTests = ['my-app[more]', 'pytest<9']\nmore = ['m']\ndev = ['d']\n" + hatch},
			[]string{"requirements.txt: a>=1 | pytest<9 | m.", "backend.txt: editables | hatchling.", "--no-build-isolation -e ."},
		},
		"groups": {
			[]string{"pyproject.toml", project + "[dependency-groups]\ndev = [{include-group = 'Check'}, 'd']\ncheck = ['pytest', {include-group = 'dev'}]\n"},
			[]string{"requirements.txt: a>=1 | d | pytest."},
		},
		"uv": {
			[]string{"pyproject.toml", project + "[dependency-groups]\ntests = ['pytest']\n", "uv.lock", "[[package]]\nname = 'my-app'\nsource = {editable = '.'}\n", "poetry.lock", ""},
			[]string{"--no-emit-local --group=tests", "-e .", "used uv.lock and ignored poetry.lock"},
		},
		"Poetry": {
			[]string{
				"pyproject.toml", "[tool.poetry]\nname = 'p'\n[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.1'\nb = {version = '~1.2', extras = ['x'], python = '<3.11'}\nc = {version = '*', optional = true}\n[tool.poetry.group.test.dependencies]\npytest = '*'\n",
				"poetry.lock", "[[package]]\nname = 'A'\nversion = '0.2.5'\nfiles = [{file = 'a.whl', hash = 'sha256:0a'}]\n",
			},
			[]string{"requirements.txt: a>=0.2.1,==0.2.* | b[x]>=1.2,==1.2.*; python_full_version < '3.11' | pytest.", "constraints.txt: a==0.2.5 --hash=sha256:0a."},
		},
		"pylock": {
			[]string{"pylock.toml", "[[packages]]\nname = 'pytest'\nversion = '8'\nmarker = \"os_name == 'posix'\"\nwheels = [{hashes = {sha256 = '0b'}}]\n"},
			[]string{"locked.txt: pytest==8; os_name == 'posix' --hash=sha256:0b."},
		},
		"Pipenv": {
			[]string{"Pipfile", "[packages]\na = '*'\n[dev-packages]\npytest = '>=7'\n", "Pipfile.lock", `{"default": {"a": {"version": "==2"}}}`},
			[]string{"requirements.txt: a | pytest>=7.", "constraints.txt: a==2."},
		},
		"tox in pyproject.toml": {
			[]string{"pyproject.toml", project + "[project.optional-dependencies]\ntls = ['t']\n[tool.pytest.ini_options]\naddopts = '--cov'\n" +
				"[tool.tox]\nlegacy_tox_ini = '''\n[core]\ndeps =\n  pytest\n  git+https://a.test/b\n[testenv]\nextras = tls: tls\ndeps =\n  {[core]deps}\n  poetry\n'''"},
			[]string{"requirements.txt: pytest | a>=1 | t | pytest-cov."},
		},
		"only the jobs that test": {
			[]string{"pyproject.toml", "[tool.poetry]\nname = 'p'\n[tool.poetry.dev-dependencies]\nd = '*'\n", ".github/workflows/a.yml",
				"on: push\njobs:\n  check:\n    steps: [run: pip install lint]\n  build:\n    steps: [run: poetry install, run: pytest]\n"},
			[]string{"requirements.txt: d | pytest."},
		},
		"setup.py": {[]string{"setup.py", "setup(install_requires=needs, extras_require={'tests': ['x']})"}, []string{"-e '.[tests]'"}},
		"setup.cfg and tox": {
			[]string{
				"setup.py", "setup()", "setup.cfg", "[options]\ninstall_requires =\n    a\n\n    # why\n    b>1\n[options.extras_require]\nall = c\n",
				"tox.ini", "[testenv]\nextras = all\ndeps =\n  pytest\n  py38: old\n  -r{toxinidir}/r.txt\n", "r.txt", "r",
			},
			[]string{"requirements.txt: pytest | r | a | b>1 | c.", "backend.txt: setuptools | wheel."},
		},
		"nox": {
			[]string{"pyproject.toml", "", "noxfile.py", "import nox\n@nox.session\ndef lint(session):\n  session.install('ruff')\n@nox.session\ndef tests(session):\n  session.install('-U', 'pytest', \"mock\")\n"},
			[]string{"requirements.txt: pytest | mock."},
		},
		"CI": {
			[]string{
				"pyproject.toml", project + "[project.optional-dependencies]\nfull = ['f']\n" + hatch,
				".github/workflows/ci.yml", "on: [pull_request]\njobs:\n  docs: {steps: [{run: pip install sphinx}]}\n  test:\n    steps:\n    - run: python -m pip install -U pip pytest -e '.[full]'\n",
			},
			[]string{"requirements.txt: pytest | a>=1 | f."},
		},
		"git":        {[]string{"requirements.txt", "a @ git+https://token@forge.test/a\n"}, []string{`"a @ git+https://forge.test/a", which no package index serves`}},
		"a conflict": {[]string{"requirements.txt", "<<<<<<< HEAD\na\n"}, []string{"requirements.txt: it has merge conflict markers"}},
		"bad TOML":   {[]string{"pyproject.toml", "[project"}, []string{"pyproject.toml: "}},
		"unittest":   {[]string{"setup.py", "", "tests/test_a.py", "import unittest\n"}, []string{"python -m unittest discover -s tests"}},
		"Django":     {[]string{"requirements.txt", "django", "manage.py", ""}, []string{"python manage.py test"}},
	} {
		for spelling, tree := range treetest.Of(append([]string{"tests/test_a.py", test}, c.files...)...).Spellings() {
			t.Run(name+"/"+spelling, func(t *testing.T) { testbed.Contains(t, planned(t, tree), c.want...) })
		}
	}
}

func TestWhichPythonFits(t *testing.T) {
	const ci = "on: push\njobs:\n  test:\n    strategy: {matrix: {python: [3.10, pypy3.9], include: [{python: '3.12'}]}}\n    steps: [{with: {python-version: '${{ matrix.python }}'}}]\n"
	for want, files := range map[string][]string{
		"3.8.1 3.10.4 3.11.0 3.13.2": {},
		"3.10.4":                     {".python-version", "# ours\n3.10\n"},
		"3.11.0 3.13.2":              {"pyproject.toml", "[project]\nrequires-python = '>=3.11'"},
		"3.13.2":                     {"mise.toml", "[tools]\npython = {version = '3.13'}"},
		"3.8.1":                      {".tool-versions", "nodejs 20\npython 3.8.1 3.9"},
		"3.10.4 3.11.0":              {".github/workflows/a.yaml", ci},
	} {
		for spelling, tree := range treetest.Of(append([]string{"setup.py", ""}, files...)...).Spellings() {
			project, fitting := tree.Project(), []string(nil)
			project.Provide = func(_ context.Context, need ecosystem.Need) (ecosystem.Provided, error) {
				if need.Name == "python" {
					fitting = slices.DeleteFunc(strings.Fields("3.7.9 3.8.1 3.10.4 3.11.0 3.13.2"), func(version string) bool { return !need.Fits[0](version) })
				}
				return ecosystem.Provided{}, nil
			}
			_, err := Plan(t.Context(), project)
			testbed.Must(t, err)
			testbed.Equal(t, spelling, strings.Join(fitting, " "), want)
		}
	}
}

func TestVersionsAreInPythonsOrder(t *testing.T) {
	rising := strings.Fields("1.0.dev1 1.0a1 1.0rc1 1.0 1.0.post1 1.10 1!0.1")
	testbed.Equal(t, "sorted", slices.IsSortedFunc(rising, Ecosystem.Versions.Order), true)
	testbed.Equal(t, "1.0 and 1.0.0", Ecosystem.Versions.Order("1.0", "1.0.0"), 0)
}

func TestAPinIsAuditedThoughItIsNotServed(t *testing.T) {
	recipe, err := Plan(t.Context(), treetest.Of("requirements.txt", "Gone_Pkg == 1.0\nloose>=1\nwild==1.*\n").Project())
	testbed.Must(t, err)
	listed, _ := recipe.Inventory.List(t.Context(), nil)
	testbed.Equal(t, "listed", listed, []ecosystem.Dependency{{Name: "gone-pkg", Version: "1.0", Direct: true, Script: ecosystem.NoScript}})
}
