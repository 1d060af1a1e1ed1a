package rest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/api"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

const countSleepers = `cat /proc/[0-9]*/comm 2>/dev/null | grep -cx sleep`

func TestExec(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.create(api.CreateSandbox{Env: map[string]string{"A": "sandbox", "B": "sandbox"}})
	for _, c := range []struct {
		api.Exec
		want string
	}{
		{api.Exec{Cmd: `echo -n $(id -un) $PWD; echo -n oops >&2; exit 3`}, "3|user /workspace|oops"},
		{api.Exec{Cmd: `echo -n $A $B $C`, Env: map[string]string{"B": "own", "C": "own"}}, "0|sandbox own own|"},
		{api.Exec{Cmd: `echo -n $A $B $C`}, "0|sandbox sandbox|"},
		{api.Exec{Cmd: `mkdir sub; echo -n $(id -u) $HOME`, User: "root"}, "0|0 /root|"},
		{api.Exec{Cmd: `echo -n $(id -u):$(id -g) $PWD`, User: "4321", Cwd: "sub"}, "0|4321:4321 /workspace/sub|"},
		{api.Exec{Cmd: `wc -c`, Stdin: strings.Repeat("é", 500000)}, "0|1000000\n|"},
		{api.Exec{Cmd: `true`, Stdin: strings.Repeat("x", 1000000)}, "0||"},
		{api.Exec{Cmd: `cat`}, "0||"},
		{api.Exec{Args: []string{"printf", "%s", "$A; b"}}, "0|$A; b|"},
		{api.Exec{Args: []string{"no-such"}}, "127||no-such: no such file or directory\n"},
		{api.Exec{Cmd: `ulimit -n`, Rlimits: map[string]api.Rlimit{"nofile": {Soft: 99, Hard: 99}}}, "0|99\n|"},
	} {
		got := r.exec(id, c.Exec)
		same(t, fmt.Sprint(c.Cmd, c.Args), fmt.Sprintf("%d|%s|%s", got.ExitCode, got.Stdout, got.Stderr), c.want)
	}

	long := r.exec(id, api.Exec{Cmd: "seq 500000"})
	if !long.Truncated || !strings.HasPrefix(long.Stdout, "1\n2\n") || !strings.HasSuffix(long.Stdout, "\n500000\n") {
		t.Errorf("lost the head or the tail, or did not say so: %d bytes", len(long.Stdout))
	}
	testbed.Contains(t, long.Stdout, "2340319 bytes were truncated")
	whole := r.exec(id, api.Exec{Cmd: "yes | head -c 1048576"})
	same(t, "output at the cap", []any{whole.Truncated, len(whole.Stdout)}, []any{false, 1 << 20})

	r.sh(id, "sleep 600 &")
	late := r.exec(id, api.Exec{Cmd: "(setsid sleep 600 &); echo begun; trap '' TERM; sleep 600", TimeoutMS: 1500})
	same(t, "past the limit", []any{late.TimedOut, late.ExitCode, late.Stdout}, []any{true, 124, "begun\n"})
	same(t, "only the other command's sleeper is left", r.sh(id, countSleepers), "1")

	hog := r.create(api.CreateSandbox{MemoryMiB: 128})
	ended := r.exec(hog, api.Exec{Cmd: "head -c 1G /dev/zero | tail -n 1 >/dev/null"})
	same(t, "out of memory", []any{ended.ExitCode, ended.Limit}, []any{137, report.LimitMemory})
	refused(t, errOf(r.Get(t.Context(), hog)), api.NotFound, "memory")
	same(t, "its neighbour", r.sh(id, "echo runs"), "runs")
}

// live is a command on the stream, whose output is read as it comes.
type live struct {
	*bufio.Reader
	id int
	// wait drops the output that is left.
	wait func() (api.Exit, error)
}

func (r *rig) stream(ctx context.Context, id string, req api.StreamExec) live {
	output, w := io.Pipe()
	started := make(chan int, 2)
	var exit api.Exit
	go func() {
		var err error
		exit, err = r.Stream(ctx, id, req, func(c api.Command) { started <- c.ID }, w, w)
		started <- 0
		w.CloseWithError(err)
	}()
	return live{bufio.NewReader(output), <-started, func() (api.Exit, error) {
		_, err := io.Copy(io.Discard, output)
		return exit, err
	}}
}

func (l live) line() string {
	text, _ := l.ReadString('\n')
	return strings.TrimSpace(text)
}

func shell(line string) api.StreamExec { return api.StreamExec{Exec: api.Exec{Cmd: line}} }

