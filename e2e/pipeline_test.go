package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestPostgreSQLAsAService(t *testing.T) {
	t.Parallel()
	eachUser(t, func(t *testing.T, w *testbed.World) {
		repo := w.Repo(files{"cordon.yaml": `
services:
  postgres:
    command: |
      PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -1):$PATH
      initdb --no-sync -A trust -U app /tmp/db
      postgres -D /tmp/db -k /tmp -c fsync=off
    ready: pg_isready -h localhost
    timeout: 3m
env: {PGHOST: localhost, PGUSER: app, PGDATABASE: postgres}
build: "! pg_isready"
test: psql -qtAc 'create table t (n int); insert into t values (20), (22); select sum(n) from t'
`})
		equal(t, "answer", w.Check(report.Passed, repo.Dir).Stages[tests].OutputTail, "42")
	})
}

func TestServices(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		service        string
		verdict        report.Verdict
		reason, output string
	}{
		"in the background": {`{command: "(sleep 0.3; echo noise; touch up; sleep 100) &", ready: test -f up}`, report.Passed, "", "tested"},
		"crashes":           {`{command: echo port taken; exit 3, ready: test -f up}`, report.Inconclusive, "service db exited with code 3", "port taken"},
		"never ready":       {`{command: echo starting; sleep 100, ready: echo not yet; false, timeout: 3s}`, report.Inconclusive, "service db was not ready within 3s", "starting\nnot yet"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			r := w.Check(c.verdict, w.Repo(files{"cordon.yaml": "test: echo tested\nservices: {db: " + c.service + "}"}).Dir)
			testbed.Contains(t, r.Reason, c.reason)
			equal(t, "output", r.Stages[tests].OutputTail, c.output)
		})
	}
}

func TestDeadServiceExcusesFailingTests(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": "test: until test -f tried; do sleep 0.1; done; sleep 1; false\nservices: {db: {command: touch tried; no-such-server}}"})
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, "service db exited with code 127")
}

func TestJobs(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{
		"cordon.yaml": `
test: node --test
artifacts: made
jobs:
  api: {workdir: api}
  odd: {test: no-such-runner}
  web: {workdir: web, env: {WANT: "1"}}
`,
		"api/a.test.js": testFile("fs.writeFileSync('/tmp/mark', ''); fs.writeFileSync('made', 'by api'); await fetch('http://api.invalid').catch(() => {})"),
		"web/a.test.js": testFile("assert(!fs.existsSync('/tmp/mark')); assert.equal(process.env.WANT, 2)"),
	})
	r := w.Check(report.Failed, repo.Dir, "--out", "out")
	var outcomes []string
	for _, job := range r.Jobs {
		outcomes = append(outcomes, job.Name+" "+string(job.Verdict))
	}
	equal(t, "jobs", outcomes, []string{"api passed", "odd inconclusive", "web failed"})
	equal(t, "reason", r.Reason, "job web: 1 of 1 tests failed")
	equal(t, "stages", statuses(r), "ok skipped skipped failed")
	equal(t, "counts", [2]int{r.Tests.Passed, r.Tests.Failed}, [2]int{1, 1})
	equal(t, "failure", r.Tests.Failures[0].Name, "web: the test")
	equal(t, "who was refused", r.Refused()[0].Job, "api")
	equal(t, "output folder", listFiles(t, filepath.Join(w.Dir, "out")),
		[]string{"jobs/api/artifacts/made", "jobs/api/test.log", "jobs/odd/test.log", "jobs/web/test.log", "junit.xml", "report.html", "report.json", "report.md", "report.sarif"})

	w.Run(repo.Dir, "--job", "api", "--job", "web", "--env", "WANT=2").Want(0, "api/test ok", "job web passed: 1 passed", "2 passed, 0 failed")
	w.Setenv("CORDON_JOB", "api\nodd")
	w.Check(report.Inconclusive, repo.Dir)
	w.Setenv("CORDON_JOB", "")
	w.Run(repo.Dir, "--job", "wbe").Want(2, `no job "wbe"; the settings name api, odd, web`)
	w.Run(repo.Dir, "--plan").Want(0, "job api", "job odd", "no-such-runner")
	repo.Commit(files{"cordon.yaml": "test: exit 1\njobs: {fails: , leaks: {install: 'true', allow: 0.0.0.0/0}}"})
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir, "--trust", repo.Dir).Reason, "job leaks", "proof is open")
	repo.Commit(files{"cordon.yaml": "jobs: {good: {test: 'true'}, bad: {workdir: nowhere}}"})
	w.Run(repo.Dir).Want(2, `job bad: the workdir "nowhere"`)
}

