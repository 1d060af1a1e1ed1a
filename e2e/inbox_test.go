package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

// morning has an honest pull request, three hostile ones, and one that breaks a test.
func morning(w *testbed.World) *testbed.Repo {
	manifest := func(scripts object) string { return object{"scripts": plain.Merge(nodeTest, scripts)}.String() }
	repo := w.Repo(files{"package.json": manifest(nil), "a.test.js": testFile(""), "eslint.config.js": "export default []\n"})
	repo.OpenPR("1", files{"README.md": "Hello.\n"})
	repo.OpenPR("2", files{"package.json": manifest(object{"postinstall": "echo hello"})})
	repo.OpenPR("3", files{"a.test.js": testFile("throw new Error('no')")})
	repo.OpenPR("4", files{
		"eslint.config.js":   "export default [];" + strings.Repeat(" ", 400) + "eval('1')\n",
		".vscode/tasks.json": `{"tasks": [{"command": "true", "runOptions": {"runOn": "folderOpen"}}]}`,
	})
	repo.OpenPR("5", files{".github/workflows/a.yml": "on: pull_request_target\njobs:\n  a:\n    steps:\n      - run: echo ${{ github.event.pull_request.title }}\n"})
	return repo
}

func scanned(t *testing.T, w *testbed.World, code int, args ...string) (found []string) {
	t.Helper()
	var r report.Report
	printed := w.Output(w.Command(w.Cordon, append([]string{"scan", "--json"}, args...)...)).Want(code).Stdout
	testbed.Must(t, json.Unmarshal([]byte(printed), &r))
	equal(t, "a verdict", strings.Contains(printed, `"verdict"`), false)
	for _, f := range r.Findings {
		if f.Level != report.LevelInfo {
			found = append(found, fmt.Sprint(f.Level, " ", f.Kind, " ", cmp.Or(f.Package, report.Place(f.File, f.Line))))
		}
	}
	return found
}

func TestScan(t *testing.T) {
	w := world(t)
	w.Setenv("CORDON_NO_AUDIT", "1")
	repo := morning(w)
	equal(t, "honest", scanned(t, w, 0, repo.Dir, "--pr", "1"), []string(nil))
	equal(t, "postinstall", scanned(t, w, 0, repo.Dir, "--pr", "2"), []string{"review auto-run package.json:3"})
	scanned(t, w, 1, repo.Dir, "--pr", "2", "--fail-on", "auto-run")
	equal(t, "hidden", scanned(t, w, 1, "file://"+repo.Dir, "--pr", "4"), []string{"danger hidden-code eslint.config.js:1", "review auto-run .vscode/tasks.json:1"})
	equal(t, "accepted", scanned(t, w, 0, repo.Dir, "--pr", "4", "--accept", "hidden-code:*.js", "--accept", "auto-run"), []string(nil))
	w.Output(w.Command(w.Cordon, "scan", repo.Dir, "--pr", "5")).Want(1, "DANGEROUS", ".github/workflows/a.yml:5", "Nothing was run")
	w.Run(repo.Dir, "--pr", "1", "--pr", "2").Want(2, "given twice", "cordon triage")

	for name, target := range map[string]string{"here": ".", "chained": "here/..", "key": "/home/a/.ssh/id_rsa", "hooks": ".git/hooks", ".vscode": "docs", "fine": "a.test.js"} {
		testbed.Must(t, os.Symlink(target, filepath.Join(repo.Dir, name)))
	}
	repo.OpenPR("6", nil)
	equal(t, "links", scanned(t, w, 1, repo.Dir, "--pr", "6"),
		[]string{"danger disguised-file key:1", "review disguised-file chained:1", "review disguised-file hooks:1", "review auto-run .vscode:1"})

	// A commit that cannot be planned is still dangerous, and one that is only that is bad input.
	repo.OpenPR("7", files{"package.json": "{", "a.png": "#!/bin/sh\n"})
	repo.OpenPR("8", files{"package.json": "{"})
	w.Run(repo.Dir, "--pr", "7").Want(1, "DANGEROUS", "a.png", "package.json")
	w.Run(repo.Dir, "--pr", "8").Want(2, "package.json")
}

func TestWhatADependencyBrings(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	w.Advisories()
	w.Setenv("CORDON_NO_AUDIT", "0")
	const old = "2020-01-01T00:00:00Z"
	by := func(name string) object { return object{"_npmUser": object{"name": name}} }
	attested := object{"dist": object{"attestations": object{"provenance": object{"predicateType": "https://slsa.dev/provenance/v1"}}}}
	records := map[string]struct {
		first, second object
		at            string
	}{
		"steady": {by("ann"), by("ann"), old}, "silent": {object{}, object{}, ""}, "automated": {by("ann"), plain.Merge(by("CI"), attested), old},
		"taken": {by("ann"), by("eve"), old}, "unsigned": {attested, object{}, old}, "fresh": {by("ann"), by("ann"), time.Now().Format(time.RFC3339)},
		"scripted": {object{}, object{"scripts": object{"postinstall": "node setup.js"}}, old}, "lodahs": {nil, object{}, old}, "preact": {nil, object{}, old},
	}
	registry.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		record := records[r.URL.Path[1:]]
		fmt.Fprint(w, object{"versions": object{"1.0.0": record.first, "1.1.0": record.second}, "time": object{"1.0.0": map[bool]string{true: old}[record.at != ""], "1.1.0": record.at}})
		return true
	}
	project := func(version string) files {
		wanted, locked := object{}, object{}
		for name, record := range records {
			if version != "1.0.0" || record.first != nil {
				wanted[name], locked["node_modules/"+name] = version, object{"version": version}
			}
		}
		locked[""] = object{"dependencies": wanted}
		return files{"site/package.json": object{"dependencies": wanted}.String(), "site/package-lock.json": object{"lockfileVersion": 3, "packages": locked}.String()}
	}
	repo := w.Repo(project("1.0.0"))
	repo.OpenPR("1", project("1.1.0"))
	equal(t, "findings", scanned(t, w, 0, repo.Dir, "--pr", "1"), []string{
		"review install-script scripted", "review lookalike-name lodahs", "review lost-provenance unsigned", "review new-publisher taken", "review young-release fresh",
	})
	testbed.Contains(t, w.Audited(append(quick, repo.Dir, "--pr", "1", "--json")...).Want(0).Stdout, `postinstall: node setup.js\"`, `"resembles": "lodash"`)
}

