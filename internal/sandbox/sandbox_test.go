package sandbox

import (
	"archive/tar"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/sandbox/engine/microvm"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

// This package's tests are the conformance suite. An emulated machine is slow, so
// without -wide the microVM runs only the core.
var (
	wide = flag.Bool("wide", false, "run every test on the microVM too")
	core = []string{
		"TestCommands", "TestProof", "TestEgress", "TestDiskIsOneBudget", "TestMemoryLimit", "TestRootsPowers",
		"TestLayersGiveBackWhatWasWritten", "TestSaveAndRestore", "TestImageKeepsItsOwnersAndGetsCordonsFiles", "TestDeleteLeavesNothing",
	}
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

func eachEngine(t *testing.T, test func(t *testing.T, config Config)) {
	t.Parallel()
	engines := engine.Set{gvisor.Engine{Programs: testbed.Programs(t)}}
	if *wide || slices.Contains(core, t.Name()) {
		// One home for all, so that one boot serves them.
		engines = append(engines, microvm.Engine{Programs: testbed.Programs(t), Home: os.TempDir(), Accel: microvm.Emulation})
	}
	for _, e := range engines {
		t.Run(e.Name(), func(t *testing.T) {
			state, err := store.Open(t.TempDir())
			testbed.Must(t, err)
			base, err := image.Base()
			testbed.Must(t, err)
			test(t, Config{
				Engine: e, Store: state, Image: base, Network: hostnet.System{},
				Limits: report.Limits{CPUs: 1, MemoryMiB: 512, DiskMiB: 32, Processes: 64},
			})
		})
	}
}

func create(t *testing.T, config Config) *Sandbox {
	t.Helper()
	s, err := Create(t.Context(), config)
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, s.Delete()) })
	return s
}

func run(t *testing.T, s *Sandbox, format string, args ...any) (Exit, string) {
	t.Helper()
	var output strings.Builder
	exit, err := s.Exec(t.Context(), Command{Line: fmt.Sprintf(format, args...), Output: &output})
	testbed.Must(t, err)
	return exit, strings.TrimSpace(output.String())
}

func want(t *testing.T, s *Sandbox, line, output string) {
	t.Helper()
	if _, got := run(t, s, "%s", line); got != output {
		t.Errorf("%s\nprinted %q\n   want %q", line, got, output)
	}
}

func TestCommands(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		for line, code := range map[string]int{"true": 0, "exit 7": 7, "kill -9 $$": 137, "no-such-program": 127} {
			if exit, _ := run(t, s, "%s", line); exit != (Exit{Code: code}) {
				t.Errorf("%s: %+v, want code %d", line, exit, code)
			}
		}
		want(t, s, `echo $(id -un) $PWD $HOME $(hostname)`, "user /workspace /home/user cordon")
		want(t, s, `echo 1; echo 2 >&2; echo 3 >/dev/stdout; cat`, "1\n2\n3")
		want(t, s, `touch ~/a /tmp/a /dev/shm/a a && chmod 0 a && ! cat a 2>/dev/null && echo ordinary`, "ordinary")
		want(t, s, `read -r _ kiB _ </proc/meminfo; echo $(((kiB + 16384) / 32768 * 32)) MiB`, "512 MiB")
		if _, output := run(t, s, "seq 200000"); !strings.HasSuffix(output, "\n199999\n200000") || len(output) != 1288894 {
			t.Errorf("lost output: %d bytes", len(output))
		}
	})
}

func TestAgentIsOutOfTheGuestsReach(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		const attempts = `for a in "echo x >/proc/$p/fd/1" "cat /proc/$p/environ" "kill -0 $p"; do
			sh -c "$a" >/dev/null 2>&1 && echo -n y || echo -n n; done`
		want(t, s, "sleep 60 >/dev/null & p=$!; "+attempts, "yyy")
		want(t, s, "p=1; "+attempts, "nnn")
		want(t, s, `(echo $$ >/sys/fs/cgroup/cgroup.procs || echo max >/sys/fs/cgroup/commands/pids.max) 2>/dev/null || echo held`, "held")
		want(t, s, `ls /proc/self/fd | xargs`, "0 1 2 3")
	})
}

