package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/image"
	"cordon/internal/policy"
	"cordon/internal/report"
	"cordon/internal/settings"
	"cordon/internal/source"
)

// plan is everything decided before a sandbox starts.
type plan struct {
	settings settings.Settings
	image    *image.Image
	recipe   *ecosystem.Recipe
	presets  policy.Presets
	steps    []step
}

type step struct {
	report.Step
	env map[string]string
	// lines run one after another, each in its own shell, until one fails.
	lines []string
}

// asInputError marks the errors that the commits or the call are to blame for.
func asInputError(err error) error {
	_, inSource := errors.AsType[*source.InputError](err)
	_, inFile := errors.AsType[*ecosystem.FileError](err)
	if inSource || inFile {
		return InputError{err}
	}
	return err
}

func (r *run) makePlan(ctx context.Context, chosen *settings.Settings) (p *plan, err error) {
	r.report.Settings.From = report.FromFile
	if chosen == nil {
		if chosen, err = r.baseSettings(ctx); err != nil {
			return nil, err
		}
	}
	p = &plan{settings: settings.Defaults().Override(*chosen).Override(settings.Settings{Workdir: r.repo.Subdir}).Override(r.Flags)}
	if dir := p.settings.Workdir; dir != "." && !r.repo.Head.Has(dir) {
		return nil, badInput("the workdir %q is not in commit %.12s", dir, r.repo.Head.ID)
	}
	if p.image, err = image.Base(r.Store.Home()); err != nil {
		return nil, err
	}
	if p.recipe, err = r.detect(ctx, p); err != nil {
		return nil, err
	}
	r.report.Packages = p.recipe.Packages
	r.report.InstallScripts = append(r.report.InstallScripts, p.recipe.Scripted...)
	r.warnAll(p.recipe.Warnings)
	if submodules := r.repo.Head.Submodules(); len(submodules) > 0 {
		r.warn("Submodules are not fetched, so these folders are empty: %s.", strings.Join(submodules, ", "))
	}
	if len(p.settings.AllowBuild) > 0 {
		r.warn("The pull request's code could reach %s during the build, as allow_build says.", strings.Join(p.settings.AllowBuild, ", "))
	}
	return p, p.makeSteps()
}

