package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

func TestPullRequestPasses(t *testing.T) {
	t.Parallel()
	testbed.EachUser(t, func(t *testing.T, w *testbed.World) {
		registry := w.Registry()
		registry.Publish("@scope/plain", nil, files{"index.js": "module.exports = 42"})
		registry.Publish("built", object{"scripts": object{"postinstall": "echo 'module.exports = 1' > index.js"}}, files{})
		scripts := object{"test": "node --test", "postinstall": "echo postinstall >> log", "prepare": "echo prepare >> log"}
		repo := w.Repo(registry.Project("", scripts, "@scope/plain", "built").With(files{".gitattributes": "*.test.js export-ignore\n"}))
		head := repo.OpenPR("7", files{"a.test.js": testFile(`
			assert.equal(require('@scope/plain') + require('built'), 43)
			assert.equal(fs.readFileSync('log', 'utf8'), 'postinstall\nprepare\n')
			assert.notEqual(process.getuid(), 0)
			console.log(String(require('child_process').execSync('git rev-parse HEAD && git diff --exit-code')))
			await assert.rejects(fetch('https://phone-home.invalid/'))`)})

		r := w.Check(report.Passed, repo.Dir, "--pr", "7", "--head", head, "--memory", "1G")
		equal(t, "source", r.Source, report.Source{Repo: repo.Dir, PR: 7, Head: head, Base: repo.Git("rev-parse", "main")})
		equal(t, "stages", statuses(r), "ok ok ok ok")
		equal(t, "tests", r.Tests, &report.Tests{Passed: 1, Failures: []report.Failure{}, Runners: []string{"node:test"}, Structured: true})
		equal(t, "packages", r.Packages, 2)
		equal(t, "scripts", r.InstallScripts, []string{"built@1.0.0"})
		equal(t, "memory", r.Engine.Limits.MemoryMiB, int64(1024))
		equal(t, "install's egress", r.Stages[install].Egress, &policy.Policy{Mode: policy.Allowlist, Allow: []string{"@npm"}})
		equal(t, "test's egress", r.Stages[tests].Egress, &policy.Policy{Mode: policy.Deny})
		for _, stage := range r.Stages[install:] {
			equal(t, stage.Name+"'s proof", stage.Proof.State, report.Filtered)
		}
		equal(t, "refused", r.Refused(), []report.Decision{
			{Stage: "test", Host: "phone-home.invalid", Port: 53, Protocol: "dns", Reason: "the policy does not allow it", Count: 1},
		})
		testbed.Contains(t, r.Stages[tests].OutputTail, head)
		testbed.Contains(t, strings.Join(r.Canary.Searched, " "), "git_config", "files", "env", "report")
		equal(t, "note", r.Note, report.Note{By: "template", Text: "The advice is review; against the base, 1 host is new. " +
			"The check passed: the tests report 1 passed, 0 failed and 0 skipped. " +
			"The code tried to reach 1 destination during test, and was refused; isolation was proved before each stage, and the canary was not found."})
		equal(t, "left on disk", w.Scratch(), []string(nil))

		equal(t, "processors, with or without a cgroup", r.Engine.Limits.CPUs, min(2, runtime.NumCPU()))
	})
}

