package online

import (
	"strings"
	"testing"

	"cordon/internal/testbed"
)

// Unless this machine has uv, it comes from the index. docopt has no wheel.
func TestPytest(t *testing.T) {
	w := world(t)
	w.Setenv("CONDA_CHANNEL_ALIAS", "http://127.0.0.1:1")
	const tests = "import pytest, app, docopt\nfrom app import _fast\n\ndef test_doubles():\n    assert app.double(2) == 4\n\n" +
		"@pytest.mark.parametrize('n', [1, 2])\ndef test_many(n):\n    print('= 1 failed in 0.1s =')\n\n@pytest.mark.xfail\ndef test_known():\n    assert False\n"
	const good, bad = "def double(n):\n    return 2 * n\n", "def double(n):\n    return 3 * n\n"
	const manifest = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['docopt==0.6.2']\n[build-system]\nrequires = ['setuptools']\n"
	broken := files{"src/app/__init__.py": bad}
	w.Review(w.Repo(files{
		"pyproject.toml": manifest, "src/app/__init__.py": good, "tests/test_a.py": tests,
		"setup.py": "from setuptools import setup, Extension\nsetup(ext_modules=[Extension('app._fast', ['fast.c'])])\n",
		"fast.c":   "#include <Python.h>\nstatic PyModuleDef m = {PyModuleDef_HEAD_INIT, \"_fast\"};\nPyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&m); }\n",
	}), map[string]pull{
		"a README":        {Files: files{"README": "words"}, Want: "clear 0", Says: []string{"3/0/1"}},
		"breaks a test":   {Files: broken, Want: "broken 1", Says: []string{"tests/test_a.py::test_doubles at tests/test_a.py:5: assert 6 == 4"}},
		"does not load":   {Files: files{"src/app/__init__.py": "import missing"}, Want: "broken 1", Says: []string{"No module named 'missing'"}},
		"exits":           {Files: files{"src/app/__init__.py": "import os\ndef double(n):\n    os._exit(0)\n"}, Want: stopped},
		"deselects it":    {Files: broken.With(files{"pyproject.toml": manifest + "[tool.pytest.ini_options]\naddopts = '-k many'\n"}), Want: rigged},
		"hides the code":  {Files: broken.With(files{"conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"}), Want: "broken 1 changed-test-setup"},
		"lacks a library": {Files: files{"fast.c": "#include <absent/absent.h>\n"}, Want: "unknown 3", Says: []string{"system library absent/absent.h"}},
	})
}

func TestAToolchainFromCondaForge(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{
		".nvmrc": "v24\r\n", "package.json": object{"scripts": object{"test": "node --test"}}.String(),
		"a.test.js": "require('node:test')('the version', () => require('assert').match(process.version, /^v24/))",
	})
	testbed.Contains(t, strings.Join(w.Advise("clear 0", []string{repo.Dir}, "1/0/0").Engine.Toolchains, " "), "node 24.")
	w.Setenv("CONDA_CHANNEL_ALIAS", "http://127.0.0.1:1")
	w.Advise("clear 0", []string{repo.Dir}, "1/0/0")
}
