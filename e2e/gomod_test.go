package e2e

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// The first check of a project with Go tests compiles the standard library. So only
// the conformance suite has some, and these stop sooner, or at `go list`, which needs the same modules.
const goList = "go list -deps -test ./... >/dev/null"

const (
	goMod    = "module app.test/app\n\ngo 1.21\n"
	goModDep = goMod + "\nrequire dep.test/Answer v1.0.0\n"
	goUseDep = "package app\n\nimport \"dep.test/Answer\"\n\nconst N = answer.N\n"
)

var goAnswer = files{"a.go": "package answer\n\nconst N = 42\n"}

// goProject publishes a module, and returns a project that imports it.
func goProject(proxy *testbed.GoProxy) files {
	return files{"go.mod": goModDep, "go.sum": proxy.Publish("dep.test/Answer", "v1.0.0", goAnswer), "a.go": goUseDep}
}

func TestGoMistakesFail(t *testing.T) {
	w := world(t)
	proxy := w.GoProxy()
	project := goProject(proxy)
	repo := w.Repo(project)
	w.Check(report.Passed, repo.Dir, "--test", goList)
	// These update the base's layer, which has the module.
	for number, pr := range map[string]struct {
		files files
		stage int
		says  string
	}{
		"1": {files{"go.sum": ""}, tests, "missing go.sum entry"},
		"2": {files{"go.sum": testbed.GoSum(t, "dep.test/Answer", "v1.0.0", files{"go.mod": "module dep.test/Answer\n"})}, install, "checksum mismatch"},
		"3": {files{"go.mod": strings.Replace(goModDep, "v1.0.0", "v1.0.1", 1)}, install, "404 Not Found"},
		"4": {files{"a.go": "package app\n\nvar _ = missing\n"}, tests, "undefined: missing"},
	} {
		repo.OpenPR(number, pr.files)
		testbed.Contains(t, w.Check(report.Failed, repo.Dir, "--pr", number).Stages[pr.stage].OutputTail, pr.says)
	}
	proxy.Break(http.StatusServiceUnavailable)
	repo.OpenPR("5", files{"b.go": "package app\n\nimport _ \"unicode/utf8\"\n"})
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir, "--pr", "5", "--test", testbed.GoTraced).Stages[tests].OutputTail, "compiled: app.test/app vetted: 1.")
}

func TestGoVendorWithNoTests(t *testing.T) {
	w := world(t)
	proxy := w.GoProxy()
	repo := w.Repo(files{
		"go.mod": goModDep, "sub/a.go": goUseDep, "vendor/dep.test/Answer/a.go": "package answer\n\nimport \"unicode/utf8\"\n\nconst N = utf8.UTFMax\n",
		"vendor/modules.txt": "# dep.test/Answer v1.0.0\n## explicit\ndep.test/Answer\n",
	})
	r := w.Check(report.Inconclusive, repo.Dir, "--workdir", "sub")
	equal(t, "reason", r.Reason, "no test ran")
	equal(t, "stages", statuses(r), "ok ok skipped ok")
	r = w.Check(report.Inconclusive, repo.Dir, "--workdir", "sub", "--test", testbed.GoTraced)
	equal(t, "cached", *r.Stages[install].Cached, true)
	testbed.Contains(t, r.Stages[tests].OutputTail, "compiled: app.test/app/sub dep.test/Answer vetted: 2.")
	equal(t, "asked", proxy.Asked(), "")
}

func TestGoPrivateProxy(t *testing.T) {
	w := world(t)
	proxy := w.GoProxy()
	w.Setenv("GOPROXY", proxy.Protect("hunter2"))
	w.Setenv("GONOSUMDB", "dep.test,unrelated.test")
	project := goProject(proxy)
	repo := w.Repo(project)
	env := w.Check(report.Passed, repo.Dir, "--build", "env | grep ^GO", "--test", goList).Stages[build].OutputTail
	if testbed.Contains(t, env, "GOPROXY=off"); strings.Contains(env, "hunter2") || strings.Contains(env, "unrelated") {
		t.Errorf("the host's settings reached the sandbox:\n%s", env)
	}
	repo.OpenPR("1", files{
		"go.mod": goModDep + "require dep.test/secret v1.0.0\n",
		"go.sum": project["go.sum"] + proxy.Publish("dep.test/secret", "v1.0.0", goAnswer),
	})
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir, "--pr", "1").Reason, "dep.test/secret", "trust_packages")
	w.Check(report.Passed, repo.Dir, "--pr", "1", "--trust-packages", "dep.test/*", "--test", goList)
}

func TestGoToolchain(t *testing.T) {
	w := world(t)
	proxy := w.GoProxy()
	repo := w.Repo(files{"go.mod": "module app.test/app\n\ngo 1.999\n"})
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, "needs Go 1.999, have 1.")

	// The real go command downloads, verifies and starts this stand-in, in each stage.
	proxy.Publish("golang.org/toolchain", "v0.0.1-go1.999.0.linux-"+runtime.GOARCH, files{
		"bin/go": "#!/bin/sh\necho \"newer go $1 with $GOPROXY\"\n", "bin/gofmt": "", "pkg/tool/x": "", "lib/x": "",
	})
	testbed.Contains(t, w.Check(report.Passed, repo.Dir).Stages[tests].OutputTail, "newer go test with off")

	w.Setenv("GOSUMDB", "off")
	r := w.Check(report.Inconclusive, repo.Dir)
	testbed.Contains(t, r.Reason, "needs Go 1.999, have 1.", "GOSUMDB is off")
	equal(t, "stages", statuses(r), "ok skipped skipped skipped")
}
