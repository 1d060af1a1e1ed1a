//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// job is the baseline as one shell line. A peer runs it with no network, which a warm cache allows.
const job = `git clone -qb pr-1 "$REPO" clone && cd clone && npm ci && npm test`

var bwrap = strings.Fields("bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc")

func timeTrue(cmd *exec.Cmd) (sample, error) {
	_, took, err := output(cmd)
	return timed(took), err
}

func timeJob(cmd *exec.Cmd) (sample, error) {
	out, took, err := output(cmd)
	s := timed(took)
	if err == nil {
		s.tests, err = counts(out)
	}
	return s, err
}

func (b *bench) bwrapTrue() *side {
	return &side{name: "bubblewrap", peer: true, repeat: 21, prepare: func() (trial, error) {
		return warmed(func() (sample, error) {
			return timeTrue(b.command(b.scratch, nil, append(slices.Clone(bwrap), "true")...))
		})
	}}
}

// wrapped runs the job under a program that shows it the host's files. wrap gives
// the command line that lets it write to its own folder and the caches.
func (p *project) wrapped(name string, wrap func(dir string) ([]string, error)) *side {
	return &side{name: name, peer: true, prepare: func() (trial, error) {
		if err := p.warm(); err != nil {
			return nil, err
		}
		return warmed(p.bench.inFolder(func(dir string) (sample, error) {
			args, err := wrap(dir)
			if err != nil {
				return sample{}, err
			}
			env := []string{"REPO=" + p.repo(), "npm_config_cache=" + p.caches() + "/npm", "CLAUDE_CODE_TMPDIR=" + dir}
			return timeJob(p.bench.command(dir, env, append(args, job)...))
		}))
	}}
}

func (p *project) inBwrap() *side {
	return p.wrapped("bubblewrap", func(dir string) ([]string, error) {
		return append(slices.Clone(bwrap), "--bind", dir, dir, "--bind", p.caches(), p.caches(), "sh", "-c"), nil
	})
}

func (p *project) inSRT() *side {
	return p.wrapped("sandbox-runtime", func(dir string) ([]string, error) {
		none := []string{}
		return []string{p.bench.srt, "--settings", filepath.Join(dir, "srt.json"), "-c"}, files{"srt.json": encode(object{
			"network":    object{"allowedDomains": none, "deniedDomains": none},
			"filesystem": object{"allowWrite": []string{dir, p.caches()}, "denyWrite": none, "denyRead": none},
		})}.write(dir)
	})
}

// podman makes a home for rootless Podman, with copies of some folders in its data
// folder, and a root file system that shows the host's /usr as cordon's does. It
// returns what makes a `podman run` with more flags and a command.
func (b *bench) podman(copies map[string]string) (func(flags []string, command ...string) *exec.Cmd, error) {
	home, err := os.MkdirTemp(b.scratch, "p")
	if err != nil {
		return nil, err
	}
	root := filepath.Join(home, "root")
	err = files{
		"root/etc/passwd": []byte("root:x:0:0::/tmp:/bin/sh\n"), "root/etc/group": []byte("root:x:0:\n"),
		"root/tmp/.keep": nil, "root/usr/.keep": nil, "run/.keep": nil, "data/.keep": nil,
	}.write(home)
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		err = errors.Join(err, os.Symlink("usr/"+name, filepath.Join(root, name)))
	}
	for name, from := range copies {
		err = errors.Join(err, os.CopyFS(filepath.Join(home, "data", name), os.DirFS(from)))
	}
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = errors.Join(err, filepath.WalkDir(home, func(name string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(name, nobody, nobody))
		}))
	}
	// Podman's pause process outlives it, and its own command ends that even after an interrupt.
	lasting := *b
	lasting.ctx = context.WithoutCancel(b.ctx)
	podman := func(args ...string) *exec.Cmd {
		cmd := lasting.command(home, []string{"HOME=" + home, "XDG_RUNTIME_DIR=" + home + "/run", "DBUS_SESSION_BUS_ADDRESS="},
			append([]string{"podman", "--log-level=fatal", "--runtime=runc", "--cgroup-manager=cgroupfs", "--storage-driver=vfs"}, args...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	b.undo = append(b.undo, func() {
		if _, _, err := output(podman("system", "migrate")); err != nil && b.verbose {
			log.Print("  ", err)
		}
	})
	run := []string{"run", "--rm", "--network=none", "-v", "/usr:/usr:ro", "-v", home + "/data:/data"}
	return func(flags []string, command ...string) *exec.Cmd {
		return podman(slices.Concat(run, flags, []string{"--rootfs", root}, command)...)
	}, err
}

func (b *bench) podmanTrue() *side {
	return &side{name: "Podman", peer: true, repeat: 3, prepare: func() (trial, error) {
		run, err := b.podman(nil)
		if err != nil {
			return nil, err
		}
		return warmed(func() (sample, error) { return timeTrue(run(nil, "true")) })
	}}
}

func (p *project) inPodman() *side {
	return &side{name: "Podman", peer: true, prepare: func() (trial, error) {
		if err := p.warm(); err != nil {
			return nil, err
		}
		run, err := p.bench.podman(map[string]string{"repo": p.repo(), "npm": p.caches() + "/npm"})
		if err != nil {
			return nil, err
		}
		flags := []string{"-w", "/data"}
		for _, variable := range append(p.bench.npmSettings(), "CI=true", "REPO=/data/repo", "npm_config_cache=/data/npm") {
			flags = append(flags, "-e", variable)
		}
		n := 0
		return warmed(func() (sample, error) {
			n++ // The clones stay until the end, since removing one is not part of the job.
			syscall.Sync()
			return timeJob(run(flags, "sh", "-c", fmt.Sprintf("mkdir %d && cd %[1]d && %s", n, job)))
		})
	}}
}
