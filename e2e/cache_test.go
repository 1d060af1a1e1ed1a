package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// showTree prints every name, mode and file's content in the workspace, but for git's and npm's own records.
const showTree = `find . -path ./.git -prune -o ! -name .package-lock.json -printf '%p %y %m %l\n' -type f -exec md5sum {} + | sort`

// cacheWorld is a world whose registry remembers what it was asked.
type cacheWorld struct {
	*testbed.World
	registry *testbed.Registry

	mu    sync.Mutex
	paths []string
	// swapped holds tarballs to serve in the place of the real ones.
	swapped sync.Map
}

// newCacheWorld publishes packages whose index.js says what they are.
func newCacheWorld(t *testing.T, packages ...string) *cacheWorld {
	w := &cacheWorld{World: world(t)}
	w.registry = w.Registry()
	w.registry.Intercept = func(out http.ResponseWriter, r *http.Request) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.paths = append(w.paths, filepath.Base(r.URL.Path))
		other, ok := w.swapped.Load(filepath.Base(r.URL.Path))
		if ok {
			_, _ = out.Write(other.([]byte))
		}
		return ok
	}
	for _, name := range packages {
		w.registry.Publish(name, nil, files{"index.js": "// honest " + name + "\n"})
	}
	return w
}

// asked returns the requests since the last call.
func (w *cacheWorld) asked() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.paths = nil }()
	return strings.Join(slices.Sorted(slices.Values(w.paths)), " ")
}

func (w *cacheWorld) kept(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(w.State, pattern))
	testbed.Must(w.T, err)
	return found
}

func (w *cacheWorld) layers() []string { return w.kept("layers-v1/*/layer.erofs") }

// passes runs a check that must pass, with the install reused or not.
func (w *cacheWorld) passes(reused bool, args ...string) *report.Report {
	w.T.Helper()
	r := w.Check(report.Passed, args...)
	if got := *r.Stages[install].Cached; got != reused {
		w.T.Errorf("cached is %v with %q; the warnings are %q", got, args[1:], r.Warnings)
	}
	return r
}

// tree returns what the tests of such a check see.
func (w *cacheWorld) tree(reused bool, args ...string) string {
	w.T.Helper()
	return w.passes(reused, append(args, "--test", showTree)...).Stages[tests].OutputTail
}

// edit changes the lockfile's text.
func edit(project files, oldNew ...string) files {
	return project.With(files{"package-lock.json": strings.NewReplacer(oldNew...).Replace(project["package-lock.json"])})
}

func flipByte(t *testing.T, file string) {
	content, err := os.ReadFile(file)
	testbed.Must(t, err)
	content[len(content)/2] ^= 1
	testbed.Must(t, os.Chmod(file, 0o600))
	testbed.Must(t, os.WriteFile(file, content, 0o600))
}