// Scripts rely on these names, so they are spelled out apart from the Go types.
func TestJSONFieldNames(t *testing.T) {
	w := world(t)
	repo := w.Repo(w.Registry().Project("", nodeTest))
	repo.OpenPR("1", files{"a.test.js": testFile(`await fetch('http://x.invalid')`)})
	var document any
	testbed.Must(t, json.Unmarshal([]byte(w.Run(repo.Dir, "--pr", "1", "--json").Want(1).Stdout), &document))
	have := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		have[path] = true
		list, _ := value.([]any)
		for _, item := range list {
			walk(path, item)
		}
		fields, _ := value.(map[string]any)
		for name, field := range fields {
			walk(path+"."+name, field)
		}
	}
	walk("", document)
	for path := range strings.FieldsSeq(`schema verdict reason source.repo source.pr source.head source.base settings.from
		engine.name engine.limits.memory_mib engine.limits.disk_mib engine.limits.processes engine.limits.timeout_s engine.limits.output_mib
		stages.name stages.status stages.command stages.exit_code stages.duration_ms stages.cached stages.output_tail
		stages.egress.mode stages.egress.allow stages.proof.state stages.proof.detail
		stages.proof.control_arrived stages.proof.name_refused stages.proof.address_refused
		durations_ms.create durations_ms.copy durations_ms.canary durations_ms.audit durations_ms.note durations_ms.total packages install_scripts
		tests.files tests.passed tests.failed tests.skipped tests.failures.name tests.failures.message tests.runners
		network.stage network.host network.port network.protocol network.allowed network.reason network.count network_dropped
		canary.found canary.searched warnings note.text note.by sandbox_deleted`) {
		if !have["."+path] {
			t.Errorf("the report has no %s", path)
		}
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	script := func(test string) files {
		return files{"package.json": object{"scripts": object{"test": test}}.String()}
	}
	failing := files{"a.test.js": testFile("assert.equal(1, 2)")}
	toGo := files{"package.json": "{}", "go.mod": "module m\n"}
	const brokenSuite = "FAIL ./b.test.js\n  ● Test suite failed to run\n\n    SyntaxError\n\nTest Suites: 1 failed, 1 passed, 2 total\nTests:       1 passed, 1 total\n"
	for name, c := range map[string]struct {
		base, pr files
		flags    []string
		verdict  report.Verdict
		reason   string
		stages   string
	}{
		"the exit code hides a failure":       {script("node --test || true"), failing, nil, report.Failed, "1 of 1 tests failed", "ok skipped skipped failed"},
		"no test runs, with code 1":           {script("node --test; exit 1"), nil, nil, report.Inconclusive, "no test ran", "ok skipped skipped failed"},
		"unreadable output, code 0":           {script("echo fine"), files{"x": ""}, nil, report.Passed, "", "ok skipped skipped ok"},
		"unreadable output, code 1":           {script("exit 1"), nil, nil, report.Failed, "exited with code 1", "ok skipped skipped failed"},
		"the PR empties the script":           {script("node --test"), script("echo fine"), nil, report.Inconclusive, "changed the test script", "ok skipped skipped ok"},
		"the PR replaces npm's shell":         {script("exit 1"), files{".npmrc": "script-shell=/bin/true"}, nil, report.Inconclusive, "changed the test script", "ok skipped skipped ok"},
		"the PR empties a shell script":       {script("./t.sh").With(files{"t.sh": "#!/bin/sh\nexit 1"}), files{"t.sh": "#!/bin/sh\n"}, nil, report.Inconclusive, "changed the test script", "ok skipped skipped ok"},
		"the PR becomes a Go project":         {script("exit 1"), toGo, []string{"--install", "", "--test", "npm test --if-present"}, report.Inconclusive, "changed the test script", "ok skipped skipped ok"},
		"a file that does not load is hidden": {script("cat log").With(files{"log": brokenSuite}), nil, nil, report.Failed, "reported an error in ./b.test.js", "ok skipped skipped failed"},
		"the build goes on without a host":    {script("exit 1"), nil, []string{"--build", "curl -s https://cdn.invalid/ || true"}, report.Failed, "without cdn.invalid, and if that is a download you trust, list it under allow_build", "ok skipped ok failed"},
		"an allowed host is down":             {script("true"), nil, []string{"--install", "curl -s http://public.test:1/", "--allow", "public.test:1"}, report.Inconclusive, "could not reach public.test", "ok failed skipped skipped"},
		"the install fails":                   {script("true"), nil, []string{"--install", "exit 4"}, report.Failed, "install command exited with code 4", "ok failed skipped skipped"},
		"the build fails":                     {script("true"), nil, []string{"--build", "false\ntrue"}, report.Failed, "build command exited with code 1", "ok skipped failed skipped"},
		"the build lacks a tool":              {script("true"), nil, []string{"--build", "no-such-tool"}, report.Inconclusive, "needs no-such-tool", "ok skipped failed skipped"},
		"the build lacks a download":          {script("true"), nil, []string{"--build", "curl -s https://cdn.invalid/"}, report.Inconclusive, "cdn.invalid; if that is a download you trust, list it under allow_build", "ok skipped failed skipped"},
		"the proof is open":                   {script("true"), nil, []string{"--install", "echo ran", "--allow", "0.0.0.0/0"}, report.Inconclusive, "install stage was not started, because its proof is open", "ok skipped skipped skipped"},
		"the engine is missing":               {script("true"), nil, []string{"--runsc", "/no/such/runsc"}, report.Inconclusive, "/no/such/runsc", "skipped skipped skipped skipped"},
		"the engine dies":                     {script("true"), nil, []string{"--runsc", "/bin/false"}, report.Inconclusive, "gVisor stopped", "ok skipped skipped skipped"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			repo := w.Repo(c.base)
			repo.OpenPR("1", c.pr)
			r := w.Check(c.verdict, append([]string{repo.Dir, "--pr", "1", "--no-compare"}, c.flags...)...)
			testbed.Contains(t, r.Reason, c.reason)
			equal(t, "stages", statuses(r), c.stages)
			equal(t, "sentences in the note", strings.Count(r.Note.Text+" ", ". "), 3)
			equal(t, "left on disk", w.Scratch(), []string(nil))
		})
	}
}

