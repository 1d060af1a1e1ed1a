package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// quick skips the install, which a lockfile's audit does not need.
var quick = []string{"--install", "", "--test", "echo '1..1\nok 1'"}

func audited(t *testing.T, w *testbed.World, code int, args ...string) (*report.Report, []string) {
	t.Helper()
	var r report.Report
	testbed.Must(t, json.Unmarshal([]byte(w.Audited(append(args, "--json")...).Want(code).Stdout), &r))
	var rows []string
	for _, d := range r.Dependencies {
		rows = append(rows, fmt.Sprintf("%s %s %s %d", d.Name, d.Change, d.Lookup, len(d.Advisories)))
	}
	return &r, rows
}

func TestAdvisoryComesFirst(t *testing.T) {
	w := world(t)
	registry, services := w.Registry(), w.Advisories()
	for _, name := range []string{"old", "flawed", "fine", "later"} {
		registry.Publish(name, nil, files{})
	}
	services.Add("flawed@1.0.0", testbed.Advisory{ID: "GHSA-new", Summary: "Runs its input", Severity: "HIGH", Fixed: "1.0.1"})
	services.Add("old@1.0.0", testbed.Advisory{ID: "GHSA-old", Severity: "CRITICAL"})
	repo := w.Repo(registry.Project("", nodeTest, "old").With(files{"a.test.js": testFile("")}))
	repo.OpenPR("1", registry.Project("", nodeTest, "old", "flawed"))
	repo.OpenPR("2", registry.Project("", nodeTest, "old", "fine"))
	// The comparison is with the merge base, so neither request removes this one.
	repo.Commit(registry.Project("", nodeTest, "old", "later").With(files{"cordon.yaml": "jobs: {one: , two: }\n"}))

	shown := w.Audited(repo.Dir, "--pr", "1", "--job", "one").Want(0, "PASSED", "2 checked with deps.dev and OSV: 2 with advisories").Stdout
	first, _, _ := strings.Cut(strings.Join(strings.Fields(shown), " "), " verdict ")
	testbed.Contains(t, first, "REVIEW Read the findings first.", `"flawed@1.0.0", which has the advisory GHSA-new (high, fixed in 1.0.1): "Runs its input"`)

	asked := services.Requests("/")
	gate := append([]string{repo.Dir, "--fail-on", "advisory"}, quick...)
	r, rows := audited(t, w, 1, append(gate, "--pr", "1")...)
	equal(t, "two jobs' dependencies", rows, []string{"flawed added ok 1", "old unchanged ok 1"})
	testbed.Contains(t, r.Reason, "--fail-on", "flawed@1.0.0", "GHSA-new")
	r, rows = audited(t, w, 0, append(quick, repo.Dir, "--pr", "1", "--job", "one", "--no-audit", "--no-cache")...)
	equal(t, "with --no-audit", []any{r.Audit.State, rows}, []any{report.AuditSkipped, []string{"flawed added skipped 0", "old unchanged skipped 0"}})
	equal(t, "requests with a warm cache, and with --no-audit", services.Requests("/"), asked)

	gate = append(gate, "--job", "one", "--pr", "2")
	audited(t, w, 0, gate...)
	services.Fail(testbed.OSV, testbed.Fault{Body: "<html>"})
	r, rows = audited(t, w, 3, append(gate, "--no-cache")...)
	equal(t, "without OSV", rows, []string{"fine added failed 0", "old unchanged failed 1"})
	equal(t, "state", r.Audit.State, report.AuditPartial)

	w.Output(w.Command(w.Cordon, "gc", "--max-age", "1ns")).Want(0, "audit-v1/versions-")
}