func TestEndProcesses(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		// The command returns although its child keeps the output open.
		want(t, s, `setsid sleep 1000 & echo $! >pid; echo started`, "started")
		const alive = `grep -qs '^State:.*[RS]' /proc/$(cat pid)/status && echo alive || echo gone`
		want(t, s, alive, "alive")
		testbed.Must(t, s.EndProcesses(t.Context()))
		want(t, s, alive, "gone")
	})
}

func TestContextEndsTheSandbox(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		cause := errors.New("time is up")
		ctx, cancel := context.WithTimeoutCause(t.Context(), 200*time.Millisecond, cause)
		defer cancel()
		if _, err := s.Exec(ctx, Command{Line: "sleep 1000", Output: io.Discard}); !errors.Is(err, cause) {
			t.Errorf("got %v, want the context's cause", err)
		}
		if _, err := s.Exec(t.Context(), Command{Line: "true", Output: io.Discard}); err == nil {
			t.Error("the sandbox still runs commands")
		}
	})
}

func TestDiskIsOneBudget(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		if exit, output := run(t, s, "head -c 12M /dev/zero >a && head -c 12M /dev/zero >/tmp/a"); exit != (Exit{}) {
			t.Fatalf("within the budget: %+v %s", exit, output)
		}
		if exit, _ := run(t, s, "head -c 12M /dev/zero >~/a"); exit != (Exit{Code: 1, Limit: report.LimitDisk}) {
			t.Errorf("past the budget: %+v", exit)
		}
	})
}

func TestProcessLimit(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		const spawn = `sh -c 'for i in $(seq %d); do sleep 1000 & done'`
		if exit, output := run(t, s, spawn, 40); exit != (Exit{}) {
			t.Fatalf("within the limit: %+v %s", exit, output)
		}
		if exit, _ := run(t, s, spawn, 40); exit.Limit != report.LimitProcesses {
			t.Errorf("past the limit: %+v", exit)
		}
		testbed.Must(t, s.EndProcesses(t.Context()))
		want(t, s, "echo recovered", "recovered")
	})
}

func TestMemoryLimit(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		want(t, s, "fallocate -l 300M /dev/shm/a && echo fits", "fits")
		_, err := s.Exec(t.Context(), Command{Line: "cat /dev/zero >/dev/shm/b", Output: io.Discard})
		if hit, ok := errors.AsType[*LimitError](err); !ok || hit.Limit != report.LimitMemory {
			t.Errorf("past the limit: %v", err)
		}
	})
}

func TestRootsPowers(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		const line = `grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status | xargs; find /dev -type b -o -name 'vport*' -o -name kmsg -o -name mem -o -name console
			for f in /etc/hostname /usr/bin/env /proc/sys/kernel/core_pattern /proc/sys/vm/panic_on_oom /sys/power/state; do
				(: >>$f) 2>/dev/null && printf y || printf n; done`
		if _, got := finish(t, create(t, config), Command{Line: line, User: "root"}, nil); got != "CapBnd: 00000000000004fb NoNewPrivs: 1\nynnnn" {
			t.Errorf("root has %q", got)
		}
	})
}

func TestCPULimit(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		record, _ := os.ReadFile(filepath.Join(s.scratch.Path(), "cgroups"))
		quota := ""
		_, processors := run(t, s, "grep -c ^processor /proc/cpuinfo")
		for dir := range strings.Lines(string(record)) {
			for _, name := range []string{"cpu.cfs_quota_us", "cpu.max"} {
				text, _ := os.ReadFile(filepath.Join(strings.TrimSpace(dir), name))
				quota += string(text)
			}
		}
		if claimed, set := s.Limits().CPUs == 1, strings.HasPrefix(quota, "100000") || processors == "1"; claimed != set {
			t.Errorf("limits are %+v, and the quota is %q", s.Limits(), quota)
		}
	})
}

