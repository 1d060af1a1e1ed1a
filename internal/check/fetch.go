package check

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/report"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
)

// fetch gets the commits, and returns the settings to obey: chosen, or the base's if that is nil.
func (r *run) fetch(ctx context.Context, chosen *settings.Settings) (_ *settings.Settings, err error) {
	stage := r.stage(report.Fetch)
	r.Observer.Started(r.job, stage.Name)
	defer r.finish(stage, time.Now())
	stage.Status = report.StageFailed
	ctx, cancel := withFetchTimeout(ctx, time.Duration(cmp.Or(r.Settings.Timeout, settings.Defaults().Timeout)))
	defer func() {
		if ctx.Err() != nil {
			stage.Status, err = report.StageTimedOut, context.Cause(ctx)
		}
		cancel()
	}()
	if err := r.fetchCommits(ctx); err != nil {
		return nil, err
	}
	// The settings come between, because they say what else may be fetched.
	r.report.Settings.From = report.FromFile
	if chosen == nil {
		if chosen, err = r.baseSettings(ctx); err != nil {
			return nil, err
		}
	}
	all := chosen.Override(r.Settings)
	r.extras = source.Extras{Permit: r.permit(all.Allow), Omit: all.Omits, History: all.WantsHistory()}
	missing, err := r.repo.Complete(ctx, r.commit, r.extras)
	if err != nil {
		return nil, err
	}
	for i, m := range missing {
		if i == mostListed {
			r.missing = append(r.missing, fmt.Sprintf("%d more paths are missing", len(missing)-i))
			break
		}
		r.missing = append(r.missing, m.Path+" is missing: "+m.Reason)
	}
	stage.Status = report.StageOK
	return chosen, nil
}

// withFetchTimeout leaves a fetch some time even when the limit was chosen with quick tests in mind.
func withFetchTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	limit = max(limit, 10*time.Second)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the fetch did not finish within %v (--timeout)", limit))
}

func (r *run) fetchCommits(ctx context.Context) (err error) {
	if r.scratch, err = r.Store.NewScratch(); err != nil {
		return err
	}
	request := r.Fetch(r.Source)
	request.Dir, request.Canary = filepath.Join(r.scratch.Path(), "source"), r.canary.value
	if err := os.Mkdir(request.Dir, 0o700); err != nil {
		return err
	}
	if r.repo, err = source.Fetch(ctx, request); err != nil {
		return err
	}
	r.report.Source = report.Source{Repo: r.repo.Name, PR: r.repo.PR, Head: r.repo.Head.ID, Merged: r.Merge}
	if r.repo.Base != nil {
		r.report.Source.Base = r.repo.Base.ID
	}
	r.warnAll(r.repo.Warnings)
	if r.commit = r.repo.Head; r.Merge {
		r.commit, err = r.repo.Merge(ctx)
	}
	return err
}

// fetchImage counts a pull as part of the fetch stage.
func (r *run) fetchImage(ctx context.Context, chosen settings.Settings) (*image.Image, error) {
	ref := chosen.Image
	if ref == settings.BaseImage {
		// A clone's config and ignored files hold secrets, and it may lie under /usr.
		return image.Base(append([]string{r.Store.Home()}, r.repo.HostFolders...)...)
	}
	ctx, cancel := withFetchTimeout(ctx, time.Duration(max(chosen.Timeout, settings.Defaults().Timeout)))
	defer cancel()
	pull := report.Stage{Name: report.Fetch, Status: report.StageOK, Command: "image " + ref}
	r.Observer.Started(r.job, pull.Name)
	began := time.Now()
	img, err := image.Load(ctx, ref, r.Store, image.Options{})
	if err != nil {
		pull.Status = report.StageFailed
	}
	r.finish(&pull, began)
	stage := r.stage(report.Fetch)
	stage.Status, stage.DurationMS = pull.Status, stage.DurationMS+pull.DurationMS
	return img, err
}

// fetchGitDependencies returns the commits by their folders in the guest. It
// names every dependency that it could not get, not only the first.
func (r *run) fetchGitDependencies(ctx context.Context, p *plan) (map[string]*source.Commit, error) {
	if len(p.recipe.Git) == 0 || p.steps[0].Command == "" {
		return nil, nil
	}
	const most = 200
	if len(p.recipe.Git) > most {
		return nil, badInput("the lockfile has %d git dependencies, past the limit of %d", len(p.recipe.Git), most)
	}
	defer stopwatch(&r.stage(report.Fetch).DurationMS)()
	ctx, cancel := withFetchTimeout(ctx, time.Duration(p.settings.Timeout))
	defer cancel()
	commits := map[string]*source.Commit{}
	var failures []string
	for _, dependency := range p.recipe.Git {
		if commits[dependency.Dir()] != nil {
			continue
		}
		commit, err := r.fetchPinned(ctx, dependency, r.permit(p.settings.Allow))
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s comes from git: %v", dependency.Name, err))
		}
		commits[dependency.Dir()] = commit
	}
	if len(failures) > 0 {
		return nil, fmt.Errorf("cordon cannot install this project: %s", listed(failures))
	}
	return commits, nil
}

func (r *run) fetchPinned(ctx context.Context, dependency ecosystem.GitSource, permit source.Permit) (*source.Commit, error) {
	commit, err := r.repo.Pinned(ctx, dependency.URL, dependency.Commit, dependency.InBase, permit)
	if err != nil {
		return nil, err
	}
	missing, err := r.repo.Complete(ctx, commit, source.Extras{Permit: permit})
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("its %s is missing: %s", missing[0].Path, missing[0].Reason)
	}
	return commit, err
}

// permit lets the host fetch from the sources that the install stage could reach.
func (r *run) permit(allow []string) source.Permit {
	allow = slices.DeleteFunc(slices.Clone(allow), func(entry string) bool { return strings.HasPrefix(entry, "@") })
	return func(ctx context.Context, host string, port uint16) ([]netip.Addr, error) {
		entry := host
		if port != 80 && port != 443 {
			entry = net.JoinHostPort(host, strconv.Itoa(int(port)))
		}
		refusal := fmt.Errorf("%s is not listed under allow", entry)
		rules, err := policy.Policy{Mode: policy.Allowlist, Allow: allow}.Compile(nil)
		if err != nil {
			return nil, err
		}
		flow := policy.Flow{Port: port}
		if addr, err := netip.ParseAddr(host); err == nil && addr.IsLoopback() && slices.Contains(allow, entry) {
			return []netip.Addr{addr}, nil // No rule matches loopback, which for a guest is its own.
		} else if err != nil {
			if flow.Name, err = policy.Normalize(host); err != nil || !rules.MayReach(flow.Name, port) {
				return nil, refusal
			}
		}
		addrs, err := r.Network.Resolve(ctx, host)
		if err != nil {
			return nil, err
		}
		if flow.Own, err = r.Network.Own(); err != nil {
			return nil, err
		}
		addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool {
			flow.Addr = addr
			return !rules.Allows(flow)
		})
		if len(addrs) == 0 {
			return nil, refusal
		}
		return addrs, nil
	}
}