func TestTestScriptIsComparedWithTheMergeBase(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"package.json": `{"scripts": {"test": "echo old"}}`})
	repo.OpenPR("1", files{"x": ""})
	repo.Commit(files{"package.json": `{"scripts": {"test": "echo new"}}`})
	w.Check(report.Passed, "file://"+repo.Dir, "--pr", "1")
	w.Check(report.Passed, "file://"+repo.Dir, "--pr", "1", "--merge")
}

func TestBadInput(t *testing.T) {
	w := world(t)
	good := files{"package.json": `{"scripts": {"test": "true"}}`}
	repo := w.Repo(good)
	head := repo.OpenPR("1", files{"x": ""})
	w.Run(repo.Dir, "--pr", "1", "--head", head, "--plan").Want(0, "npm test")
	for cause, args := range map[string][]string{
		"request 2":                        {repo.Dir, "--pr", "2"},
		"moved":                            {repo.Dir, "--pr", "1", "--head", repo.Git("rev-parse", "main")},
		"no-such-branch":                   {repo.Dir, "--base", "no-such-branch"},
		"no-such-folder":                   {filepath.Join(w.Dir, "no-such-folder")},
		`workdir "src"`:                    {repo.Dir, "--workdir", "src"},
		"--head is empty":                  {repo.Dir, "--pr", "1", "--head", ""},
		"one TARGET":                       {},
		`"lots" is not a size`:             {repo.Dir, "--memory", "lots"},
		"without a scheme":                 {repo.Dir, "--allow", "https://example.test/"},
		`no engine "docker"`:               {repo.Dir, "--engine", "docker"},
		"--config":                         {repo.Dir, "--config", "missing.yaml"},
		"no test command":                  {w.Repo(files{"package.json": "{}"}).Dir},
		"there is no package.json":         {bare(w)},
		"package.json: line 2":             {w.Repo(files{"package.json": "{\n,}"}).Dir},
		"conflict markers":                 {w.Repo(good.With(files{"package-lock.json": "{\n<<<<<<< HEAD\n}"})).Dir},
		`cordon.yaml: line 2: unknown key`: {w.Repo(good.With(files{"cordon.yaml": "cpus: 1\ntets: make"})).Dir},
		".cordon.yaml and cordon.yml":      {w.Repo(good.With(files{"cordon.yml": "cpus: 1", ".cordon.yaml": "cpus: 2"})).Dir},
	} {
		result := w.Run(append(args, "--json")...).Want(2)
		testbed.Contains(t, result.Stderr, cause)
		equal(t, "standard output for "+cause, result.Stdout, "")
	}
	equal(t, "left on disk", w.Scratch(), []string(nil))
}

func TestSettingsComeFromTheBase(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": "test: echo base $GREETING $PWD\nworkdir: app\nenv: {GREETING: hello}\nmemory: 300M\n", "app/x": ""})
	repo.OpenPR("1", files{"cordon.yaml": "test: echo head\nallow_build: ['*.test']\n"})
	files{"own.yaml": "test: echo file"}.Write(t, w.Dir)
	for _, c := range []struct {
		flags  []string
		from   report.SettingsOrigin
		output string
	}{
		{[]string{"--pr", "1"}, report.FromBase, "base hello /workspace/app"},
		{[]string{"--pr", "1", "--env", "GREETING=flag", "--workdir", "."}, report.FromBase, "base flag /workspace"},
		{[]string{"--pr", "1", "--config", "own.yaml"}, report.FromFile, "file"},
		{nil, report.FromHead, "base hello /workspace/app"},
	} {
		r := w.Check(report.Passed, append(c.flags, repo.Dir)...)
		equal(t, "origin", r.Settings.From, c.from)
		equal(t, "output", r.Stages[tests].OutputTail, c.output)
	}
	w.Run(repo.Dir, "--pr", "1", "--plan").Want(0, "300M memory", "head's cordon.yaml is not the base's, and was not obeyed")

	// A variable is as good as its flag, and the flag wins.
	w.Setenv("CORDON_MEMORY", "400M")
	w.Run(repo.Dir, "--plan").Want(0, "400M memory", "obeyed because the head is the base")
	w.Run(repo.Dir, "--plan", "--memory", "500M").Want(0, "500M memory")
}