func TestStream(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := r.create(api.CreateSandbox{})

	c := r.stream(ctx, id, api.StreamExec{Exec: api.Exec{Cmd: "cat", Stdin: "first\n"}, OpenStdin: true})
	testbed.Must(t, r.Running(id, c.id).Stdin(ctx, strings.NewReader("\xff\x00\n"), false))
	same(t, "input", []string{c.line(), c.line()}, []string{"first", "\xff\x00"})
	refused(t, r.Running(id, c.id).Resize(ctx, api.Terminal{Rows: 1, Cols: 1}), api.Invalid, "no terminal")
	testbed.Must(t, r.Running(id, c.id).Stdin(ctx, strings.NewReader(""), true))
	same(t, "at the input's end", sure(c.wait()).ExitCode, 0)
	refused(t, r.Running(id, c.id).Signal(ctx, "SIGTERM"), api.Conflict, "has ended")
	refused(t, r.Running(id, 99).Signal(ctx, "SIGTERM"), api.NotFound, "no command")

	c = r.stream(ctx, id, api.StreamExec{Exec: api.Exec{Cmd: "stty -echo; stty size; read; stty size; exec cat"}, Terminal: &api.Terminal{Rows: 24, Cols: 80}})
	same(t, "the terminal", c.line(), "24 80")
	testbed.Must(t, r.Running(id, c.id).Resize(ctx, api.Terminal{Rows: 50, Cols: 132}))
	testbed.Must(t, r.Running(id, c.id).Stdin(ctx, strings.NewReader("\nback\n"), false))
	same(t, "resized", []string{c.line(), c.line()}, []string{"50 132", "back"})
	testbed.Must(t, r.Running(id, c.id).Stdin(ctx, strings.NewReader("\x03"), false))
	same(t, "after Ctrl-C", sure(c.wait()).ExitCode, 130)

	c = r.stream(ctx, id, shell("trap 'exit 9' USR1; echo ready; while :; do sleep 0.05; done"))
	c.line()
	refused(t, r.Running(id, c.id).Stdin(ctx, strings.NewReader("x"), false), api.Conflict, "open_stdin")
	testbed.Must(t, r.Running(id, c.id).Signal(ctx, "SIGUSR1"))
	same(t, "after a signal", sure(c.wait()).ExitCode, 9)

	brief, leave := context.WithCancel(ctx)
	defer leave()
	r.stream(brief, id, shell("setsid sleep 600 & sleep 600"))
	go func() { _, _ = r.Exec(brief, id, api.Exec{Cmd: "sleep 600"}) }()
	eventually(t, "the commands run", func() bool { return r.sh(id, countSleepers) == "3" })
	leave()
	eventually(t, "they end with their clients", func() bool { return r.sh(id, countSleepers) == "0" })

	c = r.stream(ctx, id, shell("sleep 600"))
	sure(r.Delete(ctx, id))
	refused(t, errOf(c.wait()), api.Conflict, "deleted meanwhile")
	log := sure(r.Commands(ctx, id)).Items
	same(t, "the command that was cut off", []any{log[len(log)-1].Running, log[len(log)-1].ExitCode == nil}, []any{false, true})

	sure(r.stream(ctx, r.create(api.CreateSandbox{}), api.StreamExec{Exec: api.Exec{Cmd: "true"}, DeleteSandbox: true}).wait())
	same(t, "after delete_sandbox", r.server.Sandboxes.Count(), 0)
}

func TestLogsKeepNoValue(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	id := r.create(api.CreateSandbox{Name: "logged", Env: map[string]string{"A": "s3cret-of-all"}})
	own := map[string]string{"B": "s3cret's-own"}
	same(t, "the control", r.exec(id, api.Exec{Cmd: "echo $A $B; exit 4", Env: own}).Stdout, "s3cret-of-all s3cret's-own\n")
	r.exec(id, api.Exec{Args: []string{"true", own["B"]}, Env: own, User: "root"})
	output := r.raw("GET /v1/sandboxes/logged/output", "").body
	testbed.Contains(t, output, `"*** ***"`, "exit code 4")
	before := sure(r.Commands(ctx, id)).Items
	same(t, "the log", []any{len(before), before[0].Cmd, before[0].EnvNames, *before[0].ExitCode, before[1].User}, []any{2, "echo $A $B; exit 4", []string{"B"}, 4, "root"})

	seen := output + r.raw("DELETE /v1/sandboxes/logged", "").body + r.raw("GET /v1/sandboxes/logged/logs", "").body
	same(t, "after deletion", sure(r.Commands(ctx, "logged")).Items, before)
	var stored string
	for _, name := range []string{"log", "state.db", "state.db-wal"} {
		stored += string(sure(os.ReadFile(filepath.Join(r.home, name))))
	}
	same(t, "stored: the command, a value; shown: a value",
		[]bool{strings.Contains(stored, "exit 4"), strings.Contains(stored, "s3cret"), strings.Contains(seen, "s3cret")}, []bool{true, false, false})
}
