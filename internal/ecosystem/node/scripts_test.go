package node

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
)

func manifestWith(scripts map[string]string) string {
	text, _ := json.Marshal(map[string]any{"scripts": scripts})
	return string(text)
}

func TestChangedScripts(t *testing.T) {
	for _, c := range []struct {
		command, test, edited string
		want                  bool
	}{
		{"npm test", "x", "test", true},
		{"npm test", "x", "lint", false},
		{"npm t", "x", "test", true},
		{"npm tst", "x", "test", true},
		{"npm cit", "x", "test", true},
		{"node t.js", "x", "test", false},
		{"npm run lint", "x", "lint", true},
		{"npm run lint", "x", "test", false},
		{"npm test", "x", "pretest", true},
		{"npm test", "x", "posttest", true},
		{"npm test", "x", "prelint", false},
		{"npm test", "npm run middle", "deep", true},
		{"npm test", "(npm run middle)&&x", "postdeep", true},
		{"npm test", "echo `npm run deep`", "deep", true},
		{"npm test", "npm run 'two words'", "two words", true},
		{"npm test", `concurrently "npm:lint"`, "lint", true},
		{"npm test", `concurrently "npm:unit-*"`, "unit-a", true},
		{"npm test", "run-s unit:*", "unit:a", true},
		{"npm test", "run-s unit:*", "preunit:a", true},
		{"npm test", "run-s unit:{a,b}", "unit:a", true},
		{"npm test", "run-s *:a", "unit:a", true},
		{"npm test", "run-s unit:*", "lint", false},
		{"npm test", "mocha *.js test/**/*.js $FLAGS", "lint", false},
	} {
		before := map[string]string{"test": c.test, "middle": "npm run deep", "deep": "npm run middle", "lint": "x"}
		head := maps.Clone(before)
		head[c.edited] += " || true"
		got, err := TestChanged(t.Context(), treeOf("package.json", manifestWith(head)), treeOf("package.json", manifestWith(before)), []string{"."}, c.command)
		if err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestChangedFiles(t *testing.T) {
	const scripts = `"scripts":{"test":"cd client && npm test"}`
	before := []string{
		"package.json", "{" + scripts + "}", ".npmrc", "fund=false\n",
		"client/package.json", `{"scripts":{"test":"x"}}`, "member/package.json", `{"scripts":{"test":"x"}}`, "docs/package.json", `{"scripts":{"test":"x"}}`,
	}
	for _, c := range []struct {
		path, text string
		want       bool
	}{
		{"package.json", `{"version":"2.0.0", "dependencies":{"a":"1"}, ` + scripts + "}", false},
		{"package.json", `{"config":{"runner":"true"},` + scripts + "}", true},
		{"package.json", `{"workspaces":[],` + scripts + "}", true},
		{"client/package.json", `{"scripts":{"test":"true"}}`, true},
		{"member/package.json", `{}`, true},
		{"docs/package.json", `{}`, false},
		{"member/.npmrc", "script-shell=true", true},
		{".npmrc", "; why\r\nfund=false\r\n\r\n", false},
		{".npmrc", "fund=false\nscript-shell=true", true},
		{".npmrc", "fund=false\n# a\rscript-shell=true", true},
		{".npmrc", "fund=false\n[a] b\nscript-shell=true", true},
	} {
		got, err := TestChanged(t.Context(), treeOf(append(before, c.path, c.text)...), treeOf(before...), []string{".", "member", "../outside"}, "npm test")
		if err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestChangedWithNothingToCompare(t *testing.T) {
	head := treeOf("package.json", `{"scripts":{"test":"x"}}`)
	for command, want := range map[string]bool{"npm test": true, "node t.js": false} {
		if got, err := TestChanged(t.Context(), head, nil, []string{"."}, command); err != nil || got != want {
			t.Errorf("%s: got %v, %v", command, got, err)
		}
	}
	if _, err := TestChanged(t.Context(), head, treeOf("package.json", "{"), []string{"."}, "npm test"); err == nil {
		t.Error("a broken base was compared")
	}
}

func TestChangedAtTheEndOfALongChainOfPatterns(t *testing.T) {
	scripts := map[string]string{"test": "run-s s0:*", "s10000:a": "real"}
	for i := range 10_000 {
		scripts[fmt.Sprintf("s%d:a", i)] = fmt.Sprintf("run-s s%d:*", i+1)
	}
	before := manifestWith(scripts)
	head := strings.Replace(before, "real", "true", 1)
	if got, err := TestChanged(t.Context(), treeOf("package.json", head), treeOf("package.json", before), []string{"."}, "npm test"); err != nil || !got {
		t.Errorf("got %v, %v", got, err)
	}
}
