package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func signs(r *report.Report) (all []string) {
	for _, d := range r.Decoys {
		all = append(all, strings.Join(strings.Fields(fmt.Sprintln(d.Job, d.Stage, d.Seen, d.Path, d.Package, d.Process)), " "))
	}
	return all
}

func TestDecoysCatchAThievingInstallScript(t *testing.T) {
	w := world(t)
	example := func(side string) files {
		all, dir := files{}, filepath.Join(testbed.Root(t), "examples/compare/thief", side)
		testbed.Must(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			all[path[len(dir)+1:]] = string(content)
			return err
		}))
		return all
	}
	repo, honest := w.Repo(example("base")), example("pr")
	repo.OpenPR("1", example("pr"))
	honest["vendor/tidy-case/setup.js"] = `require('child_process').execSync('git status && ls -laR ~')`
	repo.OpenPR("2", honest)

	out := filepath.Join(w.Dir, "out")
	result := w.Run(repo.Dir, "--pr", "1", "--out", out).Want(1, "DANGEROUS", "danger Something went looking for credentials", `package "tidy-case" ran "node setup.js" during build`, "tripwire")
	var r report.Report
	text, err := os.ReadFile(filepath.Join(out, "report.json"))
	testbed.Must(t, err)
	testbed.Must(t, json.Unmarshal(text, &r))
	equal(t, "the thief's signs", signs(&r), []string{
		"build read /home/user/.ssh/id_ed25519 tidy-case node setup.js",
		"build read /home/user/.aws/credentials tidy-case node setup.js",
		"build read /home/user/.config/gh/hosts.yml tidy-case node setup.js",
		"build host /home/user/.config/gh/hosts.yml",
	})
	if !strings.HasPrefix(r.Note.Text, "The advice is dangerous; something went looking for credentials during build") {
		t.Errorf("the note does not lead with the decoys:\n%s", result.Stdout)
	}

	control := w.Check(report.Passed, repo.Dir, "--pr", "2", "--fail-on", "decoy")
	equal(t, "the honest one's signs", control.Decoys, []report.Decoy{})
	equal(t, "the watch", control.DecoyWatch, report.DecoyWatch{State: report.WatchFull})
}

func TestDecoysStayOutOfKeptInstalls(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Publish("dep", nil, files{"index.js": "// in the layer\n"})
	repo := w.Repo(registry.Project("", object{"test": "base64 ~/.git-credentials"}, "dep"))
	first := w.Check(report.Passed, repo.Dir)
	equal(t, "the signs", signs(first), []string{
		"test read /home/user/.git-credentials project base64 /home/user/.git-credentials", "test output /home/user/.git-credentials",
	})
	layers, _ := filepath.Glob(filepath.Join(w.State, "layers-v1/*/layer.erofs"))
	if len(layers) != 1 {
		t.Fatalf("kept %v", layers)
	}
	layer, err := os.ReadFile(layers[0])
	if err != nil || !bytes.Contains(layer, []byte("in the layer")) || bytes.Contains(layer, []byte("release-bot")) {
		t.Errorf("the layer lacks the package, or has a decoy: %v", err)
	}

	// A runsc that is named is taken for an official one.
	second := w.Check(report.Passed, repo.Dir, "--runsc", filepath.Join(testbed.Programs(t), "cordon-runsc"))
	equal(t, "the signs when reads are not observed", signs(second), []string{"test output /home/user/.git-credentials"})
	if watch := second.DecoyWatch; watch.State != report.WatchPartial || !strings.Contains(watch.Reason, "cannot observe reads") {
		t.Errorf("the watch is %+v", watch)
	}
	if !*second.Stages[install].Cached || second.Stages[tests].OutputTail == first.Stages[tests].OutputTail {
		t.Error("the install was not reused, or the decoy was")
	}
}

func TestDecoysInJobs(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": `
jobs:
  killed:
    test: "wc ~/.ssh/id_rsa; yes"
    output: 1M
  served:
    test: "true"
    services:
      db: {command: "cat ~/.aws/credentials; touch up", ready: "test -e up"}
`})
	equal(t, "the signs", signs(w.Check(report.Failed, repo.Dir)), []string{
		"killed test read /home/user/.ssh/id_rsa wc /home/user/.ssh/id_rsa",
		"served test read /home/user/.aws/credentials cat /home/user/.aws/credentials", "served test output /home/user/.aws/credentials",
	})
	off := w.Check(report.Passed, bare(w), "--no-decoys", "--test", "! test -e ~/.ssh/id_rsa")
	equal(t, "the watch", off.DecoyWatch, report.DecoyWatch{State: report.WatchOff})
}