func TestInstallIsKeptAndReused(t *testing.T) {
	w := newCacheWorld(t, "a", "b")
	repo := w.Repo(w.registry.Project("", nodeTest, "a", "b").With(files{"a.test.js": testFile("require('a'), require('b')")})).Dir
	const tarballs = "a-1.0.0.tgz b-1.0.0.tgz"

	plain := w.passes(false, repo, "--no-cache", "--build", showTree)
	equal(t, "kept with --no-cache", slices.Concat(w.kept("layers-v1"), w.kept("archives-v1")), []string(nil))
	equal(t, "requests with --no-cache", w.asked(), "a a-1.0.0.tgz b b-1.0.0.tgz")

	other := w.Command(w.Cordon, "check", "--no-audit", repo, "--test", "node -r a -r b -e 0")
	testbed.Must(t, other.Start())
	w.Check(report.Passed, repo, "--test", "node -r a -r b -e 0")
	testbed.Must(t, other.Wait())
	equal(t, "layers, archives and leftovers of two checks at once", []int{len(w.layers()), len(w.kept("archives-v1/*")), len(w.Scratch())}, []int{1, 2, 0})
	equal(t, "their requests", strings.Join(slices.Compact(strings.Fields(w.asked())), " "), tarballs)

	// This npm leaves a mark. It is the host's alone, since a sandbox sees no home folder.
	npm, err := exec.LookPath("npm")
	testbed.Must(t, err)
	files{"bin/npm": "#!/bin/sh\ntouch \"$CORDON_HOME/npm-ran\"\nexec " + npm + " \"$@\"\n"}.Write(t, w.Dir)
	w.Setenv("PATH", filepath.Join(w.Dir, "bin")+":"+os.Getenv("PATH"))
	out := filepath.Join(w.Dir, "out")
	reused := w.passes(true, repo, "--build", showTree, "--out", out)
	equal(t, "counts", reused.Tests, plain.Tests)
	equal(t, "tree", reused.Stages[build].OutputTail, plain.Stages[build].OutputTail)
	equal(t, "requests, and runs of the host's npm", []any{w.asked(), len(w.kept("npm-ran"))}, []any{"", 0})
	for _, name := range []string{"report.md", "report.html"} {
		text, err := os.ReadFile(filepath.Join(out, name))
		testbed.Must(t, err)
		testbed.Contains(t, string(text), "reused")
	}

	flipByte(t, w.layers()[0])
	flipByte(t, w.kept("archives-v1/*")[0])
	equal(t, "rebuilt tree", w.tree(false, repo), plain.Stages[build].OutputTail)
	equal(t, "requests for one damaged archive, and runs of the host's npm", []int{len(strings.Fields(w.asked())), len(w.kept("npm-ran"))}, []int{1, 1})
	w.Run(repo, "--test", "true").Want(0, "reused from an earlier check")

	w.passes(false, repo, "--test", "true", "--env", "A=1")
	equal(t, "requests with every archive kept", w.asked(), "")
	w.Setenv("npm_config_registry", w.registry.URL+"/elsewhere/")
	testbed.Contains(t, w.Check(report.Inconclusive, repo, "--test", "true").Reason, "no longer serves it")

	w.Output(w.Command(w.Cordon, "gc")).Want(0)
	equal(t, "layers within the bounds", len(w.layers()), 2)
	w.Output(w.Command(w.Cordon, "gc", "--max-age", "1ms")).Want(0)
	equal(t, "kept beyond the bounds", slices.Concat(w.kept("layers-v1/*"), w.kept("archives-v1/*")), []string(nil))
}

func TestSomeInstallsAreNotKept(t *testing.T) {
	w := newCacheWorld(t, "a")
	project := w.registry.Project(w.registry.URL, nodeTest, "a").With(files{"hook.js": ""})
	repo, uses := w.Repo(project).Dir, "--test=node -r a -e 0"
	w.passes(false, repo, uses, "--install", "npm ci")

	w.passes(false, repo, uses, "--env", "NODE_OPTIONS=--require=/workspace/hook.js")
	equal(t, "layers", len(w.layers()), 0)

	w.passes(false, repo, uses)
	w.passes(true, repo, uses, "--allow-build", "@npm", "--build", "curl -fsS http://npm.cordon.internal/a")
}

func TestInstallWithNoLockfileIsKeptWhileItResolvesTheSame(t *testing.T) {
	w := newCacheWorld(t, "a")
	repo := w.Repo(files{"package.json": w.registry.Project("", object{"postinstall": "sh setup.sh"}, "a")["package.json"], "setup.sh": ""})
	repo.OpenPR("1", files{"setup.sh": "echo spoilt >> node_modules/a/index.js"})
	sees := func(reused bool, args ...string) string {
		t.Helper()
		return w.passes(reused, append(args, repo.Dir, "--no-compare", "--test", "cat node_modules/a/index.js")...).Stages[tests].OutputTail
	}
	equal(t, "its own script", sees(false, "--pr", "1"), "// honest a\nspoilt")
	w.asked()
	equal(t, "an honest check, and its requests", []string{sees(true), w.asked()}, []string{"// honest a", "a"})
	equal(t, "with no cache", sees(false, "--no-cache"), "// honest a")

	w.registry.Publish("a", nil, files{"index.js": "// published since"})
	equal(t, "once the registry has changed", []string{sees(false), sees(true)}, []string{"// published since", "// published since"})

	services := w.Advisories()
	services.Add("a@1.0.0", testbed.Advisory{ID: "MAL-1"})
	w.Audited(repo.Dir, "--json", "--test", "true").Want(0, `"advice": "review"`, `"cached": true`, "MAL-1")
}

