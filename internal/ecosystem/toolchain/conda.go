package toolchain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/ecosystem"
	"cordon/internal/host/store"
)

// ErrNoMicromamba is why nothing can be downloaded.
var ErrNoMicromamba = errors.New("micromamba, with which cordon would download it from conda-forge, is not on PATH")

// listedFor is how long a list of conda-forge's versions is believed.
const listedFor = 24 * time.Hour

// failedFor is how long a search that failed is not tried again, since micromamba is slow to give up.
const failedFor = 5 * time.Minute

// released matches the versions that are not previews.
var released = regexp.MustCompile(`^\d+(\.\d+){0,3}$`)

// entry is the folder in the cache of one version, or with none of the list of versions.
func (f *Finder) entry(t *ecosystem.Toolchain, version string) string {
	return filepath.Join(f.Store.Toolchains(), fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{t.Conda, version, runtime.GOARCH, f.Prefix(t.Name)}))))
}

// fromConda prefers a version that has been kept, then one that prefer picks, and then the newest.
func (f *Finder) fromConda(ctx context.Context, t *ecosystem.Toolchain, fits, prefer func(string) bool) (ecosystem.Installation, error) {
	kept := func(version string) bool {
		_, err := os.Stat(f.entry(t, version))
		return err == nil && fits(version)
	}
	versions, fresh := f.listed(t)
	i := slices.IndexFunc(versions, kept)
	if i < 0 && !fresh {
		var err error
		known := len(versions) > 0
		versions, err = f.search(ctx, t)
		// If this fails, the next check asks again.
		if (err == nil || !known && ctx.Err() == nil && !errors.Is(err, ErrNoMicromamba)) && os.MkdirAll(f.Store.Toolchains(), 0o700) == nil {
			_ = os.WriteFile(f.entry(t, ""), []byte(strings.Join(versions, "\n")), 0o600)
		}
		if err != nil {
			return ecosystem.Installation{}, err
		}
		i = slices.IndexFunc(versions, kept)
	}
	if i < 0 && prefer != nil {
		i = slices.IndexFunc(versions, func(version string) bool { return fits(version) && prefer(version) })
	}
	if i < 0 {
		i = slices.IndexFunc(versions, fits)
	}
	if len(versions) == 0 {
		return ecosystem.Installation{}, errors.New("micromamba could not search conda-forge a moment ago")
	}
	if i < 0 {
		return ecosystem.Installation{}, errors.New("conda-forge has no such version")
	}
	// The entry's time says when it was last used. That of the folder within it never changes, so it can be part of a key.
	entry := f.entry(t, versions[i])
	installation := ecosystem.Installation{Name: t.Name, Version: versions[i], Prefix: filepath.Join(entry, "env")}
	if f.DryRun {
		return installation, nil
	}
	lease, err := store.Lease(ctx, entry)
	if err != nil {
		return installation, err
	}
	f.leases = append(f.leases, lease)
	if os.Chtimes(entry, time.Time{}, time.Now()) == nil {
		return installation, nil
	}
	return installation, f.download(ctx, t, installation)
}

// listed returns the last answer of search.
func (f *Finder) listed(t *ecosystem.Toolchain) (versions []string, fresh bool) {
	text, _ := os.ReadFile(f.entry(t, ""))
	info, err := os.Stat(f.entry(t, ""))
	if err == nil && len(text) == 0 {
		return nil, time.Since(info.ModTime()) < failedFor
	}
	return strings.Fields(string(text)), err == nil && time.Since(info.ModTime()) < listedFor
}

// search lists the released versions, the newest first.
func (f *Finder) search(ctx context.Context, t *ecosystem.Toolchain) (versions []string, err error) {
	scratch, err := f.Store.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { _ = scratch.Remove() }() // Or the next sweep does.
	var answer struct {
		Result struct{ Pkgs []struct{ Version string } }
	}
	if err := micromamba(ctx, scratch.Path(), &answer, "search", t.Conda); err != nil {
		return nil, err
	}
	for _, pkg := range answer.Result.Pkgs {
		if released.MatchString(pkg.Version) {
			versions = append(versions, pkg.Version)
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("micromamba found no %s on conda-forge", t.Conda)
	}
	slices.SortFunc(versions, func(a, b string) int { return Compare(b, a) })
	return slices.Compact(versions), nil
}

// download has micromamba verify and unpack a version, and moves it into the cache whole.
func (f *Finder) download(ctx context.Context, t *ecosystem.Toolchain, to ecosystem.Installation) (err error) {
	scratch, err := f.Store.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Remove() }() // Or the next sweep does.
	made := filepath.Join(scratch.Path(), "entry/env")
	args := []string{"create", "--yes", "--prefix", made, "--no-pyc", "--skip-run-link-scripts", "--relocate-prefix", f.Prefix(t.Name), t.Conda + "==" + to.Version}
	if t.Alone {
		args = append(args, "--no-deps")
	}
	if f.Downloading != nil {
		advance, end := f.Downloading(t.Name + " " + to.Version + " from " + CondaForge)
		defer func() { end(err) }()
		defer follow(ctx, scratch.Path(), args, advance)()
	}
	if err := micromamba(ctx, scratch.Path(), new(any), args...); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(made, 0o755), os.Rename(filepath.Dir(made), filepath.Dir(to.Prefix))); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// follow tells how much of what a command is about to download has come, until stop is called. micromamba tells only a terminal.
func follow(ctx context.Context, root string, args []string, advance func(done, total int64)) (stop func()) {
	var plan struct {
		Actions struct {
			Fetch []struct {
				File string `json:"fn"`
				Size int64
			}
		}
	}
	_ = micromamba(ctx, root, &plan, append(slices.Clone(args), "--dry-run")...) // The command itself will fail too.
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			var done, total int64
			for _, pkg := range plan.Actions.Fetch {
				total += pkg.Size
				// Newer releases keep each under its channel's address.
				for _, folder := range []string{"pkgs", "pkgs/*/*/*/*"} {
					found, _ := fs.Glob(os.DirFS(root), path.Join(folder, pkg.File))
					if info, err := os.Stat(filepath.Join(root, strings.Join(found, ""))); err == nil && len(found) == 1 {
						done += info.Size()
					}
				}
			}
			advance(done, total)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// micromamba runs a command with its caches in root, and decodes its answer. The user's settings for proxies and mirrors hold.
func micromamba(ctx context.Context, root string, answer any, args ...string) error {
	programs := OnPath("micromamba")
	if len(programs) == 0 {
		return ErrNoMicromamba
	}
	// The guest's user must be able to read it, whatever the umask.
	line := slices.Concat([]string{"-c", `umask 022; exec "$@"`, "sh", programs[0]}, args, []string{"--json", "--override-channels", "--channel", CondaForge})
	cmd := exec.CommandContext(ctx, "/bin/sh", line...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(cmd.Environ(), "MAMBA_ROOT_PREFIX="+root, "CONDA_PKGS_DIRS="+filepath.Join(root, "pkgs"), "MAMBA_REGISTER_ENVS=false")
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, answer)
	}
	if err != nil {
		// Its own words can quote an address with a token.
		return fmt.Errorf("`micromamba %s` failed (%w); run it for %s to see why", args[0], cmp.Or(context.Cause(ctx), err), CondaForge)
	}
	return nil
}
