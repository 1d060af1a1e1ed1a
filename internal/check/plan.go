package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
)

// plan is everything decided before a sandbox starts.
type plan struct {
	settings settings.Settings
	image    *image.Image
	recipe   *ecosystem.Recipe
	presets  policy.Presets
	steps    []step
	// served gets what the mirror served, if the install succeeds. It is closed when the jobs end.
	served chan []mirror.Download
	// downloads is what it served in all the stages. It may be read once served is closed.
	downloads []mirror.Download
}

type step struct {
	report.Step
	env map[string]string
	// lines run one after another, each in its own shell, until one fails.
	lines []string
}

func (p *plan) close() {
	if p.image != nil {
		_ = p.image.Close() // Only a lock is let go.
	}
}

// asInputError marks the errors that the commits or the call are to blame for.
func asInputError(err error) error {
	_, inSource := errors.AsType[*source.InputError](err)
	_, inFile := errors.AsType[*ecosystem.FileError](err)
	_, inImage := errors.AsType[*image.RefError](err)
	if inSource || inFile || inImage {
		return InputError{err}
	}
	return err
}

// makePlan plans one job. The plan is not nil even with an error, so that it can be closed.
func (r *run) makePlan(ctx context.Context, chosen settings.Settings) (p *plan, err error) {
	p = &plan{settings: chosen, served: make(chan []mirror.Download, 1)}
	if dir := chosen.Workdir; dir != "." && !r.commit.Has(dir) {
		return p, badInput("the workdir %q is not in commit %.12s", dir, r.repo.Head.ID)
	}
	r.report.Engine.Image = chosen.Image
	if p.image, err = r.fetchImage(ctx, chosen); err != nil {
		return p, err
	}
	r.report.Engine.ImageDigest = p.image.Digest()
	if p.recipe, err = p.detect(ctx, r.commit, r.repo.Base); err != nil {
		return p, err
	}
	r.report.Packages = p.recipe.Packages
	r.report.InstallScripts = append(r.report.InstallScripts, p.recipe.Scripted...)
	r.warnAll(p.recipe.Warnings)
	if len(p.settings.AllowBuild) > 0 {
		r.warn("The pull request's code could reach %s during the build, as allow_build says.", strings.Join(p.settings.AllowBuild, ", "))
	}
	return p, p.makeSteps()
}

func (p *plan) makeSteps() error {
	s, recipe := p.settings, p.recipe
	test := *cmp.Or(s.Test, &recipe.Test)
	if test == "" {
		cause := "package.json has no test script"
		if recipe.Manager == "" {
			cause = "there is no package.json or go.mod"
		}
		return badInput("no test command: %s in %q; name one with --test, or with `test:` in the base's %s", cause, s.Workdir, settings.FileName)
	}
	build := *cmp.Or(s.Build, new(""))

	env := plain.Merge(map[string]string{"CI": "true"}, recipe.Env, s.Env)
	if len(recipe.Path) > 0 {
		env["PATH"] = strings.Join(recipe.Path, ":") + ":" + cmp.Or(env["PATH"], p.image.Env["PATH"])
	}
	// Node trusts only its own list of certificates unless told.
	online := func(allow []string) map[string]string {
		if len(allow) == 0 {
			return env
		}
		return plain.Merge(map[string]string{"NODE_EXTRA_CA_CERTS": image.CABundle}, env)
	}
	installAllow := s.Allow
	if m := recipe.Mirror; m != nil {
		p.presets = policy.Presets{m.Preset: {m.Host + ":80"}}
		installAllow = append([]string{m.Preset}, slices.DeleteFunc(slices.Clone(s.Allow), func(e string) bool { return e == m.Preset })...)
	}
	install := *cmp.Or(s.Install, &recipe.Install)
	p.steps = []step{
		newStep(report.Install, install, installAllow, plain.Merge(online(s.Allow), recipe.InstallEnv), recipe.Setup, install, recipe.Cleanup),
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

// obstacle says why the detected install command cannot work, if it is to be used.
func (p *plan) obstacle() error {
	if p.settings.Install != nil || len(p.recipe.Obstacles) == 0 {
		return nil
	}
	return fmt.Errorf("cordon cannot install this project: %s", listed(p.recipe.Obstacles))
}

const mostListed = 5

// listed joins the first few items, and counts the rest.
func listed(items []string) string {
	if len(items) > mostListed {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:mostListed], "; "), len(items)-mostListed)
	}
	return strings.Join(items, "; ")
}

func (p *plan) describe(name string) report.JobPlan {
	described := report.JobPlan{
		Name: name, Manager: p.recipe.Manager, Packages: p.recipe.Packages,
		Image: p.settings.Image, Workdir: p.settings.Workdir, Limits: p.settings.Limits(),
		Env: append([]string{}, slices.Sorted(maps.Keys(p.settings.Env))...), Services: []string{},
	}
	for _, step := range p.steps {
		described.Steps = append(described.Steps, step.Step)
	}
	for _, service := range p.settings.Services {
		described.Services = append(described.Services, service.Name)
	}
	return described
}
