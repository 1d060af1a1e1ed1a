package python

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

//go:embed get_uv.py
var getUV []byte

// tool names a file of cordon's in the guest.
func tool(name string) string { return ecosystem.ToolDir + "/" + name }

// planInstall has the install stage fill an environment with the dependencies, and the build stage add the project.
func (p *project) planInstall(ctx context.Context, recipe *ecosystem.Recipe) (uv ecosystem.Provided, err error) {
	python, err := p.usePython(ctx, recipe)
	if err != nil {
		return uv, err
	}
	maps.Copy(recipe.Guest.Env, map[string]string{
		"VIRTUAL_ENV": venv, "UV_PROJECT_ENVIRONMENT": venv, "UV_NO_SYNC": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_NO_PROGRESS": "1", "UV_OFFLINE": "1",
	})
	// The project's own settings could name another index.
	recipe.Install.Env = plain.Merge(indexEnv(mirrorURL), map[string]string{"UV_OFFLINE": "0", "UV_NO_CONFIG": "1", "UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "300"})
	recipe.Guest.Path, recipe.Guest.Files = []string{venv + "/bin", tool("bin")}, map[string][]byte{}
	recipe.Install.Setup = fmt.Sprintf("uv venv --quiet --python %s %s", python, venv)
	uv, _ = p.Use(ctx, recipe, uvNeed)
	if uv.Prefix == "" {
		recipe.Guest.Files["get_uv.py"] = getUV
		recipe.Install.Setup = fmt.Sprintf("{ command -v uv >/dev/null || %s -I %s %s; } && %s", python, tool("get_uv.py"), mirrorURL, recipe.Install.Setup)
	}
	p.obstruct(recipe)
	folders := p.folders()
	dynamic := p.isDynamic() && p.lock.file != uvLock || slices.ContainsFunc(p.wants.folders, func(dir string) bool { return p.lock.file == "" && !strings.HasSuffix(dir, ".whl") })
	steps := p.installSteps(recipe, dynamic, folders)
	if !dynamic && len(folders) > 0 {
		steps = append(steps, p.planBuild(ctx, recipe, folders)...)
	}
	recipe.Install.Command = cmp.Or(strings.Join(steps, " && "), "uv --version")
	if !dynamic {
		p.reusable(recipe)
	}
	if extras, groups := p.wants.extras, p.wants.groups; p.wantsFrom != "" {
		recipe.Choose("test dependencies", cmp.Or(strings.Join(slices.Concat(extras, groups, p.wants.files), ", "), "those listed"), p.wantsFrom)
	}
	if len(p.lock.ignored) > 0 {
		recipe.Warn("cordon used %s and ignored %s.", p.lock.file, strings.Join(p.lock.ignored, " and "))
	}
	return uv, nil
}

func (p *project) obstruct(recipe *ecosystem.Recipe) {
	for _, line := range p.wants.foreign {
		recipe.Install.Obstruct(ecosystem.AllowItsHost, "it asks for %.200q, which no package index serves", ecosystem.WithoutLogins(line))
	}
}

// folders lists the repository's own that are to be installed.
func (p *project) folders() (all []string) {
	if p.isPackage() {
		all = []string{"."}
	}
	for _, l := range p.lock.packages {
		if dir := path.Clean(l.folder()); dir != "." && l.Source["virtual"] == nil {
			all = plain.Union(all, []string{dir})
		}
	}
	return plain.Union(all, p.wants.folders)
}

// arguments names folders for `uv pip install`. The first may have extras.
func arguments(folders []string, extras string) (words string) {
	for _, dir := range folders {
		if !strings.HasSuffix(dir, ".whl") && !strings.HasSuffix(dir, ".tar.gz") {
			words += " -e"
		}
		if dir == "." {
			dir += extras
		} else {
			dir = "./" + dir
		}
		words += " " + ecosystem.Quote(dir)
	}
	return words
}

func (p *project) installSteps(recipe *ecosystem.Recipe, dynamic bool, folders []string) (steps []string) {
	w := &p.wants
	file := func(flag, name string, entries []string) string {
		if len(entries) == 0 {
			return ""
		}
		recipe.Guest.Files[name] = []byte(strings.Join(entries, "\n") + "\n")
		return " " + flag + " " + tool(name)
	}
	constraints := w.constraints
	switch p.lock.file {
	case uvLock:
		steps = []string{p.export() + " --output-file " + tool("locked.txt"), "uv pip install --no-deps -r " + tool("locked.txt")}
	case pyLock:
		steps = []string{"uv pip install --no-deps" + file("-r", "locked.txt", p.lock.pins())}
		w.requirements = slices.DeleteFunc(w.requirements, func(line string) bool { return p.locks(nameOf(line)) })
	default:
		constraints = slices.Concat(constraints, p.lock.pins())
	}
	wanted := file("-r", "requirements.txt", w.requirements)
	if dynamic {
		extras := ""
		if len(w.extras) > 0 {
			extras = "[" + strings.Join(w.extras, ",") + "]"
		}
		wanted += arguments(folders, extras)
	}
	if wanted != "" {
		steps = append(steps, "uv pip install"+wanted+file("-c", "constraints.txt", constraints))
	}
	return steps
}

func (p *project) locks(name string) bool {
	return slices.ContainsFunc(p.lock.packages, func(l locked) bool { return l.Name == name })
}

// export lists what `uv sync` would install, with the tests' extras and groups. The lockfile's own addresses are not used.
func (p *project) export() string {
	line := "UV_NO_CONFIG=0 uv export --quiet --frozen --all-packages --no-emit-local"
	for _, extra := range p.wants.extras {
		if len(p.declared(extra)) > 0 {
			line += " --extra=" + ecosystem.Quote(extra)
		}
	}
	for _, group := range p.wants.groups {
		if byName(p.manifest.Groups, group) != nil {
			line += " --group=" + ecosystem.Quote(group)
		}
	}
	return line
}

// planBuild installs the repository's own folders offline. It returns the install stage's steps that fetch their build backends.
func (p *project) planBuild(ctx context.Context, recipe *ecosystem.Recipe, folders []string) []string {
	var requires []string
	for _, dir := range folders {
		var manifest pyproject
		_, _ = p.readFile(ctx, path.Join(dir, "pyproject.toml"), maxManifest, func(text []byte) error { return ecosystem.ParseTOML(text, &manifest) }) // uv will say what is wrong.
		own := []string{"setuptools", "wheel"}
		if manifest.Build != nil {
			own = manifest.Build.Requires
		}
		// These ask for more only once they run.
		for name, more := range map[string]string{"hatchling": "editables", "pdm-backend": "editables", "setuptools": "wheel", "meson-python": "ninja"} {
			if slices.ContainsFunc(own, func(line string) bool { return nameOf(line) == name }) {
				own = append(own, more)
			}
		}
		requires = append(requires, slices.DeleteFunc(own, func(line string) bool { return nameOf(line) == "" || strings.ContainsAny(line, "\r\n") })...)
	}
	slices.Sort(requires)
	p.backends = slices.Compact(requires)
	recipe.Guest.Files["backend.txt"] = []byte(strings.Join(p.backends, "\n") + "\n")
	recipe.Build.Command = fmt.Sprintf(`PYTHONPATH=%[1]s PATH="%[1]s/bin:$PATH" uv pip install --no-config --no-deps --no-build-isolation%s`, backend, arguments(folders, ""))
	return []string{fmt.Sprintf("uv pip install --target %s -r %s", backend, tool("backend.txt"))}
}

// reusable lets the install be kept. Unless uv reads its own lockfile, it needs none of the project's files.
func (p *project) reusable(recipe *ecosystem.Recipe) {
	recipe.Reuse = &ecosystem.Reuse{
		Inputs: func(context.Context) ([]string, error) {
			inputs := []string{path.Join(p.Dir, "cordon-needs-this-folder")}
			for file := range p.Files() {
				if name := path.Base(file); p.lock.file == uvLock && (name == "pyproject.toml" || name == "uv.toml" || file == uvLock) {
					inputs = append(inputs, path.Join(p.Dir, file))
				}
			}
			return inputs, nil
		},
		// With -I and -S, no package's code runs. The largest packages would take minutes.
		Prepare: fmt.Sprintf("timeout 20 python -I -S -m compileall -qq -j0 %[1]s/lib/*/site-packages/_pytest %s %[1]s/lib", venv, backend),
		Discard: []string{".cache/uv"},
	}
}
