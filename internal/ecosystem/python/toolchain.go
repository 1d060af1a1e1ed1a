package python

import (
	"context"
	"debug/elf"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	depsdev "deps.dev/util/semver"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/toolchain"
)

var headerVersion = regexp.MustCompile(`(?m)^#define PY_VERSION\s+"(\d+\.\d+\.\d+)\+?"`)

var cpython = &ecosystem.Toolchain{Name: "python", Conda: "python", Installed: toolchain.Installations(
	func() []string {
		// A shim or a virtual environment leads to the installation.
		for _, program := range toolchain.OnPath("python3") {
			return []string{toolchain.Ask(program, "-I", "-S", "-c", "import os; print(os.path.dirname(os.path.dirname(os.path.dirname(os.__file__))))")}
		}
		return nil
	},
	append(toolchain.Managed("python"), "~/.pyenv/versions/*", "$PYENV_ROOT/versions/*", "~/.local/share/uv/python/cpython-*", "$RUNNER_TOOL_CACHE/Python/*/*", "/usr/local", "/usr"),
	describePython,
)}

// describePython leaves out the packages that the user has installed. It needs the headers, as C extensions do.
func describePython(prefix string) ecosystem.Installation {
	headers, _ := fs.Glob(os.DirFS(prefix), "include/python3.*/patchlevel.h")
	slices.SortFunc(headers, func(a, b string) int { return toolchain.Compare(b, a) })
	for _, header := range headers {
		version := toolchain.VersionIn(filepath.Join(prefix, header), headerVersion)
		name := "python" + minor(version)
		if _, err := os.Stat(filepath.Join(prefix, "bin", name)); err == nil && version != "" {
			return ecosystem.Installation{
				Version: version, Parts: []string{"bin/" + name, "lib/" + name, "lib/lib" + name + "*.so*", path.Dir(header)}, Hidden: []string{"lib/" + name + "/site-packages"},
				Objects: []string{"bin/" + name, "lib/" + name + "/lib-dynload/*.so"},
			}
		}
	}
	return ecosystem.Installation{}
}

func minor(version string) string {
	parts := strings.Split(version, ".")
	return strings.Join(parts[:min(2, len(parts))], ".")
}

// uvNeed is for a release that has all the flags that cordon uses.
var uvNeed = ecosystem.Need{
	Exact: true, Fits: []func(string) bool{func(version string) bool { return toolchain.Compare(version, "0.9") >= 0 }},
	Toolchain: &ecosystem.Toolchain{Name: "uv", Conda: "uv", Installed: func(yield func(ecosystem.Installation) bool) {
		for _, program := range toolchain.OnPath("uv") {
			program, _ = filepath.EvalSymlinks(program)
			// Only the program is shown, since its folder may be any. A shim is no use in a sandbox.
			if file, err := elf.Open(program); err == nil && file.Close() == nil && filepath.Base(filepath.Dir(program)) == "bin" && filepath.Base(program) == "uv" {
				own := []string{"bin/uv"}
				if !yield(ecosystem.Installation{Version: toolchain.Number(toolchain.Ask(program, "--version")), Prefix: filepath.Dir(filepath.Dir(program)), Parts: own, Objects: own}) {
					return
				}
			}
		}
	}},
}

var (
	pythonPins    = toolchain.Pins{Files: []string{".python-version"}, Tools: []string{"python"}}
	setupRequires = regexp.MustCompile(`python_requires\s*=\s*["']([^"']+)["']`)
)

// usePython returns the guest's interpreter.
func (p *project) usePython(ctx context.Context, recipe *ecosystem.Recipe) (string, error) {
	pin, from, err := pythonPins.Read(ctx, p.Project)
	if err := recipe.Tolerate(err, "The version of Python was not read"); err != nil {
		return "", err
	}
	need := toolchain.Pinned(cpython, pin, from, 2)
	if len(need.Fits) == 0 {
		// A range is for the project's users. Its tests are known to work only where CI runs them.
		need = toolchain.PreferTested(p.required(), p.steps, "python-version", 2)
	}
	got := p.Require(ctx, recipe, need)
	if got.Prefix == "" {
		return "python3", nil
	}
	return ecosystem.Quote(got.Prefix + "/bin/python" + minor(got.Version)), nil
}

// required is the range of the manifest, within what uv can install for.
func (p *project) required() ecosystem.Need {
	need := ecosystem.Need{Toolchain: cpython}
	wanted, from := strings.Join(specifiers(table[string](p.manifest.Tool, "poetry", "dependencies", "python")), ","), "pyproject.toml"
	if m := p.manifest.Project; m != nil && m.Python != "" {
		wanted = m.Python
	} else if own := p.setupCfg["options"]["python_requires"]; own != "" {
		wanted, from = own, "setup.cfg"
	} else if match := setupRequires.FindStringSubmatch(p.setupPy); match != nil {
		wanted, from = match[1], "setup.py"
	}
	allows := func(string) bool { return true }
	if constraint, err := depsdev.PyPI.ParseConstraint(wanted[:min(len(wanted), 200)]); err == nil && wanted != "" {
		allows, need.Wanted, need.From, need.Prefer = constraint.Match, wanted, path.Join(p.Dir, from), toolchain.Line(wanted, 2)
	}
	need.Fits = []func(string) bool{func(version string) bool { return toolchain.Compare(version, "3.8") >= 0 && allows(version) }}
	return need
}