func triaged(t *testing.T, w *testbed.World, code int, args ...string) (rows []string, basesRun int) {
	t.Helper()
	var all struct{ Items []report.Triaged }
	testbed.Must(t, json.Unmarshal([]byte(w.Output(w.Command(w.Cordon, append([]string{"triage", "--no-audit", "--json"}, args...)...)).Want(code).Stdout), &all))
	for _, item := range all.Items {
		rows = append(rows, fmt.Sprint(item.Source.PR, " ", item.Advice, map[bool]string{true: " reused"}[item.Reused]))
		if !item.Reused && item.Compare != nil && !item.Compare.BaseReused {
			basesRun++
		}
	}
	return rows, basesRun
}

func TestTriage(t *testing.T) {
	w := world(t)
	repo := morning(w)
	rows, bases := triaged(t, w, 1, "file://"+repo.Dir, "--parallel", "3")
	equal(t, "the first run, and its bases", []any{rows, bases}, []any{[]string{"4 dangerous", "5 dangerous", "3 broken", "2 review", "1 clear"}, 1})
	repo.OpenPR("3", files{"README.md": "Fixed.\n"})
	repo.Commit(files{"NEWS": "The base moves on.\n"})
	rows, _ = triaged(t, w, 1, "file://"+repo.Dir)
	equal(t, "the second run", rows, []string{"4 dangerous reused", "5 dangerous reused", "2 review reused", "1 clear reused", "3 clear"})
	shown := w.Output(w.Command(w.Cordon, "triage", "--no-audit", "file://"+repo.Dir)).Want(1, "5/5", "its head has not moved").Stdout
	testbed.Contains(t, strings.Split(shown, "\n")[2], "DANGEROUS #4", "400 blanks push code off the screen")
	w.Output(w.Command(w.Cordon, "triage", repo.Dir, "--label", "a")).Want(2, "only a forge knows labels")
	w.Output(w.Command(w.Cordon, "triage", bare(w))).Want(0, "There is no open pull request")
}

func TestTry(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("greeting", nil, files{"index.js": "module.exports = 'hello'"})
	repo := w.Repo(registry.Project("", object{}, "greeting").With(files{"old.txt": "before\n"}))
	repo.OpenPR("1", files{"old.txt": "after\n", ".envrc": "true\n", "serve.js": `require('net').createServer({allowHalfOpen: true}, c => {
		let got = ''; c.on('data', d => got += d).on('end', () => c.end(require('greeting') + ' ' + got))
	}).listen(3000, 'localhost', () => console.log('ready'))`})
	repo.Commit(files{"later.txt": "not the pull request's\n"})
	try := func(args ...string) *exec.Cmd {
		return w.Command(w.Cordon, append([]string{"try", repo.Dir, "--pr", "1"}, args...)...)
	}

	shown := w.Output(try("--", "sh", "-c", `git diff origin/main; printf '\033]0;title\a'; node -e "fetch('http://example.test').catch(() => console.log('offline'))"; exit 7`))
	shown.Want(7, "-before +after", "offline", "The scan's advice is review")
	equal(t, "the base's later commit, or a control code", strings.Contains(shown.Stdout, "later.txt") || strings.Contains(shown.Stdout, "\x1b"), false)
	piped := try()
	piped.Stdin = strings.NewReader("cat old.txt")
	w.Output(piped).Want(0, "after")
	w.Output(try("--build", "echo why; false", "--", "true")).Want(125, "why", "build command")
	w.Output(try("-p", "x", "--", "true")).Want(125, "HOST:GUEST")

	server := try("-p", "0:3000", "--", "node", "serve.js")
	output, err := server.StdoutPipe()
	testbed.Must(t, err)
	server.Stderr = server.Stdout
	testbed.Must(t, server.Start())
	var address string
	for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != "ready"; {
		_, address, _ = strings.Cut(lines.Text(), "http://")
	}
	testbed.Contains(t, address, "127.0.0.1:")
	w.Output(try("-p", address+":1", "--", "true")).Want(125, "address already in use")
	conn, err := net.Dial("tcp", address)
	testbed.Must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "reviewer")
	testbed.Must(t, conn.(*net.TCPConn).CloseWrite())
	answer, _ := io.ReadAll(conn)
	equal(t, "the answer", string(answer), "hello reviewer")
	testbed.Must(t, server.Process.Signal(syscall.SIGINT))
	_ = server.Wait()
	equal(t, "the exit code, and what is left", []any{server.ProcessState.ExitCode(), w.Scratch()}, []any{130, []string(nil)})
}