// readConfigFile returns nil if name is empty.
func readConfigFile(name string) (*settings.Settings, error) {
	if name == "" {
		return nil, nil
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, badInput("--config: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, settings.MaxFileSize+1))
	if err != nil {
		return nil, badInput("--config: %w", err)
	}
	chosen, err := settings.Parse(text)
	if err != nil {
		return nil, badInput("%s: %w", name, err)
	}
	return &chosen, nil
}

// baseSettings reads the base's file. The head's is never obeyed, or a pull
// request could choose its own isolation.
func (r *run) baseSettings(ctx context.Context) (*settings.Settings, error) {
	head, base := r.repo.Head, r.repo.Base
	r.report.Settings.From = report.FromNowhere
	if objectOf(head, settings.FileName) != objectOf(base, settings.FileName) && head.Has(settings.FileName) {
		r.warn("The head's %s is not the base's, and was not obeyed. To try it, review it and pass it to --config.", settings.FileName)
	}
	var chosen settings.Settings
	if base == nil {
		return &chosen, nil
	}
	found, err := ecosystem.Read(ctx, base, settings.FileName, settings.MaxFileSize, func(text []byte) (err error) {
		chosen, err = settings.Parse(text)
		return err
	})
	switch {
	case found && base == head:
		r.report.Settings.From = report.FromHead
	case found:
		r.report.Settings.From = report.FromBase
	default:
		for _, f := range base.Files() {
			if strings.EqualFold(f.Path, settings.FileName) || strings.EqualFold(f.Path, "cordon.yml") {
				return nil, badInput("the base has %s, which cordon does not read; rename it to %s", f.Path, settings.FileName)
			}
		}
	}
	return &chosen, err
}

// objectOf identifies a file's content. It is empty if there is no such file or commit.
func objectOf(commit *source.Commit, path string) string {
	if commit == nil {
		return ""
	}
	files := commit.Files()
	if i, ok := slices.BinarySearchFunc(files, path, func(e source.Entry, p string) int { return strings.Compare(e.Path, p) }); ok {
		return files[i].Object
	}
	return ""
}

func (p *plan) makeSteps() error {
	s, recipe := p.settings, p.recipe
	test := *cmp.Or(s.Test, &recipe.Test)
	if test == "" {
		cause := "package.json has no test script"
		if recipe.Manager == "" {
			cause = "there is no package.json"
		}
		return badInput("no test command: %s in %q; name one with --test, or with `test:` in the base's %s", cause, s.Workdir, settings.FileName)
	}
	build := *cmp.Or(s.Build, new(""))

	env := merged(map[string]string{"CI": "true"}, recipe.Env, s.Env)
	if len(recipe.Path) > 0 {
		env["PATH"] = strings.Join(recipe.Path, ":") + ":" + cmp.Or(env["PATH"], p.image.Env["PATH"])
	}
	// Node trusts only its own list of certificates unless told.
	online := func(allow []string) map[string]string {
		if len(allow) == 0 {
			return env
		}
		return merged(map[string]string{"NODE_EXTRA_CA_CERTS": image.CABundle}, env)
	}
	installAllow := s.Allow
	if m := recipe.Mirror; m != nil {
		p.presets = policy.Presets{m.Preset: {m.Host + ":80"}}
		installAllow = append([]string{m.Preset}, slices.DeleteFunc(slices.Clone(s.Allow), func(e string) bool { return e == m.Preset })...)
	}
	install := *cmp.Or(s.Install, &recipe.Install)
	p.steps = []step{
		newStep(report.Install, install, installAllow, merged(online(s.Allow), recipe.InstallEnv), recipe.Setup, install, recipe.Cleanup),
		newStep(report.Build, strings.Trim(recipe.Scripts+"\n"+build, "\n"), s.AllowBuild, online(s.AllowBuild), recipe.Scripts, build),
		newStep(report.Test, test, nil, env, test),
	}
	for _, step := range p.steps {
		if _, err := step.Egress.Compile(p.presets); err != nil {
			return InputError{err}
		}
	}
	return nil
}

// newStep takes the command to show, and the lines to run, some of which may be empty.
func newStep(name, command string, allow []string, env map[string]string, lines ...string) step {
	s := step{report.Step{Name: name, Command: command, Egress: policy.Policy{Mode: policy.Deny}}, env, slices.DeleteFunc(lines, func(l string) bool { return l == "" })}
	if len(allow) > 0 {
		s.Egress = policy.Policy{Mode: policy.Allowlist, Allow: allow}
	}
	if command == "" {
		s.Command = strings.Join(s.lines, "\n")
	}
	return s
}

// merged lets later maps win.
func merged(all ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, m := range all {
		maps.Copy(result, m)
	}
	return result
}

// obstacle says why the detected install command cannot work, if it is to be used.
func (p *plan) obstacle() error {
	if p.settings.Install != nil || len(p.recipe.Obstacles) == 0 {
		return nil
	}
	return fmt.Errorf("cordon cannot install this project: %s", listed(p.recipe.Obstacles))
}

// listed joins the first few items, and counts the rest.
func listed(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
	}
	return strings.Join(items, "; ")
}

func (p *plan) describe(r *report.Report) *report.Plan {
	described := &report.Plan{
		Schema: report.Schema, Source: r.Source, Settings: r.Settings, Warnings: r.Warnings, Packages: r.Packages,
		Manager: p.recipe.Manager, Workdir: p.settings.Workdir, Limits: p.settings.Limits(),
		Env: append([]string{}, slices.Sorted(maps.Keys(p.settings.Env))...),
	}
	for _, step := range p.steps {
		described.Steps = append(described.Steps, step.Step)
	}
	if err := p.obstacle(); err != nil {
		described.Warnings = append(described.Warnings, err.Error()+".")
	}
	return described
}