func unpack(t *testing.T, s *Sandbox, entries ...tar.Header) error {
	return s.Unpack(t.Context(), Workspace, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		for _, entry := range entries {
			testbed.Must(t, archive.WriteHeader(&entry))
			if _, err := archive.Write(make([]byte, entry.Size)); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

func TestUnpack(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		testbed.Must(t, unpack(t, s,
			tar.Header{Name: "d/", Typeflag: tar.TypeDir, Mode: 0o755},
			tar.Header{Name: "d/run", Mode: 0o4755, Size: 3},
			tar.Header{Name: "out", Typeflag: tar.TypeSymlink, Linkname: "/etc"},
		))
		want(t, s, `stat -c '%n %U %a' d d/run; readlink out`, "d user 755\nd/run user 755\n/etc")
		for _, name := range []string{"out/planted", "../planted", "/planted", "d/run"} {
			if err := unpack(t, s, tar.Header{Name: name, Mode: 0o644, Size: 4 << 20}); err == nil {
				t.Errorf("unpacked %s", name)
			}
		}
		want(t, s, `ls /etc/planted /planted 2>/dev/null; stat -c %s d/run`, "3")
		err := unpack(t, s, tar.Header{Name: "big", Mode: 0o644, Size: 40 << 20})
		if hit, ok := errors.AsType[*LimitError](err); !ok || hit.Limit != report.LimitDisk {
			t.Errorf("a tree larger than the disk: %v", err)
		}
	})
}

func TestSearchSkipsNoWritableFile(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		const secret = "canary-0123456789"
		search := func() string {
			found, err := s.Search(t.Context(), wire.NewNeedle(secret, len("canary-")))
			testbed.Must(t, err)
			return found
		}
		run(t, s, "echo canary-9876543210 >near-miss; mkfifo pipe")
		if found := search(); found != "" {
			t.Fatalf("found %s before planting", found)
		}
		for _, path := range []string{"/workspace/.git/config", "/tmp/x/y", "/home/user/.npmrc", "/dev/shm/z"} {
			run(t, s, `mkdir -p $(dirname %[1]s); (head -c 262140 /dev/zero; echo %[2]s) >%[1]s; chmod 0 %[1]s`, path, secret)
			if found := search(); found != path {
				t.Errorf("found %q, want %s", found, path)
			}
			run(t, s, "rm -f %s", path)
		}
	})
}

func TestRootShowsOnlyWhatItLists(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		host := t.TempDir()
		testbed.Files{"tool/bin/x": "shown", "tool/etc/npmrc": "hidden", "beside": "outside"}.Write(t, host)
		testbed.Must(t, errors.Join(os.Chmod(host+"/tool/bin", 0o777), os.Symlink(host+"/beside", host+"/tool/link")))
		root := &config.Image.Root
		root.Binds, root.Hidden = append(root.Binds, engine.Bind{Host: host + "/tool", Guest: "/opt/tool"}), append(root.Hidden, "/opt/tool/etc")
		s := create(t, config)
		want(t, s, `cd /opt/tool; cat bin/x etc/npmrc link ../beside 2>/dev/null; touch bin/y 2>/dev/null || echo ' read-only'`, "shown read-only")
		want(t, s, `ls -A /usr/etc /usr/local/etc 2>/dev/null | grep -v '^/\|^$'; ls /home`, "user")
		if text, err := os.ReadFile(host + "/tool/etc/npmrc"); string(text) != "hidden" {
			t.Errorf("the cover reached the host: %v", err)
		}
	})
}

func TestDeleteLeavesNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		record, _ := os.ReadFile(filepath.Join(s.scratch.Path(), "cgroups"))
		testbed.Must(t, s.Delete())
		for _, path := range append(strings.Fields(string(record)), s.scratch.Path()) {
			if _, err := os.Stat(path); !os.IsNotExist(err) {
				t.Errorf("%s is left: %v", path, err)
			}
		}
	})
}
