package e2e

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"cordon/internal/api"
	"cordon/internal/testbed"
)

// console is a user at a shell, with cordon on PATH.
type console struct{ *testbed.World }

// newConsole shuts the user's service down when the test ends.
func newConsole(w *testbed.World) console {
	w.Setenv("PATH", filepath.Dir(w.Cordon)+":"+os.Getenv("PATH"))
	// The test's context, which World's commands have, ends before its clean-up.
	like := w.Command(w.Cordon)
	w.T.Cleanup(func() {
		cmd := exec.Command(w.Cordon, "shutdown")
		cmd.Env, cmd.SysProcAttr = like.Env, like.SysProcAttr
		w.Output(cmd).Want(0)
	})
	return console{w}
}

func (c console) command(script string) *exec.Cmd {
	return c.Command("bash", "-e", "-o", "pipefail", "-c", script)
}

func (c console) sh(script string) testbed.Result {
	c.T.Helper()
	return c.Output(c.command(script))
}

// prints fails the test unless the script succeeds with exactly that standard output.
func (c console) prints(script, want string) {
	c.T.Helper()
	equal(c.T, script, c.sh(script).Want(0).Stdout, want)
}

// until waits for a condition of the shell's.
func (c console) until(condition string) {
	c.T.Helper()
	c.sh("until " + condition + "; do test $SECONDS -lt 60; sleep 0.05; done").Want(0)
}

// started returns once a script has printed its first line.
func (c console) started(script string) (*exec.Cmd, *bufio.Reader) {
	c.T.Helper()
	cmd := c.command(script)
	pipe, err := cmd.StdoutPipe()
	testbed.Must(c.T, err)
	testbed.Must(c.T, cmd.Start())
	out := bufio.NewReader(pipe)
	_, err = out.ReadString('\n')
	testbed.Must(c.T, err)
	return cmd, out
}

// documented returns the shell lines of the first example after a heading of docs/sandboxes.md.
func documented(t *testing.T, heading string) string { return documentedIn(t, "sandboxes.md", heading) }

func documentedIn(t *testing.T, name, heading string) string {
	page, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", name))
	testbed.Must(t, err)
	_, text, _ := strings.Cut(string(page), "# "+heading+"\n")
	_, text, _ = strings.Cut(text, "```sh\n")
	text, _, found := strings.Cut(text, "```")
	if !found {
		t.Fatalf("no example under %q", heading)
	}
	return text
}

func TestSandboxesComeAndGo(t *testing.T) {
	c := newConsole(world(t))
	c.prints("cordon shutdown; cordon ls -q; cordon ls --json; cordon rm -f box", "[]\n")
	c.sh("cordon logs box").Want(1, "no sandbox")
	c.sh("cordon exec box -- true").Want(125, "no sandbox")
	equal(t, "sandboxes on disk", c.Scratch(), []string(nil))

	files{"README.md": "one\ntwo\n"}.Write(t, c.Dir)
	c.prints(documented(t, "Sandboxes from the command line"), "42\nbox\ndeny\n2 README.md\n")

	c.prints(`cordon run -d -n a --label team=x -e A=1 -w /tmp/w -m 256M --copy README.md:/tmp/in/ --mkdir /tmp/gone/x --rm /tmp/gone base -- sh -c '
		trap "echo stopped; exit" TERM; printf "\033[2Jfirst\n"; echo second >&2; sleep 600 & wait'`, "a\n")
	c.prints(`cordon exec a -- sh -c 'echo $A $PWD $(id -un) /tmp/in/* /tmp/gone*'`, "1 /tmp/w user /tmp/in/README.md /tmp/gone*\n")
	c.sh("cordon run -q -n a --no-net base -- true").Want(125, "another policy", "egress: public")
	reused := c.sh("cordon run -q -n a --net public -m 1G -e A=2 base -- printenv A").Want(0, "reused", "egress: public", "without --memory")
	equal(t, "on a reused sandbox", reused.Stdout, "2\n")
	var listed []api.Sandbox
	testbed.Must(t, json.Unmarshal([]byte(c.sh("cordon ls --json --label team").Want(0).Stdout), &listed))
	if len(listed) != 1 || listed[0].MemoryMiB != 256 || listed[0].ExpiresAt != nil {
		t.Errorf("listed %+v", listed)
	}
	c.sh("cordon ls; cordon ls --format json").Want(0, "a running base public", "team=x", `"status": "Running"`)
	c.until("cordon logs a --source stderr | grep second")
	c.sh("cordon run -d -n a -- no-such-program").Want(127, "could not run")
	c.prints("cordon logs a --grep first --show-id | cut -d' ' -f2; cordon logs a --since 1h --source stdout --tail 1; cordon logs a --until 1h", "first\n2\n")

	c.sh("cordon verify a").Want(1, "open")
	c.prints("cordon egress --lock a allow "+testbed.PublicName, "allow "+testbed.PublicName+" (locked)\n")
	c.sh("cordon egress a public").Want(1, "lock")
	c.sh("cordon exec a -- getent hosts "+testbed.OtherName+" || cordon egress a").Want(0, testbed.OtherName+" 53 dns", "refused")
	c.sh("cordon verify a; cordon verify --json").Want(0, "filtered:", `"state": "filtered"`)

	c.sh("cordon rm a").Want(1, "--force")
	follower, followed := c.started("cordon logs -f --grep 'first|stopped' a")
	c.prints("cordon create -n a --label team=y --replace-with-timeout 1m --max-duration 1h", "a\n")
	rest, _ := io.ReadAll(followed)
	testbed.Must(t, follower.Wait())
	equal(t, "followed", string(rest), "stopped\n")
	c.sh("cordon rm --label team=x; cordon rm --label team=y missing").Want(1, "removed a", "missing")

	c.sh("cordon run --max-duration 1 -- sleep 600").Want(124, "deadline")
	killed, _ := c.started("exec cordon run -- sh -c 'echo up; sleep 600'")
	c.prints("cordon ls -q | wc -l", "1\n")
	testbed.Must(t, killed.Process.Kill())
	_ = killed.Wait()
	c.until(`test -z "$(cordon ls -q)"`)
}

