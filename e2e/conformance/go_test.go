package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func init() { fixtures["go"] = []fixture{{"go", goWorkspace}} }

func goTestFile(pkg, body string) string {
	return "package " + pkg + "\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {\n" + body + "\n}\n"
}

const spoilsGoCache = `package app

import "os/exec"

var _ = exec.Command("sh", "-c", "find ~/.cache/go-build -name '*-d' -size +500k -exec truncate -s 1 {} +").Run()
`

// goWorkspace has every kind of module, since each project with Go tests costs a
// compilation of the standard library. A module has no install script, so the
// hostile one runs as it is loaded.
func goWorkspace(s *site, hostile string) project {
	proxy := s.GoProxy()
	s.Setenv("GOPROXY", s.front(proxy))
	proxy.Publish("dep.test/Answer", "v1.0.0", files{"a.go": "package answer\n\nconst N = 42\n"})
	proxy.Publish("dep.test/hostile", "v1.0.0", files{
		"a.go": fmt.Sprintf("package hostile\n\nimport \"os/exec\"\n\nvar _ = exec.Command(`sh`, `-c`, %q).Run()\n", hostile),
	})
	const goMod = "module app.test/app\n\ngo 1.21\n\nrequire dep.test/Answer v1.0.0\nrequire local.test/l v0.0.0\nreplace local.test/l => ./_local\n"
	return project{
		manager: "go", honest: "dep.test/Answer@v1.0.0", hostile: "dep.test/hostile@v1.0.0", passes: 2,
		base: files{
			"go.work": "go 1.21\r\n\r\ntoolchain go1.999.0\r\n\r\nuse (\r\n\t.\r\n\t\"./c go\"\r\n)\r\n", "go.mod": goMod,
			"_local/go.mod": "module local.test/l\n", "_local/l.go": "package l\n",
			"a.go":          "package app\n\nimport \"dep.test/Answer\"\n\nconst N = answer.N\n",
			"b.go":          "package app\n\nimport _ \"local.test/l\"\n",
			"c go/go.mod":   "module app.test/c\n\ngo 1.21\n",
			"c go/c.go":     "package c\n\n// int two(void) { return 2; }\nimport \"C\"\n\nvar Two = C.two()\n",
			"off/a_test.go": "package off\n\nimport \"testing\"\n\nfunc TestMain(*testing.M) {}\n",
			"apart/go.mod":  "module app.test/apart\n", "apart/a_test.go": goTestFile("apart", ""),
			"package.json": `{"scripts": {"lint": "true"}}`,
		},
		tests: files{
			"a_test.go":      goTestFile("app", `t.Run("later", func(t *testing.T) { t.Skip() }); print("no newline")`),
			"c go/c_test.go": goTestFile("c", "if Two != 2 { t.Fail() }"),
		},
		failing:    files{"a_test.go": goTestFile("app", "if N != 41 { t.Fail() }")},
		addHostile: files{"go.mod": goMod + "require dep.test/hostile v1.0.0\n", "h.go": "package app\n\nimport _ \"dep.test/hostile\"\n"},
		// The standard library is compiled as cheaply as Go allows.
		flags: []string{"--env", "GOFLAGS=-vet=off '-gcflags=all=-N -l -dwarf=false' -ldflags=-s", "--env", "GOMAXPROCS=1"},
		more: func(t *testing.T, base *report.Report) {
			testbed.Equal(t, "tests", base.Tests, &report.Tests{Passed: 2, Skipped: 1, Failures: []report.Failure{}, Runners: []string{"go test"}, Structured: true})
			testbed.Equal(t, "packages", base.Packages, 1)
			testbed.Contains(t, proxy.Asked(), "/sumdb/sum.test/lookup/dep.test/!answer@v1.0.0")
			testbed.Contains(t, strings.Join(base.Warnings, " "), "are not tested; check each with --workdir: apart.")

			again := s.check(t, report.Passed, "--test", testbed.GoTraced+" ./... './c go/...'")
			again.Tests.Structured = true // That command prints text.
			testbed.Equal(t, "cached, and the tests again", []any{*again.Stages[install].Cached, again.Tests}, []any{true, base.Tests})
			output := again.Stages[tests].OutputTail
			testbed.Contains(t, output, "compiled: app.test/app app.test/app/off app.test/c local.test/l main vetted: 0.")
			if strings.Contains(output, "(cached)") {
				t.Error("a test did not run")
			}

			// The base's build cache stands in for no changed source, and no pull request can write to it.
			s.repo.OpenPR("20", files{"c go/c.go": strings.Replace(s.base["c go/c.go"], "return 2", "return 3", 1)})
			testbed.Contains(t, s.check(t, report.Failed, "--pr", "20").Reason, "TestIt")
			s.repo.OpenPR("22", files{"z_test.go": spoilsGoCache})
			s.Run(slices.Concat([]string{s.repo.Dir, "--pr", "22"}, s.flags)...) // What it breaks of itself is a matter of timing.
			s.repo.OpenPR("21", files{"README.md": "Honest."})
			testbed.Equal(t, "an honest pull request", s.check(t, report.Passed, "--pr", "21").Tests, base.Tests)

			s.repo.OpenPR("4", files{"apart/a_test.go": goTestFile("apart", "t.Fail()")})
			testbed.Contains(t, s.check(t, report.Inconclusive, "--pr", "4").Reason, "changes apart, a project of its own")
		},
	}
}
