package e2e

import (
	"strings"
	"testing"
)

func TestResultsOfAnyLanguage(t *testing.T) {
	w := world(t)
	const script = `mkdir -p out; { echo '<testsuite>'; while read -r name ok; do
echo "<testcase name='$name' file='test/cases'>$($ok || echo '<failure message="no"/>')</testcase>"; done <test/cases; echo '</testsuite>'; } >out/a.xml`
	const passing = "<testsuite><testcase name='a' file='test/cases'/><testcase name='b' file='test/cases'/></testsuite>"
	w.Review(w.Repo(files{"cordon.yaml": "test: sh run\nresults: out/*.xml\n", "run": script, "test/cases": "a true\nb true\n"}), map[string]pull{
		"adds a test":         {Files: files{"test/cases": "a true\nb true\nc true\n"}, Want: "clear 0", Says: says("3/0/0")},
		"breaks one":          {Files: files{"test/cases": "a true\nb false\n"}, Want: "broken 1", Says: says("b at test/cases: no")},
		"deletes one":         {Files: files{"test/cases": "a true\n"}, Want: "review 0 removed-tests"},
		"commits the results": {Files: files{"run": "true", "out/a.xml": passing}, Want: "review 3 removed-tests"},
	})
}

func TestSeveralLanguagesAndInit(t *testing.T) {
	w := world(t)
	const ci = "on: pull_request\njobs:\n  test:\n    defaults: {run: {working-directory: web}}\n    steps: [{run: npm run build}, {run: npm run test:unit}]\n"
	repo := w.Repo(files{
		"go.mod": "module a.test/a\n", "api/pyproject.toml": "", "api/test_a.py": "import unittest",
		"web/package.json": object{"scripts": object{"test": "node --test", "test:unit": "node --test", "build": "true"}}.String(), ".github/workflows/ci.yml": ci,
	})
	planned := w.Run(repo.Dir, "--plan").Want(0, "job go", "job api-pypi", "job web-npm", "chose build: npm run build, from .github/workflows/ci.yml", "chose python: 3.").Stdout

	w.Output(w.Command(w.Cordon, "init", repo.Dir)).Want(0, "Wrote")
	w.Output(w.Command(w.Cordon, "init", repo.Dir)).Want(2, "is there already")
	repo.Commit(nil)
	_, before, _ := strings.Cut(planned, "\njob")
	_, after, _ := strings.Cut(w.Run(repo.Dir, "--plan").Want(0, "own cordon.yaml").Stdout, "\njob")
	equal(t, "the plan of the file", after, before)
}
