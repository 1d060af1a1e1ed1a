package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/check/job"
	"cordon/internal/check/request"
	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/image"
)

// fetched is what the fetch stage leaves. After an error it has only what came before that.
type fetched struct {
	stage   report.Stage
	scratch *store.Scratch
	repo    *source.Repo
	// commit is what the sandbox gets: the head, or its merge with the base.
	commit *source.Commit
	// extras says how the commit was completed, and missing what of it could not be fetched.
	extras  source.Extras
	missing []string
	file    settings.File
}

// fetch gets the commits and the settings: those that are given, or the base's if that is nil.
func (c *checker) fetch(ctx context.Context, given *settings.Settings) error {
	c.stage = report.Stage{Name: report.Fetch, Status: report.StageOK}
	c.Observer.Started("", report.Fetch)
	defer job.Finish(c.Observer, "", &c.stage, time.Now())
	ctx, cancel := source.WithTimeout(ctx, cmp.Or(c.StageTime(), settings.Defaults().StageTime()))
	defer cancel()
	err := c.fetchCommits(ctx)
	// The settings come between, because they say what else may be fetched.
	if err == nil {
		err = c.chooseSettings(ctx, given)
	}
	if err == nil && !c.onlyScans {
		err = c.fetchExtras(ctx)
	}
	if ctx.Err() != nil {
		c.stage.Status, err = report.StageTimedOut, context.Cause(ctx)
	} else if err != nil {
		c.stage.Status = report.StageFailed
	}
	return err
}

func (c *checker) fetchCommits(ctx context.Context) (err error) {
	c.scratch, err = c.Store.NewScratch()
	if err != nil {
		return err
	}
	request := c.Fetch(c.Source)
	request.Dir, request.Canary = filepath.Join(c.scratch.Path(), "source"), c.canary.Value
	request.Trusted = c.Trusts(c.Target)
	if err := os.Mkdir(request.Dir, 0o700); err != nil {
		return err
	}
	c.repo, err = source.Fetch(ctx, request)
	if err != nil {
		return err
	}
	for _, warning := range c.repo.Warnings {
		c.warn("%s", warning)
	}
	c.commit = c.repo.Head
	if c.Merge {
		c.commit, err = c.repo.Merge(ctx)
	}
	return err
}

// fetchExtras completes the commit with its submodules, large files and history.
func (c *checker) fetchExtras(ctx context.Context) error {
	obeyed, _ := c.trust().obeyed(c.file.Settings)
	all := obeyed.Override(c.Settings)
	c.extras = request.Extras(all)
	c.extras.Permit = job.Permit(c.Network, all.Allow)
	ofHead := c.extras
	ofHead.Base = c.repo.Base
	if c.onlyTries { // So that `git diff` shows the pull request, and not what the base has gained since.
		earlier, _ := c.before(ctx)
		ofHead.Base = cmp.Or(earlier, ofHead.Base)
	}
	missing, err := c.repo.Complete(ctx, c.commit, ofHead)
	for i, m := range missing {
		if i == report.MaxListed {
			c.missing = append(c.missing, fmt.Sprintf("%d more paths are missing", len(missing)-i))
			break
		}
		c.missing = append(c.missing, m.Path+" is missing: "+m.Reason)
	}
	return err
}

// fetchImage returns, with a job's image, the fetch stage with the pull counted in.
func (c *checker) fetchImage(ctx context.Context, j job.Job) (*image.Image, report.Stage, error) {
	ref, stage := j.Settings.Image, c.stage
	// A clone's config and ignored files hold secrets, and it may lie under /usr.
	private := append([]string{c.Store.Home()}, c.repo.HostFolders...)
	if ref == settings.BaseImage {
		img, err := image.Base(private...)
		return img, stage, err
	} else if c.Template != nil && !c.PublicOnly {
		if img, err := c.Template(c.Store, ref, private...); img != nil || err != nil {
			return img, stage, err
		}
	}
	ctx, cancel := source.WithTimeout(ctx, max(j.Settings.StageTime(), settings.Defaults().StageTime()))
	defer cancel()
	end := beginDownload(c.Observer, j.Name, "image "+ref)
	img, err := image.Load(ctx, ref, c.Store, image.Options{PublicOnly: c.PublicOnly})
	pull := end(err)
	stage.Status, stage.DurationMS = pull.Status, stage.DurationMS+pull.DurationMS
	return img, stage, err
}

// beginDownload shows a download as a fetch stage of its own, which end finishes and returns.
func beginDownload(observer Observer, jobName, what string) (end func(error) report.Stage) {
	observer.Started(jobName, report.Fetch)
	began := time.Now()
	return func(err error) report.Stage {
		stage := report.Stage{Name: report.Fetch, Status: report.StageOK, Command: what}
		if err != nil {
			stage.Status = report.StageFailed
		}
		job.Finish(observer, jobName, &stage, began)
		return stage
	}
}

// before returns the commit without the pull request's changes, or nil.
func (c *checker) before(ctx context.Context) (*source.Commit, error) {
	if c.Merge {
		return c.repo.Base, nil
	}
	return c.repo.MergeBase(ctx)
}
