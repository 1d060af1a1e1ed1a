package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestReportIsSavedAndRemovedInEveryForm(t *testing.T) {
	dir, result := t.TempDir(), &report.Report{Verdict: report.Failed}
	mine := filepath.Join(dir, "mine")
	testbed.Must(t, os.WriteFile(mine, []byte("kept"), 0o600))
	testbed.Must(t, os.Symlink(mine, filepath.Join(dir, "report.html")))
	testbed.Must(t, outFolder(dir).saveReport(result))
	testbed.Must(t, outFolder(dir).saveViews(result))
	for name, want := range map[string]string{
		"report.json": `"schema"`, "report.md": "cordon: Failed", "report.html": "<h1>Failed", "junit.xml": "<failure", "report.sarif": `"2.1.0"`, "mine": "kept",
	} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(got), want) {
			t.Errorf("no %q in %s: %v", want, name, err)
		}
	}
	outFolder(dir).removeReport()
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); len(left) != 1 || left[0] != mine {
		t.Errorf("left %v", left)
	}
}

func TestOutLosesOnlyWhatAnEarlierCheckWrote(t *testing.T) {
	dir := t.TempDir()
	out := outFolder(dir + "/out")
	mine := testbed.Files{"out/artifacts/mine": "mine", "out/src/main.c": "mine", "beside.log": "mine"}
	earlier := testbed.Files{"out/artifacts/old": "", "out/jobs/a/artifacts/old": "", "out/jobs/a/test.log": ""}
	mine.With(earlier).Write(t, dir)
	testbed.Must(t, os.Symlink("../src", dir+"/out/artifacts/link"))
	testbed.Must(t, out.saveReport(&report.Report{
		Jobs:      []report.Job{{Name: "a", Stages: []report.Stage{{Name: "test"}}}, {Name: "../..", Stages: []report.Stage{{Name: "beside"}}}},
		Artifacts: []string{"artifacts/old", "jobs/a/artifacts/old", "src/main.c", "artifacts/../src/main.c", "artifacts/link/main.c"},
	}))
	out.removeReport()
	for name := range earlier {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			t.Errorf("%s is left from the earlier check", name)
		}
	}

	_, err := out.keep("", "old", strings.NewReader("new"))
	testbed.Must(t, err)
	if _, err := out.keep("", "mine", strings.NewReader("new")); err == nil || !strings.Contains(err.Error(), "there already") {
		t.Errorf("an artifact in place of the user's file: %v", err)
	}
	for name, want := range mine.With(testbed.Files{"out/artifacts/old": "new"}) {
		testbed.Equal(t, name, testbed.Text(t, dir, name), want)
	}
}
