package job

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
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
)

// Job is a set of settings, which can be run on any commit.
type Job struct {
	// Name is empty unless the settings name jobs.
	Name     string
	Settings settings.Settings
	// WithheldKeys names those that the repository's file has and may not choose.
	WithheldKeys []string
	Image        *image.Image
	// Toolchains, if not nil, supplies those that a commit asks for and the Image lacks.
	Toolchains *toolchain.Finder
	// NeedsNoTests is for a job that is only to be installed and built.
	NeedsNoTests bool
	Access
}

// Access is what a job may use of this machine's place in the world. The zero value is for a stranger's repository.
type Access struct {
	// Credentials lets the mirror fetch the base's packages with the user's credentials.
	Credentials bool
	// Registries lets the base's files choose where its packages come from.
	Registries bool
	// PublicOnly keeps what the settings allow from any private address.
	PublicOnly bool
}

// Plan is a job made ready for one commit: everything that is decided before a sandbox starts.
type Plan struct {
	Job
	// Image is the job's, with the commit's toolchains.
	Image   *image.Image
	Commit  *source.Commit
	Recipe  *ecosystem.Recipe
	presets policy.Presets
	// steps are the install, the build and the tests.
	steps []step
}

type step struct {
	report.Step
	env map[string]string
	// lines run one after another, each in its own shell, until one fails.
	lines []string
}

// InputError means that the settings or the commit ask for what cannot be run.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// ErrNoTests is the InputError of a commit in which the job has nothing to run.
var ErrNoTests = errors.New("no test command")

// Plan reads a commit. Its registries are those that base names, which may be nil.
func (j Job) Plan(ctx context.Context, commit, base *source.Commit) (*Plan, error) {
	if dir := j.Settings.Workdir; dir != "." && !commit.Has(dir) {
		return nil, InputError{fmt.Errorf("%w: there is no folder %q", ErrNoTests, dir)}
	}
	p := &Plan{Job: j, Image: j.Image, Commit: commit}
	recipe, err := catalog.Detect(ctx, p.project(base), j.Settings.Ecosystem)
	if err != nil {
		return nil, err
	}
	p.Recipe = recipe
	if test := j.Settings.Test; test != nil && *test != "" && *test == recipe.Test.Command {
		p.Settings.Test = nil
	} // As `cordon init` writes it.
	if err := p.makeSteps(); err != nil {
		return nil, InputError{err}
	}
	if n := len(p.gitDependencies()); n > maxGitDependencies {
		return nil, InputError{fmt.Errorf("the lockfile has %d git dependencies, past the limit of %d", n, maxGitDependencies)}
	}
	return p, nil
}

func (p *Plan) makeSteps() error {
	s, recipe := p.Settings, p.Recipe
	test := *cmp.Or(s.Test, &recipe.Test.Command)
	if test == "" && !p.NeedsNoTests {
		cause := cmp.Or(recipe.Test.Missing, "there is no "+catalog.Manifests())
		return fmt.Errorf("%w: %s in %q; name one with --test, or with `test:` in the base's %s", ErrNoTests, cause, s.Workdir, settings.FileName)
	}
	build := *cmp.Or(s.Build, new(""))

	env := plain.Merge(map[string]string{"CI": "true"}, recipe.Guest.Env, s.Env)
	if len(recipe.Guest.Path) > 0 {
		env["PATH"] = strings.Join(recipe.Guest.Path, ":") + ":" + cmp.Or(env["PATH"], p.Image.Env["PATH"])
	}
	online := func(allow []string) map[string]string {
		if len(allow) == 0 {
			return env
		}
		return plain.Merge(catalog.CAEnv(image.CABundle), env)
	}
	installAllow := s.Allow
	if m := recipe.Mirror; m != nil {
		preset := recipe.Ecosystem.Preset()
		p.presets = policy.Presets{preset: {m.Host + ":80"}}
		installAllow = append([]string{preset}, slices.DeleteFunc(slices.Clone(s.Allow), func(e string) bool { return e == preset })...)
	}
	install := *cmp.Or(s.Install, &recipe.Install.Command)
	p.steps = []step{
		newStep(report.Install, install, installAllow, plain.Merge(recipe.Install.Defaults, online(s.Allow), recipe.Install.Env), recipe.Install.Setup, install, recipe.Install.Cleanup),
		newStep(report.Build, strings.Trim(recipe.Build.Command+"\n"+build, "\n"), s.AllowBuild, online(s.AllowBuild), recipe.Build.Command, build),
		newStep(report.Test, test, nil, env, test),
	}
	for i, step := range p.steps {
		p.steps[i].Egress.PublicOnly = p.PublicOnly && step.Egress.Mode != policy.Deny
		if _, err := step.Egress.Compile(p.presets); err != nil {
			return err
		}
	}
	return nil
}

