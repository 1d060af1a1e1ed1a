package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// hosted serves a repository over HTTP, where it is a stranger's, and returns its URL.
func hosted(t *testing.T, repo *testbed.Repo) string {
	server := httptest.NewServer(repo.Handler("/acme/widget.git"))
	t.Cleanup(server.Close)
	return server.URL + "/acme/widget.git"
}

func planOf(w *testbed.World, args ...string) (plan report.Plan) {
	w.T.Helper()
	testbed.Must(w.T, json.Unmarshal([]byte(w.Run(append(args, "--plan", "--json")...).Want(0).Stdout), &plan))
	return plan
}

func TestWhoseFileMayOpenTheNetwork(t *testing.T) {
	w := world(t)
	host := testbed.Listen(t, false)
	repo := w.Repo(files{"cordon.yaml": fmt.Sprintf(
		"allow: [host.cordon.internal:1-65535]\ninstall: curl -fsS host.cordon.internal:%d/reached\ntest: 'true'\n", host.TCP)})
	repo.OpenPR("1", files{"change": ""})
	url := hosted(t, repo)
	for _, c := range []struct {
		args    []string
		reaches bool
	}{
		{[]string{url}, false},
		{[]string{url, "--pr", "1"}, false},
		{[]string{url, "--trust", url + "-other"}, false},
		{[]string{repo.Dir}, false},
		{[]string{url, "--trust", url}, true},
		{[]string{repo.Dir, "--trust", repo.Dir}, true},
		{[]string{repo.Dir, "--pr", "1"}, true},
		{[]string{url, "--config", repo.Dir + "/cordon.yaml"}, true},
	} {
		if c.reaches {
			equal(t, "withheld", w.Check(report.Passed, c.args...).Settings.Withheld, []string(nil))
			equal(t, "requests", host.Heard(), []string{"reached"})
			continue
		}
		r := w.Check(report.Inconclusive, c.args...)
		testbed.Contains(t, r.Reason, "choice of allow", "--trust "+c.args[0])
		equal(t, "withheld", r.Settings.Withheld, []string{"allow"})
		equal(t, "requests", host.Heard(), []string(nil))
	}
}

func TestAStrangersFileChoosesOnlyCommandsAndLimits(t *testing.T) {
	w := world(t)
	const opens = "allow: [a.test], allow_build: [b.test], trust_packages: ['*'], image: 'localhost:1/x'"
	for _, text := range []string{
		"{test: make, memory: 1G, public_packages: ['*'], " + opens + "}",
		"{test: make, memory: 1G, public_packages: ['*'], jobs: {one: {" + opens + "}}}",
	} {
		plan := planOf(w, hosted(t, w.Repo(files{"cordon.yaml": text})), "--allow", "mine.test")
		testbed.Contains(t, strings.Join(plan.Warnings, " "), "allow, allow_build", "trust_packages", "public_packages", "image", "--trust http")
		equal(t, "the plan", []any{plan.Image, plan.Limits.MemoryMiB, plan.Steps[0].Egress.Allow, plan.Steps[1].Egress.Allow, plan.Steps[2].Command},
			[]any{"base", int64(1024), []string{"mine.test"}, []string(nil), "make"})
	}
}

func TestWhoGetsTheRegistrysCredential(t *testing.T) {
	w := world(t)
	registry := w.Registry()
	registry.Token = "registry-token"
	registry.Publish("@private/secret", nil, files{"index.js": "the source"})
	files{".npmrc": strings.TrimPrefix(registry.URL, "http:") + "/:_authToken=" + registry.Token}.Write(t, w.Dir)
	repo := w.Repo(registry.Project("", object{"test": "cat node_modules/@private/secret/index.js"}, "@private/secret"))
	url := hosted(t, repo)
	refused := func() {
		r := w.Check(report.Inconclusive, url)
		testbed.Contains(t, r.Reason, "@private/secret", "--trust")
		equal(t, "withheld", r.Settings.Withheld, []string{"the registry's credential"})
	}
	refused()
	testbed.Contains(t, w.Check(report.Passed, url, "--trust", url).Stages[tests].OutputTail, "the source")
	testbed.Contains(t, w.Check(report.Passed, repo.Dir).Stages[tests].OutputTail, "the source")
	refused() // Though the package and the install are now cached.
}

func TestWhichRegistriesACloneMayName(t *testing.T) {
	w := world(t)
	company := testbed.NewRegistry(t)
	company.Token = "registry-token"
	company.StartTLS()
	company.Publish("@private/used", nil, files{"index.js": ""})
	w.Setenv("NODE_EXTRA_CA_CERTS", trust(w, company.Server))
	repo := w.Repo(company.Project("", object{"test": "true"}, "@private/used").With(files{".npmrc": "@private:registry=" + company.URL}))
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir).Reason, "for @private", "--trust "+repo.Dir)

	files{".npmrc": strings.TrimPrefix(company.URL, "https:") + "/:_authToken=" + company.Token}.Write(t, w.Dir)
	w.Check(report.Passed, repo.Dir)
	testbed.Contains(t, w.Check(report.Inconclusive, hosted(t, repo)).Reason, "--trust")
}

func TestNoSettingsFileIsIgnoredInSilence(t *testing.T) {
	w := world(t)
	project := files{"package.json": `{"scripts": {"test": "true"}}`}
	for _, name := range []string{"cordon.yaml", ".cordon.yaml", "cordon.yml", ".cordon.yml", "Cordon.YAML"} {
		plan := planOf(w, w.Repo(project.With(files{name: "test: make"})).Dir)
		equal(t, name, []any{plan.Steps[2].Command, strings.Contains(strings.Join(plan.Warnings, ""), "obeyed")}, []any{"make", false})
	}
	for _, name := range []string{".github/cordon.yaml", "cordon.json", ".cordonrc", "cordon.yaml.txt", "cordon.yml"} {
		plan := planOf(w, w.Repo(files{"cordon.yaml": "test: first", name: "test: second"}).Dir)
		testbed.Contains(t, strings.Join(plan.Warnings, " "), name+" was not obeyed")
		equal(t, "the command beside "+name, plan.Steps[2].Command, "first")
	}

	repo := w.Repo(files{"cordon.yaml": "test: make\ncpus: 1\n"})
	repo.OpenPR("1", files{"change": ""})
	for text, warned := range map[string]bool{"test: make\r\ncpus: 1\r\n": false, "test: other\ncpus: 1\n": true, "tets:": true} {
		files{"cordon.yaml": text}.Write(t, repo.Dir)
		plan := planOf(w, repo.Dir, "--pr", "1")
		equal(t, text, []any{plan.Steps[2].Command, strings.Contains(strings.Join(plan.Warnings, ""), "in your work tree")}, []any{"make", warned})
	}
	repo = w.Repo(project)
	repo.OpenPR("1", files{"change": ""})
	files{".cordon.yaml": "test: make"}.Write(t, repo.Dir)
	w.Run(repo.Dir, "--pr", "1", "--plan").Want(0, ".cordon.yaml in your work tree", "--config")
}