func TestPrivateNamesStayHome(t *testing.T) {
	w := world(t)
	registry, services := w.Registry(), w.Advisories()
	registry.Token = "token"
	names := []string{"@open/public", "@private/guarded", "@corp/scoped", "@acme/unsigned", "listed"}
	for _, name := range names {
		registry.Publish(name, nil, files{})
	}
	services.Add("@acme/unsigned@1.0.0", testbed.Advisory{ID: "MAL-1"})
	files{".npmrc": "@corp:registry=" + registry.URL + "\n" + strings.TrimPrefix(registry.URL, "http:") + "/:_authToken=token\n"}.Write(t, w.Dir)
	repo := w.Repo(registry.Project("", nodeTest, names...).With(files{"cordon.yaml": "private_packages: [list*]\n"}))
	_, rows := audited(t, w, 0, append(quick, repo.Dir)...)
	equal(t, "look-ups", rows, []string{
		"@acme/unsigned unchanged ok 1", "@corp/scoped unchanged ok 0", "@open/public unchanged ok 0", "@private/guarded unchanged ok 0", "listed unchanged ok 0",
	})
	for word, want := range map[string]bool{"public": true, "guarded": false, "scoped": false, "unsigned": false, "listed": false} {
		equal(t, "the services heard "+word, services.Heard(word), want)
	}

	// A company's registry that needs no login, and no export to match against.
	files{".npmrc": ""}.Write(t, w.Dir)
	services.Fail(testbed.OSVExport, testbed.Fault{Status: http.StatusNotFound})
	r, rows := audited(t, w, 0, append(quick, w.Repo(registry.Project("", nodeTest, "@open/public", "@acme/unsigned")).Dir, "--no-cache")...)
	equal(t, "with no login", []any{rows, services.Heard("unsigned")}, []any{[]string{"@acme/unsigned unchanged failed 0", "@open/public unchanged ok 0"}, false})
	testbed.Contains(t, r.Audit.Reason, "it was not audited")

	// This machine knows nothing of the registry that the lockfile names for two of them.
	entry := func(host, name string) object {
		return object{"version": "1.0.0", "resolved": "https://" + host + "/" + name + "/-/" + name + "-1.0.0.tgz"}
	}
	repo = w.Repo(files{"package.json": "{}", "package-lock.json": object{"packages": object{
		"node_modules/secret": entry("corp.invalid", "secret"), "node_modules/listed": entry("other.invalid", "listed"),
		"node_modules/hush": entry("corp.invalid", "hush"),
	}}.String()})
	audited(t, w, 0, append(quick, repo.Dir)...)
	equal(t, "the services heard secret, listed", []bool{services.Heard("secret"), services.Heard("listed")}, []bool{false, true})
}

func TestAuditReadsEveryLockfileOfTheFolder(t *testing.T) {
	w := world(t)
	registry, services := w.Registry(), w.Advisories()
	registry.Publish("stealer", nil, files{})
	services.Add("stealer@1.0.0", testbed.Advisory{ID: "MAL-1"})
	repo := w.Repo(goProject(w.GoProxy()).With(registry.Project("", nil)))
	repo.OpenPR("1", registry.Project("", nil, "stealer"))
	_, rows := audited(t, w, 1, append(quick, repo.Dir, "--pr", "1", "--fail-on", "advisory")...)
	equal(t, "dependencies", rows, []string{"stealer added ok 1", "dep.test/Answer unchanged ok 0", "stdlib unchanged ok 0"})
}

func TestAVersionThatOnlyOSVAnswersFor(t *testing.T) {
	w := world(t)
	registry, services := w.Registry(), w.Advisories()
	registry.Publish("new", nil, files{})
	services.Forget("new@1.0.0")
	repo := w.Repo(registry.Project("", nil))
	repo.OpenPR("1", registry.Project("", nil, "new"))
	args := slices.Concat(quick, []string{repo.Dir, "--pr", "1", "--fail-on", "advisory", "--no-cache"})
	w.Audited(args...).Want(0, "REVIEW", "deps.dev does not know")
	services.Fail(testbed.OSV, testbed.Fault{Status: http.StatusNotFound})
	w.Audited(args...).Want(3, "could not look up")
}

