package doctor

import (
	"cordon/internal/ecosystem/toolchain"

	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"cordon/internal/check/settings"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine/cgroup"
)

// checkState returns nil if there is no usable store.
func (r *Report) checkState(home string) *store.Store {
	const elsewhere = "set CORDON_HOME to a writable folder on a disk with room"
	state, err := store.Open(home)
	var scratch *store.Scratch
	if err == nil {
		scratch, err = state.NewScratch()
	}
	var disk unix.Statfs_t
	if err == nil {
		err = errors.Join(scratch.Remove(), unix.Statfs(state.Home(), &disk))
	}
	if err != nil {
		r.fail("state", err, elsewhere)
		return nil
	}
	free, budget := float64(disk.Bavail)*float64(disk.Bsize), float64(settings.Defaults().Limits().DiskMiB<<20)
	detail := fmt.Sprintf("%s, with %s free", state.Home(), units.BytesSize(free))
	switch {
	case disk.Type == unix.TMPFS_MAGIC:
		r.add("state", Warning, detail+", is in memory, so a sandbox's files use memory too", elsewhere)
	case free < budget:
		r.add("state", Warning, detail+"; a check may write "+units.BytesSize(budget), "run `cordon gc --max-size 0`, or "+elsewhere)
	default:
		r.add("state", OK, detail, "")
	}
	return state
}

func (r *Report) checkGit(ctx context.Context) {
	output, err := exec.CommandContext(ctx, "git", "--version").Output()
	version := strings.TrimSpace(string(output))
	var major, minor int
	_, _ = fmt.Sscanf(version, "git version %d.%d", &major, &minor) // What cannot be read counts as too old.
	switch {
	case err != nil:
		r.fail("git", err, install("git", "git", "git"))
	case slices.Compare([]int{major, minor}, []int{2, 31}) < 0:
		r.add("git", Failed, fmt.Sprintf("%q is too old", version), "install git 2.31 or later")
	default:
		r.add("git", OK, version, "")
	}
}

func (r *Report) checkCgroups(state *store.Store) {
	if state == nil {
		r.skip("cgroups")
		return
	}
	scratch, err := state.NewScratch()
	var group *cgroup.Group
	if err == nil {
		group, err = cgroup.Probe(scratch)
		err = errors.Join(err, scratch.Remove())
	}
	if err != nil {
		r.fail("cgroups", err, "run cordon in another cgroup, as in: systemd-run --user --scope -p Delegate=yes cordon doctor")
		return
	}
	var lacks []string
	for _, controller := range slices.DeleteFunc(slices.Clone(cgroup.Controllers), group.Has) {
		lacks = append(lacks, map[string]string{
			"memory": "a watchdog samples memory", "cpu": "a sandbox is pinned to some of the processors", "pids": "only the guest's kernel counts processes",
		}[controller])
	}
	if lacks == nil {
		r.add("cgroups", OK, "the kernel limits memory, CPU and processes", "")
	} else {
		r.add("cgroups", Warning, strings.Join(lacks, "; "), group.Remedy)
	}
}

// install is the command that installs packages, given their names for each manager.
func install(apt, dnf, pacman string) string {
	for _, command := range []string{"apt-get install " + apt, "dnf install " + dnf, "pacman -S " + pacman} {
		if _, err := exec.LookPath("/usr/bin/" + strings.Fields(command)[0]); err == nil {
			return "sudo " + command
		}
	}
	return "install " + apt + " with your package manager"
}

func (r *Report) checkMicromamba() {
	if found := toolchain.OnPath("micromamba"); len(found) > 0 {
		r.add("micromamba", OK, "toolchains that this machine lacks can be downloaded from conda-forge", "")
	} else {
		r.add("micromamba", Warning, "without it, a project that asks for a toolchain that this machine lacks gets another version, or none",
			"put micromamba on PATH, as https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html describes")
	}
}
