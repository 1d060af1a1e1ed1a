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
