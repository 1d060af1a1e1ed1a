package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/audit"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/report"
	"cordon/internal/report/note"
	"cordon/internal/report/render"
)

type checkOptions struct {
	Process
	// These are check.Options', which only Linux has.
	Source                  source.Request
	ConfigFile              string
	Flags                   settings.Settings
	Jobs, FailOn            []string
	Merge, NoAudit, NoCache bool
	NoDecoys                bool
	Audit                   audit.Options
	Model                   note.Model

	service                        connection
	out                            string
	engine                         engineOptions
	planOnly, shell, verbose, json bool
	publish                        publishOptions
}

// checker runs the check that the options describe, here or on a service. Its
// errors are bad input unless they are an exit.
type checker interface {
	plan(ctx context.Context) (*report.Plan, error)
	run(ctx context.Context, progress *progress) (*report.Report, error)
}

// settingFlag parses a flag exactly as the same key in cordon.yaml.
type settingFlag struct {
	key  settings.Key
	into *settings.Settings
}

func (f settingFlag) Set(value string) error { return f.key.Set(f.into, value) }
func (settingFlag) String() string           { return "" }
func (settingFlag) Type() string             { return "string" }

func newCheckCommand(p Process) *cobra.Command {
	o := &checkOptions{Process: p}
	cmd := &cobra.Command{
		Use:   "check TARGET",
		Short: "Install and test a commit in a sandbox, and report what happened",
		Long: `Install and test a commit in a sandbox, and report what happened.

TARGET is a path, a git URL, owner/repo#N, or a pull or merge request's URL.
Only committed files are checked. Every flag is also a variable: --no-audit is
CORDON_NO_AUDIT, and --github-token is GITHUB_TOKEN. With CORDON_URL the check
runs on that service, and the commits of a path are uploaded.

Exit codes: 0 passed, 1 failed, 2 bad call or input, 3 inconclusive.`,
		Example: "  cordon check jshttp/cookie#289\n  cordon check . --pr 12 --json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("check takes one TARGET: a path, a git URL, owner/repo#N, or a pull request's URL")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset variable in a script must not drop a pin without a word.
			for _, name := range []string{"head", "base", "config", "job", "url"} {
				if f := cmd.Flags().Lookup(name); f.Changed && strings.Trim(f.Value.String(), "[] ") == "" {
					return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
				}
			}
			if cmd.Flags().Changed("pr") && o.Source.PR < 1 {
				return errors.New("--pr takes a pull request's number, from 1 up")
			}
			o.Source.Target = source.WithNumber(args[0], o.Source.PR)
			if err := o.vetShell(); err != nil {
				return err
			}
			if err := o.refuseLocalFlags(cmd.Flags()); err != nil && o.service.url != "" {
				return err
			}
			if err := o.publish.validate(o.Source); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.IntVar(&o.Source.PR, "pr", 0, "check pull or merge request `N` of TARGET")
	f.StringVar(&o.Source.Head, "head", "", "the `COMMIT` to check; a request that points elsewhere is refused")
	f.StringVar(&o.Source.Base, "base", "", "the `REF` whose cordon.yaml is obeyed (default: the target or default branch)")
	f.BoolVar(&o.Merge, "merge", false, "check the merge of the head and the base, instead of the head")
	f.StringSliceVar(&o.Jobs, "job", nil, "run only the job of this `NAME`")
	f.StringVar(&o.ConfigFile, "config", "", "obey this `FILE` on the host instead of the base's cordon.yaml")
	f.BoolVar(&o.planOnly, "plan", false, "print what would run, and run nothing")
	f.BoolVar(&o.shell, "shell", false, "when a stage fails, open a terminal in its sandbox, still offline")
	f.BoolVarP(&o.verbose, "verbose", "v", false, "show the commands' output as it comes")
	f.BoolVar(&o.json, "json", false, "print the report, alone, as JSON")
	f.StringVar(&o.out, "out", "", "write the report in all its forms, each stage's log and the artifacts into `FOLDER`")
	for _, key := range settings.Keys {
		f.Var(settingFlag{key, &o.Flags}, strings.ReplaceAll(key.Name, "_", "-"), key.Usage)
	}
	f.Lookup("history").NoOptDefVal = "true"
	f.Lookup("compare").NoOptDefVal = "true"
	f.BoolVar(&o.NoAudit, "no-audit", false, "look nothing up outside the registry")
	f.BoolVar(&o.NoCache, "no-cache", false, "neither use nor keep an install, a package, the base's result or the audit's answers")
	f.BoolVar(&o.NoDecoys, "no-decoys", false, "put no decoy credentials in the sandbox")
	f.StringSliceVar(&o.FailOn, "fail-on", nil, "fail the check on a finding of this `KIND`: advisory, decoy, new-network or removed-tests")
	o.publish.addFlags(f)
	addAuditFlags(f, &o.Audit)
	addModelFlags(f, &o.Model)
	o.engine.addFlags(f)
	o.service.addFlags(f)
	addSourceFlags(f, &o.Source)
	return cmd
}

// addSourceFlags is for the commands that fetch on this machine.
func addSourceFlags(f *pflag.FlagSet, to *source.Request) {
	f.StringVar(&to.Token, "git-token", "", "`TOKEN` for the fetch; prefer the variable, which other users cannot see")
	f.StringVar(&to.Forge.GitHubToken, "github-token", "", "`TOKEN` for GitHub; likewise")
	f.StringVar(&to.Forge.GitHubAPI, "github-api-url", "", "the `URL` of GitHub's API")
	f.StringVar(&to.Forge.GitHubServer, "github-server-url", "", "the `URL` of GitHub's site")
}

func (o *checkOptions) checker(ctx context.Context) (checker, error) {
	if o.service.url == "" {
		return newLocalCheck(o)
	}
	service, err := o.service.existing(ctx)
	return remoteCheck{o, service}, err
}

func (o *checkOptions) run(ctx context.Context) error {
	checker, err := o.checker(ctx)
	if err != nil {
		return err
	}
	if o.planOnly {
		return o.printPlan(ctx, checker)
	}
	progress := &progress{screen: o.Stderr, verbose: o.verbose, out: outFolder(o.out)}
	if o.out != "" {
		if err := os.MkdirAll(o.out, 0o777); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		// Or a check that ends with no verdict would leave an earlier one's.
		progress.out.removeReport()
	}
	result, err := checker.run(ctx, progress)
	if err != nil {
		return err
	}
	if had := result.Engine.Limits.CPUs; had > 0 && had < o.Flags.CPUs {
		fmt.Fprintf(o.Stderr, "cordon: warning: --cpus %d was cut to %d, which is all that the host has\n", o.Flags.CPUs, had)
	}
	if o.json {
		err = render.JSON(o.Stdout, result)
	} else {
		err = render.Text(o.Stdout, result, styleFor(o.Stdout))
	}
	if o.out != "" {
		err = errors.Join(err, progress.logErr, progress.out.saveReport(result), progress.out.saveViews(result))
	}
	if err != nil {
		return &exit{exitInconclusive, fmt.Errorf("writing the report: %w", err)}
	}
	if err := o.publish.send(ctx, o.Process, o.Source, result); err != nil {
		return err
	}
	switch result.Verdict {
	case report.Passed:
		return nil
	case report.Failed:
		return &exit{code: exitFailed}
	default:
		return &exit{code: exitInconclusive}
	}
}

func (o *checkOptions) printPlan(ctx context.Context, checker checker) error {
	plan, err := checker.plan(ctx)
	switch {
	case err != nil:
		return err
	case o.json:
		err = render.JSON(o.Stdout, plan)
	default:
		err = render.Plan(o.Stdout, plan, styleFor(o.Stdout))
	}
	if err != nil {
		return &exit{exitInconclusive, err}
	}
	return nil
}