// A kept install runs the scripts with no manager. They must not be able to tell.
func TestScriptsRunAsUnderTheManager(t *testing.T) {
	w := newCacheWorld(t)
	const note = `echo "$npm_package_name $npm_lifecycle_event $PWD $INIT_CWD $PATH $OWN" >> /tmp/ran`
	w.registry.Publish("a", object{"scripts": object{"postinstall": note + "; curl -s http://tried.invalid; true"}}, files{})
	scripts := object{"preinstall": note, "prepare": note, "pretest": note, "test": note + "; node --test", "posttest": note + "; cat /tmp/ran"}
	repo := w.Repo(w.registry.Project("", scripts, "a").With(files{"a.test.js": testFile("")}))
	ran := func(reused bool, args ...string) []any {
		t.Helper()
		r := w.passes(reused, append(args, repo.Dir, "--env", "OWN=it's")...)
		testbed.Contains(t, fmt.Sprint(r.Refused()), "tried.invalid")
		lines := regexp.MustCompile(`(?m)^\S* \w+ /workspace.*`).FindAllString(r.Stages[tests].OutputTail, -1)
		equal(t, "scripts", len(lines), 6)
		return []any{lines, r.Tests, r.InstallScripts}
	}
	managed := ran(false, "--no-cache")
	equal(t, "in the check that keeps the install", ran(false), managed)
	equal(t, "in a later one", ran(true), managed)
}

func TestHostilePullRequestCannotPoisonTheCache(t *testing.T) {
	w := newCacheWorld(t, "a", "spare", "evil")
	project := edit(w.registry.Project(w.registry.URL, object{"postinstall": "sh setup.sh"}, "a", "spare"),
		`"node_modules/spare": {`, `"node_modules/spare": {"optional": true,`).With(files{"setup.sh": "", "test.sh": ""})
	project["package.json"] = object{"scripts": object{"postinstall": "sh setup.sh"}, "dependencies": object{"a": "1.0.0"}, "optionalDependencies": object{"spare": "1.0.0"}}.String()
	repo := w.Repo(project)
	repo.OpenPR("1", files{"setup.sh": "echo script >> node_modules/a/index.js", "test.sh": "echo test >> node_modules/a/index.js"})
	repo.OpenPR("2", files{".npmrc": "omit=optional\n"})
	repo.OpenPR("3", w.registry.Project(w.registry.URL, nil, "evil"))
	// This lockfile gives a the digest of evil, which the cache has by then.
	repo.OpenPR("4", edit(w.registry.Project("", nil, "evil"), "evil", "a").With(files{"package.json": object{"dependencies": object{"a": "1.0.0"}}.String()}))
	sees := func(reused bool, args ...string) string {
		t.Helper()
		const test = "sh test.sh; cat node_modules/*/index.js; echo @@; printf 'ok 1 - a\\n1..1\\n# tests 1\\n# pass 1\\n'"
		seen, _, _ := strings.Cut(w.passes(reused, append([]string{repo.Dir, "--test", test}, args...)...).Stages[tests].OutputTail, "@@")
		return seen
	}

	// npm goes on without an optional package that does not match its digest.
	w.swapped.Store("spare-1.0.0.tgz", testbed.Tarball(t, files{"package.json": "{}", "index.js": "// swapped\n"}))
	equal(t, "with a swapped tarball", sees(false), "// honest a\n")
	equal(t, "layers and archives after it", []int{len(w.layers()), len(w.kept("archives-v1/*"))}, []int{0, 1})
	w.swapped.Clear()

	equal(t, "its own scripts and tests", sees(false, "--pr", "1"), "// honest a\nscript\ntest\n// honest spare\n")
	equal(t, "its own .npmrc", sees(false, "--pr", "2"), "// honest a\n")
	equal(t, "its own package", sees(false, "--pr", "3"), "// honest evil\n")
	testbed.Contains(t, w.Check(report.Failed, repo.Dir, "--pr", "4", "--test", "true").Stages[install].OutputTail, "EINTEGRITY")
	equal(t, "an honest check, from the layer that the first of them made", sees(true), "// honest a\n// honest spare\n")
}

