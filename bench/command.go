//go:build linux

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// command prepares a program with none of this machine's settings, and with every
// address on loopback. env adds variables, and wins.
func (b *bench) command(dir string, env []string, args ...string) *exec.Cmd {
	const nowhere = "http://127.0.0.1:1"
	cmd := exec.CommandContext(b.ctx, args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.scratch, "TMPDIR=" + dir, "CI=true",
		"GIT_CONFIG_NOSYSTEM=1", "npm_config_globalconfig=" + filepath.Join(b.scratch, "no-npmrc"),
		"GOPROXY=" + b.registry.url + "/go", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw",
		"GITHUB_API_URL=" + nowhere, "GITHUB_SERVER_URL=" + nowhere, "CORDON_DEPSDEV_URL=" + nowhere, "CORDON_OSV_URL=" + nowhere,
		"CORDON_OSV_EXPORT_URL=" + nowhere,
	}, b.npmSettings()...)
	// An ordinary user's cordon gets its cgroups from systemd.
	for _, name := range []string{"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, env...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	return cmd
}

func (b *bench) npmSettings() []string {
	return []string{"npm_config_registry=" + b.registry.url + "/", "npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false"}
}

// output runs a command to its end, and returns its standard output and its time.
func output(cmd *exec.Cmd) (string, time.Duration, error) { return watched(cmd, func(int) {}) }

// watched is output, with a function that is given the process's ID and must not block.
func watched(cmd *exec.Cmd, started func(pid int)) (string, time.Duration, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	err := cmd.Start()
	if err == nil {
		started(cmd.Process.Pid)
		err = cmd.Wait()
	}
	took := time.Since(start)
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, tail(cmp.Or(stderr.String(), stdout.String())))
	}
	return stdout.String(), took, err
}

func tail(text string) string {
	return strings.ToValidUTF8(strings.TrimSpace(text[max(0, len(text)-500):]), "")
}

// inFolder gives a run a new folder. It flushes the disk first, so that no run
// pays for the writes of the one before.
func (b *bench) inFolder(run func(dir string) (sample, error)) trial {
	return func() (sample, error) {
		dir, err := os.MkdirTemp(b.scratch, "run-")
		if err != nil {
			return sample{}, err
		}
		defer remove(dir)
		syscall.Sync()
		return run(dir)
	}
}

func remove(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		log.Print(err)
	}
}

// files maps paths to contents.
type files map[string][]byte

func (f files) write(dir string) error {
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
