package testout

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// named words the names of an output: a mark and a name for each case, then what is cut, then any gap.
func named(output, hook string) string {
	r := New(Layout{Root: "/workspace"})
	_, _ = io.WriteString(r, output)
	r.ReadHook(strings.NewReader(hook))
	_, names := r.End(true)
	return worded(names)
}

func worded(names Names) string {
	var words []string
	for _, c := range names.Cases {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%c%s@%s", "+!-=?"[c.Status], c.Name, c.File), "@"))
	}
	for _, file := range names.Cut {
		words = append(words, "cut "+file)
	}
	if names.Gap != "" {
		words = append(words, names.Gap)
	}
	return strings.Join(words, ", ")
}

func TestNames(t *testing.T) {
	const (
		nodeFail = "+adds, -later, -unfinished, +math > multiplies, !math > division > rounds #1, =math > division, =math, !throws, !hangs"
		nodePass = "+adds, -later, -unfinished, +math > multiplies, =math"
	)
	for name, want := range map[string]string{
		"node20-fail": nodeFail, "node20-spec-fail": nodeFail, "node26-fail": nodeFail, "node26-tap-fail": nodeFail, "node26-colour": nodeFail,
		"node20-pass": nodePass, "node20-spec-pass": nodePass, "node26-pass": nodePass,
		"node20-load": "?load/a.test.mjs", "node26-load": "?a.test.mjs", "node26-none": "",
		"node26-hook": "!db > reads, =db", "node26-suite": "!db",
		"tap-fail":    "+adds > should be equal@fail/a.js, =adds@fail/a.js, !math > division > rounds@fail/a.js, =math > division@fail/a.js, =math@fail/a.js, cut fail/a.js",
		"tap-load":    "?load/a.js@load/a.js",
		"tape-fail":   "+adds > should be strictly equal, !division > rounds",
		"ava-fail":    "-later@a, +other@b, +adds@a, !rounds@a, !throws@a",
		"ava-pass":    "-later, -unfinished, +adds, +known",
		"ava-load":    "?load/a.mjs",
		"ava-timeout": "+quick, !hangs, cut ",
		"go-v-fail":   "+TestAdds@demo/fail, =TestMath@demo/fail, +TestMath/adds@demo/fail, !TestMath/rounds@demo/fail, !TestOne@demo/fail, !TestTwo@demo/fail",
		"go-v-panics": "!TestPanics@demo/panics, cut demo/panics",
		"go-v-build":  "?demo/build@demo/build",
		"go-pass":     "go test without -v did not name every test that it counted",
		"jest-pass":   "jest was started in a way that gives cordon no names",
		"mocha-load":  "?Exception during run, mocha stopped at a file that did not load",
	} {
		output := capture(t, name)
		for _, form := range []string{output, strings.ReplaceAll(output, "\n", "\r\n"), labelled("packages/a test", output), labelled("@acme/a:test", output)} {
			if diff := cmp.Diff(want, named(form, "")); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
				break
			}
		}
	}
}

func TestNamesSayWhenTheyAreIncomplete(t *testing.T) {
	const (
		mocha = "  1 passing (1ms)\n"
		test  = `{"run":"1","event":"begin","runner":"mocha"}` + "\n" +
			`{"run":"1","event":"test","file":"/workspace/a.js","name":"adds","status":"passed"}` + "\n"
		end = `{"run":"1","event":"end"}` + "\n"
	)
	for _, c := range []struct{ output, hook, want string }{
		{mocha, test + end, "+adds@a.js"},
		{mocha + mocha, test + end, "+adds@a.js"},
		{mocha, test, "+adds@a.js, mocha began and never reported its end"},
		{mocha, "{\x00", "mocha was started in a way that gives cordon no names"},
		{"all fine\n", "", "the test command printed no names that cordon can read"},
		{strings.Replace(capture(t, "node26-suite"), "✖ db", "", 1), "", "node:test did not name every test that it counted"},
	} {
		if got := named(c.output, c.hook); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestNamesAreBounded(t *testing.T) {
	r := New(Layout{})
	r.printed.out.names.left = 100 * caseOverhead
	_, _ = io.WriteString(r, strings.Repeat("--- PASS: T (0.00s)\n", 1000)+"ok  \tdemo\t0.1s\n")
	if _, names := r.End(true); len(names.Cases) > 100 || !strings.Contains(names.Gap, "past the limit") {
		t.Errorf("%d names, gap %q", len(names.Cases), names.Gap)
	}
}
