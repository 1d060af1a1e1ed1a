package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// serve publishes a repository on loopback. It returns the URL, the entry that
// allows it, and a count of the requests.
func serve(t *testing.T, repo *testbed.Repo) (url, entry string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	git := repo.Handler("/lib.git")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/lib.git", server.Listener.Addr().String(), requests
}

func TestSubmodule(t *testing.T) {
	w := world(t)
	library := w.Repo(files{"case.txt": "pinned"})
	url, entry, requests := serve(t, library)
	repo := w.Repo(files{"cordon.yaml": `test: for f in fixtures/*.txt; do test ! -f $f || cat $f; done`})
	repo.Git("submodule", "add", "-q", url, "fixtures")
	repo.Commit(nil)
	library.Commit(files{"case.txt": "later"})
	target := "file://" + repo.Dir
	requests.Store(0)

	// The loop over an empty folder succeeds, which must not read as a pass.
	result := w.Run(target).Want(3, "fixtures is missing", "the rest passed")
	if named, tested := strings.Index(result.Stderr, entry), strings.Index(result.Stderr, "\ntest "); named < 0 || named > tested {
		t.Errorf("the submodule was not named at once:\n%s", result.Stderr)
	}
	equal(t, "output with it omitted", w.Check(report.Passed, target, "--omit", "fixtures").Stages[tests].OutputTail, "")
	equal(t, "requests before it is allowed", requests.Load(), int32(0))
	equal(t, "output with it allowed", w.Check(report.Passed, target, "--allow", entry).Stages[tests].OutputTail, "pinned")
}

func TestLFSFile(t *testing.T) {
	w := world(t)
	const content = "the real fixture"
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	repo := w.Repo(files{
		".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
		"a.bin":          fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid, len(content)),
	})
	testbed.Contains(t, w.Check(report.Inconclusive, repo.Dir, "--test", "cat a.bin").Reason, "a.bin is missing")
	files{filepath.Join(".git/lfs/objects", oid[:2], oid[2:4], oid): content}.Write(t, repo.Dir)
	equal(t, "content", w.Check(report.Passed, repo.Dir, "--test", "cat a.bin").Stages[tests].OutputTail, content)
}

func TestMerge(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"shared": "one\n"})
	head := repo.OpenPR("1", files{"from-pr": ""})
	repo.OpenPR("2", files{"shared": "two\n"})
	repo.Commit(files{"from-base": "", "shared": "three\n"})
	args := []string{"file://" + repo.Dir, "--test", "echo from-*", "--pr"}

	equal(t, "the head alone", w.Check(report.Passed, append(args, "1")...).Stages[tests].OutputTail, "from-pr")
	merged := w.Check(report.Passed, append(args, "1", "--merge")...)
	equal(t, "the merge", merged.Stages[tests].OutputTail, "from-base from-pr")
	equal(t, "source", [2]any{merged.Source.Head, merged.Source.Merged}, [2]any{head, true})
	w.Run(append(args, "2", "--merge")...).Want(2, "conflict", "shared")
}

func TestHistoryForGitDescribe(t *testing.T) {
	w := world(t)
	repo := w.Repo(files{"cordon.yaml": "test: git describe"})
	repo.Git("tag", "-am", "release", "v1.2.0")
	repo.Commit(files{"a": ""})
	repo.Commit(files{"b": ""})
	target := "file://" + repo.Dir
	testbed.Contains(t, w.Check(report.Inconclusive, target).Reason, "history: true")
	equal(t, "description", w.Check(report.Passed, target, "--history").Stages[tests].OutputTail, repo.Git("describe"))
	repo.Commit(files{"pyproject.toml": "[build-system]\nrequires = ['setuptools-scm']\n"})
	equal(t, "description, for a version from git", w.Check(report.Passed, target, "--ecosystem", "none").Stages[tests].OutputTail, repo.Git("describe"))
}

func TestAnyOtherLanguage(t *testing.T) {
	w := world(t)
	index := testbed.Listen(t, false)
	repo := w.Repo(files{
		"cordon.yaml": fmt.Sprintf("install: curl -sfo vendored.txt http://%[1]s:%[2]d/package\nallow: ['%[1]s:%[2]d']\ntest: perl t.pl\n", testbed.PublicName, index.TCP),
		"t.pl":        `open F, "vendored.txt" or die; print <F>`,
	})
	r := w.Check(report.Passed, repo.Dir, "--trust", repo.Dir)
	equal(t, "output", r.Stages[tests].OutputTail, "reached")
	equal(t, "counts", r.Tests, (*report.Tests)(nil))
}
