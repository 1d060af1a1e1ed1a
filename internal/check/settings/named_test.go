package settings

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestJobsAndServicesInBothForms(t *testing.T) {
	want := Settings{
		Services: []Service{{"db", "postgres", "pg_isready", 90 * time.Second}},
		Jobs: []Job{
			{"web", Settings{Workdir: "web", Services: []Service{{Name: "db", Command: "sqlite", Timeout: time.Minute}}}},
			{"node-22", Settings{}},
		},
	}
	for _, file := range []string{
		"services:\n  db: {command: postgres, ready: pg_isready, timeout: 90 s}\njobs:\n  web:\n    workdir: web\n    services: {db: {command: sqlite}}\n  node-22:\n",
		"\ufeffServices:\r\n- {Command: postgres, name: db, ready: pg_isready, timeout: 90s}\r\n\r\njobs:\r\n- name: web\r\n  workdir: web/\r\n  services: [{name: db, command: sqlite}]\r\n- name: node-22\r\n",
	} {
		got, err := Parse([]byte(file))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", file, err, diff)
		}
	}
	if diff := cmp.Diff(want.Jobs[0].Settings.Services, want.Override(want.Jobs[0].Settings).Services); diff != "" {
		t.Errorf("a job's service does not replace the file's:\n%s", diff)
	}
}

func TestMistakesInJobsAndServices(t *testing.T) {
	var many strings.Builder
	for i := range maxNamed + 1 {
		fmt.Fprintf(&many, "  j%d:\n", i)
	}
	for file, want := range map[string]string{
		"jobs: web":                                "line 1: jobs: expected names",
		"jobs: [web]":                              "needs a name key",
		"jobs: {../up: }":                          "a name is up to 40",
		"jobs: {web: , WEB: }":                     "there twice",
		"jobs:\n  web:\n    tset: x":               `line 3: unknown key "tset"; the nearest known one is "test"`,
		"jobs: &a {web: {jobs: *a}}":               "move it out of the job",
		"jobs: {web: {omit: docs}}":                "move it out of the job",
		"jobs:\n" + many.String():                  "more than the limit of 32",
		"services: {db: {ready: x}}":               "db needs a command",
		"services: {db: {comand: x}}":              `the nearest known one is "command"`,
		"services: {db: {command: x, timeout: 5}}": "not a length of time",
		"artifacts: [../up]":                       "not a relative path",
		"artifacts: /etc":                          "not a relative path",
		"history: maybe":                           "neither true nor false",
	} {
		if _, err := Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestOmits(t *testing.T) {
	s, err := Parse([]byte("omit: [./docs/, '**/*.psd']"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"docs": true, "docs/theme": true, "docs2": false, "a/b.psd": true, "a/b.png": false} {
		if s.Omits(name) != want {
			t.Errorf("Omits(%q) is %v", name, !want)
		}
	}
}