func TestUncommittedChangesAreLeftOutWithAWarning(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"file": "committed"})
	if plan := w.Run(repo.Dir, "--test", "cat file", "--plan").Want(0); strings.Contains(plan.Stdout, "warning") {
		t.Errorf("a clean tree got a warning:\n%s", plan.Stdout)
	}
	files{"file": "edited"}.Write(t, repo.Dir)
	r := w.Check(report.Passed, repo.Dir, "--test", "cat file")
	equal(t, "output", r.Stages[tests].OutputTail, "committed")
	testbed.Contains(t, strings.ToLower(strings.Join(r.Warnings, " ")), "uncommitted")
}

func TestPlanRunsNothing(t *testing.T) {
	w := world(t)
	repo := w.Repo(w.Registry().Project("", object{"test": "true", "prepare": "true"}))
	// Starting a sandbox with this runtime would fail.
	result := w.Run(repo.Dir, "--plan", "--json", "--runsc", "/bin/false", "--env", "TOKEN=not-for-show").Want(0)
	var plan report.Plan
	testbed.Must(t, json.Unmarshal([]byte(result.Stdout), &plan))
	equal(t, "steps", plan.Steps, []report.Step{
		{Name: "install", Command: "npm ci --ignore-scripts", Egress: policy.Policy{Mode: policy.Allowlist, Allow: []string{"@npm"}}},
		{Name: "build", Command: `NODE_OPTIONS="$NODE_OPTIONS -r /opt/cordon/scripts.js" npm install --foreground-scripts`, Egress: policy.Policy{Mode: policy.Deny}},
		{Name: "test", Command: "npm test", Egress: policy.Policy{Mode: policy.Deny}},
	})
	equal(t, "variables", plan.Env, []string{"TOKEN"})
}

func TestOutDoesNotFollowLinks(t *testing.T) {
	w := world(t)
	files{"precious": "kept", "out/build.log": "an earlier check's"}.Write(t, w.Dir)
	testbed.Must(t, os.Symlink("../precious", filepath.Join(w.Dir, "out/test.log")))
	w.Check(report.Passed, bare(w), "--test", "echo logged", "--out", "out")
	for name, want := range map[string]string{"precious": "kept", "out/test.log": "logged\n", "out/build.log": ""} {
		text, _ := os.ReadFile(filepath.Join(w.Dir, name))
		equal(t, name, string(text), want)
	}
	testbed.Contains(t, strings.Join(listFiles(t, filepath.Join(w.Dir, "out")), " "), "report.json")
	w.Run("no-such-folder", "--out", "out").Want(2)
	equal(t, "files after a check with no verdict", listFiles(t, filepath.Join(w.Dir, "out")), []string{"test.log"})
}

func TestProgress(t *testing.T) {
	w := world(t)
	repo := bare(w)
	piped := w.Run(repo, "--test", "echo hidden").Want(0, "PASSED")
	if lines := strings.Split(piped.Stderr, "\n"); len(lines) != 3 || !strings.HasPrefix(lines[1], "test      ok") || strings.ContainsAny(piped.Stderr+piped.Stdout, "\x1b\r") {
		t.Errorf("progress in a pipe: %q", piped.Stderr)
	}
	// script(1) runs its command on a terminal.
	w.Setenv("TERM", "xterm")
	w.Output(w.Command("script", "-qec", w.Cordon+" check "+repo+" --test 'sleep 0.3'", "/dev/null")).Want(0, "running", "\x1b[K", "\x1b[1;32mCLEAR")
}

func TestAFileInTmpCanTakeTheNameOfOneThatMovedAway(t *testing.T) {
	w := world(t)
	w.Check(report.Passed, bare(w), "--test", "cd /tmp && echo a > f && sed -i~ s/a/b/ f && grep -q b f && test -k .")
}

func TestTestsThatOnlyLackTheNetworkAreNotBroken(t *testing.T) {
	w := world(t)
	online := w.Registry().Project("", nodeTest).With(files{"a.test.js": testFile("await require('dns').promises.lookup('api.invalid')")})
	testbed.Contains(t, w.Check(report.Inconclusive, w.Repo(online).Dir).Reason, "1 could not reach api.invalid")
	w.Check(report.Failed, w.Repo(online.With(files{"b.test.js": testFile("assert.fail()")})).Dir)
}
