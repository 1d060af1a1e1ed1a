package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestShellAfterAFailure(t *testing.T) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		w := world(t)
		w.Run(bare(w), "--shell").Want(2, "--shell needs a terminal")
		useShell(t, w, func() {})
	})
	t.Run("on a service", func(t *testing.T) {
		h := serveQueue(world(t))
		useShell(t, h.user(), func() {
			adopted, err := h.List(t.Context(), "", "check")
			if err != nil || len(adopted) != 1 {
				t.Fatalf("adopted are %v, %v", adopted, err)
			}
			h.answers("POST /v1/sandboxes/"+adopted[0].ID+"/egress", `{"mode": "public"}`, 409)
		})
		h.answers("GET /v1/sandboxes", "", 200, `"items":[]`)
	})
}

// useShell fails the install stage, which could reach a server, and calls meanwhile at the prompt.
func useShell(t *testing.T, w *testbed.World, meanwhile func()) {
	server := strings.Replace(w.Registry().URL, "http://127.0.0.1", "host.cordon.internal", 1)
	reach := "curl -s -m 20 -o /dev/null " + server + " && echo rea''ched || echo ref''used"
	keyboard, tty, before := openTerminal(t)

	var stdout strings.Builder
	check := w.Command(w.Cordon, "check", "--no-audit", "--shell", "--json", w.Repo(files{"sub/file": ""}).Dir+"/sub",
		"--allow", server, "--env", "A=set", "--test", "true", "--install", reach+"; echo left >behind; exit 5")
	check.Stdin, check.Stdout, check.Stderr = tty, &stdout, tty
	check.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testbed.Must(t, check.Start())
	defer time.AfterFunc(3*time.Minute, func() { _, _ = tty.WriteString("\x00") }).Stop()
	screen := bufio.NewReader(keyboard)
	// talk types the keys, and then reads each text in turn.
	talk := func(keys string, texts ...string) {
		t.Helper()
		_, err := keyboard.WriteString(keys)
		testbed.Must(t, err)
		for _, text := range texts {
			for seen := ""; !strings.HasSuffix(seen, text); {
				b, err := screen.ReadByte()
				if err != nil || b == 0 {
					t.Fatalf("no %q in %q: %v", text, seen, err)
				}
				seen += string([]byte{b})
			}
		}
	}
	talk("", "│ reached", "can now write to your terminal", "install stage", "$ ")
	meanwhile()
	talk("echo $A $PWD $(cat behind) $(stty size); "+reach+"\r", "set /workspace/sub left 31 101", "refused")
	// Not at a prompt, where readline may write the old size back.
	talk(`echo wai''ting; until test "$(stty size)" = '40 120'; do sleep 0.05; done; sh -c 'echo re""sized; exec sleep 600'`+"\r", "waiting")
	testbed.Must(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 40, Cols: 120}))
	talk("", "resized")
	talk("\x03", "$ ")
	talk("sleep 600 & exit 0\r")

	_ = check.Wait()
	var r report.Report
	testbed.Must(t, json.Unmarshal([]byte(stdout.String()), &r))
	equal(t, "the outcome", []any{check.ProcessState.ExitCode(), r.Reason, r.SandboxDeleted}, []any{1, "the install command exited with code 5", true})
	if after, err := term.GetState(int(tty.Fd())); err != nil || *after != *before || strings.Contains(stdout.String(), "open a shell") {
		t.Errorf("the terminal was not restored (%v), or the shell failed: %q", err, r.Warnings)
	}
}

// openTerminal makes one of 31 rows and 101 columns, and returns its settings too.
func openTerminal(t *testing.T) (keyboard, tty *os.File, settings *term.State) {
	keyboard, tty, err := pty.Open()
	testbed.Must(t, err)
	t.Cleanup(func() { _, _ = tty.Close(), keyboard.Close() })
	testbed.Must(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 31, Cols: 101}))
	settings, err = term.GetState(int(tty.Fd()))
	testbed.Must(t, err)
	return keyboard, tty, settings
}