func listFiles(t *testing.T, dir string) (names []string) {
	testbed.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	}))
	return names
}

func TestArtifactsAreCopiedSafely(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": `
artifacts: [coverage, "**/*.xml", "coverage/folder/pass*"]
test: |
  mkdir -p coverage/.git deep/er && echo ok > deep/er/junit.xml && echo no > deep/other
  printf '\0\1\377' > coverage/data && chmod 4755 coverage/data
  ln -s /etc/passwd coverage/link && ln -s /etc coverage/folder && mkfifo coverage/pipe
  touch coverage/.git/config $'coverage/\e[2J'
  exit 1
`})
	r := w.Check(report.Failed, repo.Dir, "--out", "out")
	equal(t, "listed", r.Artifacts, []string{"artifacts/coverage/data", "artifacts/deep/er/junit.xml"})
	equal(t, "on disk", listFiles(t, filepath.Join(w.Dir, "out/artifacts")), []string{"coverage/data", "deep/er/junit.xml"})
	testbed.Contains(t, strings.Join(r.Warnings, " "), "2 artifacts were left out")
	data := filepath.Join(w.Dir, "out/artifacts/coverage/data")
	content, _ := os.ReadFile(data)
	if info, err := os.Stat(data); err != nil || info.Mode()&^0o666 != 0 || string(content) != "\x00\x01\xff" {
		t.Errorf("%v, %v, %q", err, info, content)
	}

	// A link that is already in the output folder leads nowhere.
	files{"precious/data": "kept", "linked/artifacts/x": ""}.Write(t, w.Dir)
	testbed.Must(t, os.Symlink("../../precious", filepath.Join(w.Dir, "linked/artifacts/coverage")))
	testbed.Contains(t, strings.Join(w.Check(report.Failed, repo.Dir, "--out", "linked").Warnings, " "), "coverage is not a folder")
	content, _ = os.ReadFile(filepath.Join(w.Dir, "precious/data"))
	equal(t, "the file behind the link", string(content), "kept")

	sparse := w.Check(report.Passed, repo.Dir, "--out", "big", "--test", "truncate -s 2G big.xml")
	testbed.Contains(t, strings.Join(sparse.Warnings, " "), "past the limit of 10000 files and 1024 MiB")
	equal(t, "past the limit", listFiles(t, filepath.Join(w.Dir, "big")), []string{"junit.xml", "report.html", "report.json", "report.md", "report.sarif", "test.log"})
}

func TestAllowBuild(t *testing.T) {
	w := world(t)
	registry, host := w.Registry(), testbed.Listen(t, false)
	entry := fmt.Sprintf("%s:%d", testbed.PublicName, host.TCP)
	registry.Publish("browser", object{"scripts": object{"postinstall": "curl -sf http://" + entry + "/download"}}, files{})
	repo := w.Repo(registry.Project("", object{"test": "! curl -s http://" + entry + "/from-test"}, "browser"))

	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, testbed.PublicName, "allow_build")
	equal(t, "arrived before", host.Heard(), []string(nil))
	repo.Commit(files{"cordon.yaml": "allow_build: " + entry})
	testbed.Contains(t, strings.Join(w.Check(report.Passed, repo.Dir, "--trust", repo.Dir).Warnings, " "), "could reach "+entry+" during the build")
	equal(t, "arrived after", host.Heard(), []string{"download"})
}
