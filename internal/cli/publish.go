package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/source"
	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/report/publish"
)

// publishOptions says where a report goes besides the terminal and --out.
type publishOptions struct {
	to      publish.Options
	summary string
	// pull is set by validate.
	pull forge.Ref
}

func (o *publishOptions) addFlags(f *pflag.FlagSet) {
	f.BoolVar(&o.to.Comment, "comment", false, "keep one comment on the pull request up to date")
	f.BoolVar(&o.to.Status, "status", false, "set the checked commit's status")
	f.StringVar(&o.to.Name, "publish-as", publish.DefaultName, "the status's `NAME`; each name has a comment of its own")
	f.StringVar(&o.to.Link, "status-url", "", "link the status to this `URL`")
	f.StringVar(&o.summary, "github-step-summary", "", "add the report to the job summary in `FILE`")
}

func (o *publishOptions) wanted() bool { return o.to.Comment || o.to.Status }

// validate runs before the check, so that a mistake costs no waiting.
func (o *publishOptions) validate(req source.Request) error {
	if !o.wanted() {
		return nil
	}
	pull, ok, err := req.Pull(context.Background())
	if err != nil {
		return err
	} else if !ok || pull.Number == 0 && (o.to.Comment || pull.Kind == forge.GitLab) {
		return errors.New("--comment and --status need a pull or merge request; give owner/repo#N, its URL, or --pr with a repository whose origin is on a configured forge")
	}
	o.pull, o.to.Forge = pull, req.Forge
	return o.to.Validate(pull)
}

// send keeps a failed check's exit code. One that passed but was not published must not exit 0.
func (o *publishOptions) send(ctx context.Context, p Process, r *report.Report) error {
	o.summarise(p, r)
	if !o.wanted() {
		return nil
	}
	done, err := o.to.Send(ctx, o.pull, r)
	if r.Verdict == report.Failed {
		return published(p, done, err, exitFailed)
	}
	return published(p, done, err, exitInconclusive)
}

// summarise only warns, since Actions sets the variable whether or not a summary is wanted.
func (o *publishOptions) summarise(p Process, r *report.Report) {
	if o.summary == "" {
		return
	}
	if err := publish.Summary(o.summary, r); err != nil {
		fmt.Fprintln(p.Stderr, "cordon: wrote no job summary:", plain.Line(err.Error(), 2000))
	}
}

func published(p Process, done []string, err error, code int) error {
	for _, sentence := range done {
		fmt.Fprintln(p.Stderr, plain.Text(sentence))
	}
	if err != nil {
		return &exit{code, err}
	}
	return nil
}

func newPublishCommand(p Process) *cobra.Command {
	var o publishOptions
	var event string
	cmd := &cobra.Command{
		Use:   "publish REPORT",
		Short: "Publish a report.json from a workflow_run job",
		Long: `Publish the report.json of a pull request's workflow run, from workflow_run.

The repository, the commit and the pull request come from GitHub's event, never
from the file. A pull request that changes the workflow can forge its own report.

Exit codes: 0 published, whatever the verdict; 2 bad call or input; 3 GitHub failed.`,
		Example: "  cordon publish report.json --comment --status",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !o.wanted() {
				return errors.New("say what to publish: --comment, --status or both")
			} else if event == "" {
				return errors.New("publish runs in a workflow_run job, which sets GITHUB_EVENT_PATH; anywhere else, use cordon check --comment")
			}
			run, err := publish.ReadRun(event)
			if err != nil {
				return err
			}
			o.to.Link = cmp.Or(o.to.Link, run.URL)
			if err := o.to.Validate(run.Pull); err != nil {
				return err
			}
			r, err := run.ReadReport(args[0])
			if err != nil {
				return err
			}
			done, err := o.to.SendRun(cmd.Context(), run, r)
			o.summarise(p, r)
			return published(p, done, err, exitInconclusive)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	o.addFlags(f)
	f.StringVar(&event, "github-event-path", "", "the workflow_run event's `FILE`")
	addGitHubFlags(f, &o.to.Forge)
	return cmd
}