func TestCommandsAndFilesPassExactly(t *testing.T) {
	c := newConsole(world(t))
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	files{"src/data": string(data), "src/sub/run": "#!/bin/sh\necho ran\n"}.Write(t, c.Dir)
	c.sh("cordon create -n a --no-net; cordon create -n b --no-net").Want(0)

	r := c.sh("cordon exec a -- sh -c 'cat; echo apart >&2; exit 7' <src/data").Want(7)
	equal(t, "streams", []any{r.Stdout == string(data), r.Stderr}, []any{true, "apart\n"})
	c.sh("cordon exec a -- no-such-program").Want(127)
	c.sh("cordon exec --timeout 1 a -- sleep 600").Want(124, "timed out")
	c.prints("CORDON_ENV=A=1 CORDON_EXEC_ENV=$'B=2\\nC=3' cordon exec --rlimit nofile=77 -u root a -- sh -c 'echo $A $B $C $(ulimit -n) $(id -u)'", "2 3 77 0\n")
	c.prints("cordon exec a -- head -n1 < <(yes); echo 'echo shell' | cordon exec a", "y\nshell\n")
	c.sh("cordon exec a -- yes | head -n1").Want(128 + int(syscall.SIGPIPE))
	interrupted, _ := c.started(`exec cordon exec a -- sh -c 'trap "exit 9" INT; echo up; while :; do sleep 1; done'`)
	testbed.Must(t, interrupted.Process.Signal(syscall.SIGINT))
	_ = interrupted.Wait()
	equal(t, "exit code after Ctrl-C", interrupted.ProcessState.ExitCode(), 9)

	c.prints(`cordon cp src a:/tmp; cordon cp a:/tmp/src b:/tmp/new; cordon exec b -- /tmp/new/sub/run
		cordon cp b:/tmp/new back; diff -r src back
		mkdir into; cordon cp b:/tmp/new/. into; diff -r src into
		cordon cp src/sub/run a:/tmp/renamed; cordon cp a:/tmp/renamed into; cmp src/sub/run into/renamed
		cordon cp a:/tmp/src/data /dev/stdout | cmp - src/data`, "ran\n")
	c.sh("cordon cp a:/missing .").Want(1, "missing")
	c.sh("cordon cp a:/tmp/src src/data").Want(1, "over the file")
	c.sh("cordon cp a:/tmp/renamed nowhere/").Want(1, "no folder")
	c.sh("cordon cp a:/tmp/src a:/tmp/src/sub").Want(1, "into itself")
	c.sh(`cordon exec a -- sh -c 'mkdir out; cd out; touch tool; chmod 6755 tool; ln -s tool near; ln -s ../src far'
		cordon cp a:/workspace/out .; test -x out/near -a ! -u out/tool -a ! -g out/tool -a ! -L out/far`).Want(0, "left out out/far")
	c.prints("cordon rm -q a b; cordon ls -q", "") // Without -f, so no command was left running.
}

func TestOnATerminal(t *testing.T) {
	c := newConsole(world(t))
	c.sh("cordon create -n a --no-net").Want(0)
	keyboard, tty, before := openTerminal(t)

	watchdog := time.AfterFunc(2*time.Minute, func() { _, _ = tty.WriteString("\x00") })
	defer watchdog.Stop()
	screen := bufio.NewReader(keyboard)
	sees := func(want string) (seen string) {
		t.Helper()
		for !strings.HasSuffix(seen, want) {
			b, err := screen.ReadByte()
			if err != nil || b == 0 {
				t.Fatalf("no %q in %q: %v", want, seen, err)
			}
			seen += string(b)
		}
		return seen
	}
	types := func(keys string) {
		_, err := keyboard.WriteString(keys)
		testbed.Must(t, err)
	}
	start := func(script string) *exec.Cmd {
		cmd := c.command("exec " + script)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		testbed.Must(t, cmd.Start())
		return cmd
	}
	ends := func(cmd *exec.Cmd, code int) {
		t.Helper()
		_ = cmd.Wait()
		equal(t, "exit code", cmd.ProcessState.ExitCode(), code)
		if after, err := term.GetState(int(tty.Fd())); err != nil || *after != *before {
			t.Errorf("the terminal was not restored: %v", err)
		}
	}

	shell := start("cordon exec a")
	sees("$ ")
	types(`stty size; printf '\033[1m%s\n' bold` + "\r")
	sees("31 101\r\n\x1b[1mbold")
	types(`echo wai''ting; until test "$(stty size)" = '40 120'; do sleep 0.05; done; sh -c 'echo re""sized; exec sleep 600'` + "\r")
	sees("waiting") // Not at a prompt, where readline may write the old size back.
	testbed.Must(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 40, Cols: 120}))
	sees("resized")
	types("\x03")
	sees("$ ")
	types("exit $?\r")
	ends(shell, 130)

	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGHUP: 125} {
		waiting := start("cordon exec a -- sh -c 'echo waiting; sleep 600'")
		sees("waiting")
		testbed.Must(t, waiting.Process.Signal(signal))
		ends(waiting, code)
	}

	ends(start(`cordon exec --no-tty a -- sh -c 'cat; printf "from \033]0;title\007\033[2Jhere" >&2'`), 0)
	if seen := sees("from "); strings.Contains(sees("here"), "\x1b") {
		t.Errorf("an escape sequence reached the screen after %q", seen)
	}
}