func TestAuditWithoutALockfile(t *testing.T) {
	w := world(t)
	registry, services := w.Registry(), w.Advisories()
	registry.Publish("inner", object{"scripts": object{"postinstall": "true"}}, files{})
	registry.Publish("outer", object{"dependencies": object{"inner": "1"}}, files{})
	services.Fail("/", testbed.Fault{Status: http.StatusInternalServerError})
	repo := w.Repo(files{"package.json": "{}", "package-lock.json": "{ broken"})
	repo.Git("rm", "-q", "package-lock.json")
	repo.OpenPR("1", files{"package.json": object{"dependencies": object{"outer": "1"}}.String()})

	r, rows := audited(t, w, 0, repo.Dir, "--pr", "1", "--test", quick[3])
	equal(t, "what the mirror served", rows, []string{"inner added failed 0", "outer added failed 0"})
	equal(t, "flags", r.Dependencies[0].Flags, []report.Flag{report.NewInstallScript})
	equal(t, "state", r.Audit.State, report.AuditFailed)
	testbed.Contains(t, strings.Join(r.Warnings, "\n"), "counts as added, because the base cannot be read")
}

func TestAuditSeesPastTheLockfile(t *testing.T) {
	w := world(t)
	registry, services := w.Registry(), w.Advisories()
	registry.Publish("inner", nil, files{})
	needs := object{"dependencies": object{"inner": "1.0.0"}, "scripts": object{"postinstall": "true"}}
	registry.Publish("outer", needs, files{"npm-shrinkwrap.json": object{"lockfileVersion": 3, "packages": object{
		"": needs, "node_modules/inner": object{"version": "1.0.0", "resolved": registry.URL + "/inner/-/inner-1.0.0.tgz"},
	}}.String()})
	services.Add("inner@1.0.0", testbed.Advisory{ID: "GHSA-inner", Severity: "HIGH"})
	wants := object{"dependencies": object{"outer": "1.0.0"}}
	wrapped := files{"package.json": wants.String(), "package-lock.json": object{"lockfileVersion": 3, "packages": object{
		"": wants, "node_modules/outer": object{"version": "1.0.0", "hasShrinkwrap": true},
	}}.String()}
	repo := w.Repo(registry.Project("", nodeTest))
	repo.OpenPR("1", wrapped)
	gate := []string{repo.Dir, "--fail-on", "advisory", "--test", quick[3], "--pr"}
	r, rows := audited(t, w, 1, append(gate, "1")...)
	equal(t, "brought in", rows, []string{"inner added ok 1", "outer added ok 0"})
	equal(t, "the script that the lockfile leaves out", r.Dependencies[1].Flags, []report.Flag{report.NewInstallScript})

	// The same install again, which a kept layer would answer with no download.
	repo.Commit(wrapped)
	repo.OpenPR("2", files{"README.md": "Words.\n"})
	_, rows = audited(t, w, 0, append(gate, "2")...)
	equal(t, "in the base too", rows, []string{"inner unchanged ok 1", "outer unchanged ok 0"})
}

func TestBadAuditCalls(t *testing.T) {
	w := world(t)
	w.Audited("no-such-folder", "--fail-on", "licence").Want(2, "the kinds are malware, hidden-code")
	w.Audited("no-such-folder", "--fail-on", "advisory", "--no-audit").Want(2, "needs the audit")
	w.Audited("no-such-folder", "--osv-offline", "missing").Want(2, "--osv-offline")
	w.Audited("no-such-folder", "--osv-url", "osv.invalid").Want(2, "--osv-url")
	repo := w.Repo(files{"cordon.yaml": "fail_on: advisory\n"})
	w.Run(repo.Dir).Want(2, "fail_on")
	w.Audited(append(quick, repo.Dir)...).Want(3, "there is no package.json, go.mod,")
}