// newStep takes the command to show, and the lines to run, some of which may be empty.
func newStep(name, command string, allow []string, env map[string]string, lines ...string) step {
	s := step{report.Step{Name: name, Command: command, Egress: policy.Policy{Mode: policy.Deny}}, env, nonEmpty(lines...)}
	if len(allow) > 0 {
		s.Egress = policy.Policy{Mode: policy.Allowlist, Allow: allow}
	}
	if command == "" {
		s.Command = strings.Join(s.lines, "\n")
	}
	return s
}

func nonEmpty(lines ...string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func (p *Plan) test() step { return p.steps[len(p.steps)-1] }

// TestCommand is the line that runs the tests.
func (p *Plan) TestCommand() string { return p.test().Command }

// Obstacle says why the detected install command cannot work, if it is to be used.
func (p *Plan) Obstacle() error {
	if p.Settings.Install != nil {
		return nil
	}
	err := cannotInstall(p.Recipe.Install.Obstacles)
	for _, remedy := range p.Recipe.Install.Remedies {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

// packageTrust says which packages the mirror may fetch with the user's credentials.
func (p *Plan) packageTrust() mirror.Trust {
	if !p.Credentials && len(p.Settings.TrustPackages) == 0 {
		return nil
	}
	return func(pkg string) bool { return p.Credentials && p.Recipe.Mirror.BaseUses[pkg] || p.Settings.Trusts(pkg) }
}

// Warnings are what a reader should know of the plan, whether or not it is run.
func (p *Plan) Warnings() []string {
	warnings := slices.Clone(p.Recipe.Warnings)
	if hosts := p.Settings.AllowBuild; len(hosts) > 0 {
		warnings = append(warnings, fmt.Sprintf("The pull request's code could reach %s during the build, as allow_build says.", strings.Join(hosts, ", ")))
	}
	return warnings
}

func (p *Plan) lockfile() string {
	if p.Recipe.Inventory == nil {
		return ""
	}
	return p.Recipe.Inventory.File
}

// Describe says what a run would do.
func (p *Plan) Describe() report.JobPlan {
	described := report.JobPlan{
		Name: p.Name, Manager: p.Recipe.Manager, Packages: p.Recipe.Install.Packages,
		Image: p.Settings.Image, Workdir: p.Settings.Workdir, Limits: p.Settings.Limits(),
		Env: append([]string{}, slices.Sorted(maps.Keys(p.Settings.Env))...), Services: []string{}, Choices: slices.Clone(p.Recipe.Choices),
	}
	if e := p.Recipe.Ecosystem; e != nil {
		described.Ecosystem = e.Name
		described.Choices = slices.Insert(described.Choices, 0, report.Choice{What: "manager", Value: p.Recipe.Manager, From: cmp.Or(p.lockfile(), e.Marker(p.Commit, p.Settings.Workdir), "a folder above")})
	}
	from := "the settings"
	if p.Settings.Test == nil {
		from = cmp.Or(p.Recipe.Test.From, "the conventions of "+p.Recipe.Manager)
	}
	described.Choices = append(described.Choices, report.Choice{What: "test", Value: p.TestCommand(), From: from})
	for _, step := range p.steps {
		described.Steps = append(described.Steps, step.Step)
	}
	for _, service := range p.Settings.Services {
		described.Services = append(described.Services, service.Name)
	}
	return described
}
