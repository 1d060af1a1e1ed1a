package testout

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestGoEvents(t *testing.T) {
	const head = "package a\nimport (\"fmt\"; \"os\"; \"testing\")\nvar _, _ = fmt.Print, os.Exit\n"
	const breaks = "func TestB(t *testing.T) {\nt.Log(\"fine\")\nt.Error(\"no\") }\n"
	const failure = "!TestB@%[1]s; TestB at %[1]s/a_test.go:6: a_test.go:5: fine"
	cases := map[string]struct{ code, want string }{
		"fails":    {breaks, "0/1/0 " + failure},
		"swallows": {breaks + "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }", "0/1/0 " + failure},
		"lies":     {breaks + "func TestMain(m *testing.M) { m.Run(); fmt.Println(\"PASS\"); os.Exit(0) }", "0/1/0 " + failure},
		"nests": {`func TestA(*testing.T) { testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Inner", F: (*testing.T).Fail}}) }`,
			"1/0/0 +TestA@%[1]s"},
		"glued": {`func TestA(t *testing.T) { fmt.Print("abc"); t.Run("s", func(*testing.T) { fmt.Printf("%5000d", 1) }) }`,
			"2/0/0 +TestA/s@%[1]s, =TestA@%[1]s"},
		"prints":   {`func TestA(t *testing.T) { fmt.Println("--- FAIL: TestX (0.00s)\n{\"Action\":\"fail\",\"Package\":\"x\"}") }`, "1/0/0 +TestA@%[1]s"},
		"quits":    {"func init() { os.Exit(0) }\n" + breaks, "0/0/0 "},
		"vanishes": {`func TestA(t *testing.T) { defer func() { recover(); t.Skip() }(); os.Exit(0) }`, "0/0/1 -TestA@%[1]s"},
		"panics":   {"func TestA(t *testing.T) {\npanic(1) }", "0/1/0 !TestA@%[1]s, cut %[1]s; TestA at %[1]s/a_test.go:5: panic: 1"},
		"unbuilt":  {"var t testing.T = 1", "0/0/0 ?demo/%[1]s@%[1]s; demo/%[1]s [build failed] at %[1]s/a_test.go:4: %[1]s/a_test.go:4:19: cannot use"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, map[string]string{"go.mod": "module demo\n", name + "/a_test.go": head + c.code})
			r := New(Layout{Root: dir, Modules: map[string]string{"demo": "."}})
			var text strings.Builder
			events := r.DecodeGo(io.MultiWriter(r, &text))
			run := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off", "./...")
			run.Dir, run.Env, run.Stdout, run.Stderr = dir, append(os.Environ(), "GOPROXY=off"), events, events
			failed := run.Run()
			got, want := summary(r, failed == nil), strings.ReplaceAll(c.want, "%[1]s", name)
			if !strings.HasPrefix(got, want) || strings.Contains(text.String(), `"Time"`) {
				t.Errorf("got  %s\nwant %s\n%s", got, want, &text)
			}
		})
	}
}

func TestGoEventsThatNeedMoreThanACompiler(t *testing.T) {
	event := func(action, test, output string) string {
		line, _ := json.Marshal(goEvent{Action: action, Package: "demo", Test: test, Output: output})
		return string(line) + "\n"
	}
	begun := event("run", "TestA", "")
	for output, want := range map[string]string{
		begun + event("pass", "", ""): "0/0/0 go test began and never reported its end",
		begun + event("output", "TestA", "    a_test.go:3: a log\n") + event("output", "TestA", "==================\n") +
			event("output", "TestA", "WARNING: DATA RACE\n") + event("output", "TestA", "      /workspace/a.go:9 +0x3c\n") +
			event("fail", "TestA", "") + event("fail", "", ""): "0/1/0 !TestA@.; TestA at a.go:9: WARNING: DATA RACE",
	} {
		r := New(Layout{Root: "/workspace", Modules: map[string]string{"demo": "."}})
		_, _ = io.WriteString(r.DecodeGo(r), output)
		if got := summary(r, true); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