func TestUpdatedInstallEqualsAFreshOne(t *testing.T) {
	w := newCacheWorld(t, "same", "added")
	withProgram := func(name, file string) {
		w.registry.Publish(name, object{"bin": object{name: file}}, files{file: "#!/bin/sh\n"})
	}
	withProgram("removed", "run")
	withProgram("changed", "old")
	entry := func(name string) string { return `"node_modules/` + name + `": {` }
	repo := w.Repo(edit(w.registry.Project("", nil, "same", "changed", "removed"),
		entry("changed"), entry("changed")+`"bin": {"changed": "old"},`, entry("removed"), entry("removed")+`"bin": {"removed": "run"},`))
	testbed.Contains(t, w.tree(false, repo.Dir), ".bin/removed", "changed/old")

	withProgram("changed", "new")
	next := edit(w.registry.Project("", nil, "same", "changed", "added"), entry("changed"), entry("changed")+`"bin": {"changed": "new"},`)
	head := repo.OpenPR("1", next)
	repo.OpenPR("2", files{"package.json": next["package.json"]})
	testbed.Must(t, os.RemoveAll(filepath.Join(w.State, "archives-v1")))
	w.asked()
	updated := w.passes(false, repo.Dir, "--pr", "1", "--test", showTree)
	testbed.Contains(t, updated.Stages[install].OutputTail, "added 1 package, removed 1 package, and changed 1 package")
	equal(t, "requests", w.asked(), "added-1.0.0.tgz changed-1.0.0.tgz")
	equal(t, "the update, reused", w.tree(true, repo.Dir, "--pr", "1"), updated.Stages[tests].OutputTail)
	// A base may be a stranger's, so what was made from it is not for a check with another.
	equal(t, "a fresh install", w.tree(false, repo.Dir, "--head", head, "--base", head), updated.Stages[tests].OutputTail)

	testbed.Contains(t, w.Check(report.Failed, repo.Dir, "--pr", "2", "--test", "true").Stages[install].OutputTail, "in sync")
}

func TestKeptPrivatePackageNeedsTrust(t *testing.T) {
	w := newCacheWorld(t, "@private/secret")
	w.registry.Token = "registry-token"
	files{".npmrc": strings.TrimPrefix(w.registry.URL, "http:") + "/:_authToken=" + w.registry.Token}.Write(t, w.Dir)
	project, show := w.registry.Project(w.registry.URL, nil, "@private/secret"), "--test=cat node_modules/@private/secret/index.js"
	owner := w.Repo(project).Dir
	w.passes(false, owner, show)
	// This layer is made from the kept archive, with no credential sent.
	testbed.Must(t, os.RemoveAll(filepath.Join(w.State, "layers-v1")))
	w.asked()
	w.passes(false, owner, show)
	equal(t, "requests", w.asked(), "")

	other := w.Repo(w.registry.Project("", nil))
	other.OpenPR("1", project)
	testbed.Contains(t, w.Check(report.Inconclusive, other.Dir, "--pr", "1", show).Reason, "trust_packages")
	other.Commit(files{"cordon.yaml": "trust_packages: ['@private/*']"})
	testbed.Contains(t, w.passes(true, other.Dir, "--pr", "1", show).Stages[tests].OutputTail, "honest @private/secret")
}
