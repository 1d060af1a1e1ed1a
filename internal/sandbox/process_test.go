package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"cordon/internal/report"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// finish runs a command, calls during once it has started, and returns its output.
func finish(t *testing.T, s *Sandbox, cmd Command, during func(*Process)) (Exit, string) {
	t.Helper()
	var output strings.Builder
	cmd.Output = &output
	p, err := s.Start(cmd)
	testbed.Must(t, err)
	if during != nil {
		go during(p)
	}
	exit, err := p.Wait()
	testbed.Must(t, err)
	return exit, output.String()
}

func faultOf(err error) wire.Fault {
	if refusal, ok := errors.AsType[*guest.RefusedError](err); ok {
		return refusal.Fault
	}
	return "none"
}

func TestProcesses(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		data := noise(3 << 20)
		var errs bytes.Buffer
		_, output := finish(t, s, Command{Line: "cat; echo apart >&2", Input: true, Errors: &errs}, func(p *Process) {
			_, _ = p.Write(data)
			p.CloseInput()
		})
		if output != string(data) || errs.String() != "apart\n" {
			t.Errorf("%d of %d bytes came back, and %q on standard error", len(output), len(data), &errs)
		}

		limits := map[string]wire.Rlimit{"nofile": {Soft: 100, Hard: 200}, "nproc": {Soft: 30, Hard: 30}}
		for _, c := range []struct {
			cmd    Command
			code   int
			output string
		}{
			{Command{Args: []string{"echo", "$HOME", "a  b"}}, 0, "$HOME a  b\n"},
			{Command{Args: []string{"no-such-program"}}, 127, "no-such-program: no such file"},
			{Command{Args: []string{"/etc/passwd"}}, 126, "permission denied"},
			{Command{Line: "cd && echo $(id -u) $USER $PWD", User: "root"}, 0, "0 root /root\n"},
			{Command{Line: "echo $(id -u) $(id -g) $PWD", User: "123", Dir: "/tmp"}, 0, "123 123 /tmp\n"},
			{Command{Line: "echo $(ulimit -Sn) $(ulimit -Hn) $(ulimit -u)", Rlimits: limits}, 0, "100 200 30\n"},
		} {
			if exit, output := finish(t, s, c.cmd, nil); exit.Code != c.code || !strings.Contains(output, c.output) {
				t.Errorf("%+v: %+v, %q", c.cmd, exit, output)
			}
		}
		for _, cmd := range []Command{{User: "stranger"}, {Dir: "missing"}, {Rlimits: map[string]wire.Rlimit{"nofile": {Hard: 1 << 30}}}} {
			if _, err := s.Start(cmd); faultOf(err) != wire.Unfit {
				t.Errorf("%+v: %v", cmd, err)
			}
		}

		exit, output := finish(t, s, Command{Line: "stty size; read a; stty size; echo got $a; exit 3", Terminal: &wire.Terminal{Rows: 10, Cols: 20}}, func(p *Process) {
			_ = p.Resize(t.Context(), wire.Terminal{Rows: 30, Cols: 40})
			_, _ = io.WriteString(p, "typed\n")
		})
		if exit.Code != 3 || !strings.HasSuffix(output, "30 40\r\ngot typed\r\n") {
			t.Errorf("on a terminal: %+v, %q", exit, output)
		}
		if exit, _ := finish(t, s, Command{Line: "sleep 100"}, func(p *Process) { _ = p.Signal(t.Context(), "SIGTERM") }); exit.Code != 143 {
			t.Errorf("after SIGTERM: %+v", exit)
		}
	})
}

func TestATimeLimitEndsTheTreeAndNothingElse(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s := create(t, config)
		want(t, s, "setsid sleep 1001 >/dev/null &", "")
		// Not even root, with input that it never reads, gets away.
		const line = `echo $$ >/sys/fs/cgroup/cgroup.procs; (setsid sleep 1002 &); trap '' TERM; sleep 1003`
		exit, _ := finish(t, s, Command{Line: line, User: "root", Input: true, Timeout: 2 * time.Second}, func(p *Process) { _, _ = p.Write(noise(8 << 20)) })
		if exit.Limit != report.LimitTime {
			t.Errorf("%+v", exit)
		}
		want(t, s, `cat /proc/*/cmdline | tr '\0' '\n' | grep -x '100[0-9]'`, "1001")

		const reach = `for a in "echo x >/proc/1/fd/1" "head -c1 /proc/1/environ" "mount -t cgroup2 x /tmp" "head -c1 /proc/self/environ"; do
			sh -c "$a" >/dev/null 2>&1 && echo -n y || echo -n n; done; kill -9 1`
		if _, output := finish(t, s, Command{Line: reach, User: "root"}, nil); output != "nnny" {
			t.Errorf("root's attempts on the agent: %q", output)
		}
		want(t, s, "echo alive", "alive")
	})
}

func TestTransfers(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		s, ctx, data := create(t, config), t.Context(), noise(5<<20)
		file := s.At("/opt/new/a b", "")
		_, err := file.Write(ctx, bytes.NewReader(data))
		testbed.Must(t, err)
		want(t, s, `stat -c '%U %a' /opt/new /opt/new/* | xargs; ln -s /proc/self/environ link; mkfifo fifo`, "user 755 user 644")

		broken := errors.New("broken")
		if _, err := file.Write(ctx, io.MultiReader(bytes.NewReader(data[:1<<20]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("an upload cut short: %v", err)
		}
		_, err = file.Write(ctx, rand.NewChaCha8([32]byte{}))
		if hit, ok := errors.AsType[*LimitError](err); !ok || hit.Limit != report.LimitDisk {
			t.Errorf("an upload without end: %v", err)
		}
		given, giveUp := context.WithCancel(ctx)
		if err := file.Read(given, writerFunc(giveUp)); err == nil {
			t.Error("a download that was given up succeeded")
		}
		var got bytes.Buffer
		if err := file.Read(ctx, &got); err != nil || !bytes.Equal(got.Bytes(), data) {
			t.Errorf("after all that, the file has %d bytes: %v", got.Len(), err)
		}

		for path, fault := range map[string]wire.Fault{"/missing/a": wire.Missing, "/workspace": wire.Unfit, "/workspace/link": wire.Unfit, "/workspace/fifo": wire.Unfit, "/dev/zero": wire.Unfit} {
			if err := s.At(path, "").Read(ctx, io.Discard); faultOf(err) != fault {
				t.Errorf("reading %s: %v", path, err)
			}
		}

		var archive bytes.Buffer
		want(t, s, `cd /opt/new && mkdir empty && ln -s nowhere link && chmod 700 a*`, "")
		testbed.Must(t, s.At("/opt/new", "").ReadArchive(ctx, &archive))
		for range 2 {
			_, err = s.At("/workspace/copy", "").WriteArchive(ctx, bytes.NewReader(archive.Bytes()))
			testbed.Must(t, err)
		}
		want(t, s, `diff -r --no-dereference /opt/new copy/new && stat -c '%U %a' copy/new/a*`, "user 700")
		entries, _, err := s.At("/opt/new", "").List(ctx)
		if err != nil || len(entries) != 3 || entries[0].Size != 5<<20 || !entries[1].Mode.IsDir() || entries[2].Target != "nowhere" {
			t.Errorf("listed %+v, %v", entries, err)
		}
	})
}

// writerFunc is called for each write, and fails it.
type writerFunc func()

func (f writerFunc) Write([]byte) (int, error) {
	f()
	return 0, io.ErrClosedPipe
}
