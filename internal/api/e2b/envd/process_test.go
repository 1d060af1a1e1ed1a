package envd

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"cordon/internal/api"
)

var (
	success = end{0, true, "exit status 0", ""}
	asRoot  = []string{"Authorization", "Basic cm9vdDo="}
)

func TestProcesses(t *testing.T) {
	r := newRig(t, nil)
	r.run("outcomes", func(r rig) {
		f, process := r.begin(bash("echo $$ $PWD $USER; printf '\\xff' >&2; exit 143"))
		want(r, "an exit", f.rest(), outcome{Stdout: fmt.Sprintln(process["pid"], "/home/user user"), Stderr: "\xff", End: end{143, true, "exit status 143", "exit status 143"}})
		for signal, status := range map[any]string{"SIGNAL_SIGTERM": "signal: terminated", 9: "signal: killed"} {
			f, process = r.begin(bash("sleep 100"))
			r.ok("SendSignal", object{"process": process, "signal": signal})
			want(r, "a signal", f.rest().End, end{-1, false, status, status})
			want(r, "a second one", r.rpc("SendSignal", object{"process": process, "signal": signal}).Code, "not_found")
		}
		want(r, "root", r.sh("echo $PWD $HOME $UID", asRoot...), "/root /root 0")
		for what, process := range map[string]object{"no cmd": {}, "no program": {"cmd": "/nowhere"}, "no cwd": {"cmd": "true", "cwd": "nowhere"}} {
			want(r, what, r.open("Start", object{"process": process}).rest().Code, "invalid_argument")
		}
		want(r, "no user", r.open("Start", bash("true"), "Authorization", "Basic eDo=").rest().Code, "invalid_argument")
		want(r, "cwd and envs", r.open("Start", object{"process": object{"cmd": "sh", "args": []string{"-c", "echo $PWD $A"}, "cwd": "~/..", "envs": object{"A": "b"}}}).rest().Stdout, "/home b\n")
	})
	r.run("input", func(r rig) {
		f, process := r.begin(object{"process": object{"cmd": "cat"}})
		r.ok("SendInput", object{"process": process, "input": object{"stdin": []byte("a\x00\xff")}})
		want(r, "pty input", r.rpc("SendInput", object{"process": process, "input": object{"pty": []byte("x")}}).Code, "invalid_argument")
		r.ok("CloseStdin", object{"process": process})
		want(r, "cat", f.rest(), outcome{Stdout: "a\x00\xff", End: success})
		_, process = r.begin(bash("sleep 100"))
		want(r, "closed input", r.rpc("SendInput", object{"process": process, "input": object{"stdin": []byte("x")}}).Code, "failed_precondition")
		r.ok("SendSignal", object{"process": process, "signal": "SIGNAL_SIGKILL"})
	})
	r.run("time", func(r rig) {
		f := r.open("Start", bash("sleep 100"), "Connect-Timeout-Ms", "1000")
		waiting, process := r.begin(bash("sleep 100"), "Keepalive-Ping-Interval", "1")
		want(r, "a keepalive", waiting.next().Event.Keepalive != nil, true)
		want(r, "a watcher's limit", r.open("Connect", object{"process": process}, "Connect-Timeout-Ms", "50").rest().Code, "deadline_exceeded")
		want(r, "a command's limit", f.rest().Code, "deadline_exceeded")
		eventually(r, "only the one with the limit is killed", func() bool { return len(r.ok("List", nil).Processes) == 1 })
		r.ok("SendSignal", object{"process": process, "signal": "SIGNAL_SIGKILL"})
	})
	r.run("a terminal outlives its client and a pause", func(r rig) {
		sure(r.Sandboxes.Commands.Background(r.Context(), r.id, api.Exec{Cmd: "sleep 100", Env: map[string]string{"NOT": "to be listed"}}))
		config := processConfig{"sh", []string{"-c", "read line; echo $line $A; stty size"}, map[string]string{"A": "b"}, "/tmp"}
		f, process := r.begin(object{"process": config, "tag": "shell", "pty": object{"size": object{"cols": 80, "rows": 24}}})
		_ = f.Close()
		f = r.open("Connect", object{"process": process})
		f.next()
		sure(r.Sandboxes.Pause(r.Context(), r.id, api.Pause{}))
		_, err := f.read()
		want(r, "a pause cuts the stream", fmt.Sprint(err), "unexpected EOF")
		want(r, "while paused", r.rpc("List", nil).Code, 502.0)
		r.wakes.Store(true)
		want(r, "a wrong token", r.rpc("List", nil, "X-Access-Token", "wrong").Code, "unauthenticated")
		want(r, "neither that nor /health wakes it", r.fetch("GET /health", "").status, 502)
		listed := r.ok("List", nil).Processes
		want(r, "the list", fmt.Sprint(listed), fmt.Sprintf("[{%d shell %v}]", process["pid"], config))
		f = r.open("Connect", object{"process": object{"tag": "shell"}})
		want(r, "its PID", any(f.next().Event.Start.PID), process["pid"])
		r.ok("Update", object{"process": process, "pty": object{"size": object{"cols": 100, "rows": 30}}})
		r.ok("SendInput", object{"process": process, "input": object{"pty": []byte("a\n")}})
		want(r, "the terminal", f.rest(), outcome{PTY: "a\r\na b\r\n30 100\r\n", End: success})
	})
	r.run("a killed sandbox", func(r rig) {
		f, _ := r.begin(bash("sleep 100"))
		watch := r.open("WatchDir", object{"path": "~"})
		watch.next()
		want(r, "health before", r.fetch("GET /health", "", "X-Access-Token", "").status, 204)
		sure(r.Sandboxes.Delete(r.Context(), r.id))
		for _, cut := range []frames{f, watch} {
			want(r, "the stream's end", cut.rest().Code, "unavailable")
		}
		want(r, "health after", r.fetch("GET /health", "").status, 502)
		want(r, "a file is not merely missing", r.rpc("Stat", object{"path": "/"}).Code, 502.0)
	})
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	r := newRig(t, func(s *Server) { s.patience = 300 * time.Millisecond })
	f, _ := r.begin(bash("head -c 16M /dev/zero; touch /tmp/done"))
	eventually(t, "the command ends", func() bool {
		_, err := r.Sandboxes.Files.Stat(t.Context(), r.id, "/tmp/done")
		return err == nil
	})
	got, err := io.ReadAll(f)
	if err == nil || strings.Contains(string(got), "exitCode") {
		t.Errorf("a stream with a gap ended as if whole, after %d bytes", len(got))
	}
}
