package render

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"cordon/internal/report"
)

var (
	gfmParser = goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(goldhtml.WithUnsafe()))
	gfmCode   = regexp.MustCompile(`(?s)<code(?: class="language-text")?>[^<]*</code>`)
	gfmOwn    = regexp.MustCompile(`^<h2>[^<]*</h2>|</?(?:p|ul|li|pre|table|thead|tbody|tr|th|td|details|summary)>` +
		`|<strong>(?:\w+:|Job|Note|passed|failed|inconclusive|[A-Z][a-z ,]+\.?|cordon could not[a-z ]+\.|Cut to fit\.|\d+ \w+ needs? a look|Something went looking for credentials|\d+ [a-z ,]+)</strong>|<a href="https://osv.dev/vulnerability/[\w-]+"> </a>`)
	// What a forge acts on outside code, and what is left of broken markup.
	gfmLive    = regexp.MustCompile("[<>@#$`|*_~&\\[\\]\\\\/]|:\\w+:|\\w-\\d|[0-9a-f]{7}|www")
	gfmCommand = regexp.MustCompile(`(?m)^\s*::|##\[|[\x00-\x08\x0b-\x1f\x{202e}]`)
)

// gfmFault parses Markdown, and names anything in it that cordon did not mean.
func gfmFault(markdown string) string {
	var out strings.Builder
	if err := gfmParser.Convert([]byte(markdown), &out); err != nil {
		return err.Error()
	}
	page := out.String()
	switch {
	case !utf8.ValidString(markdown):
		return "a broken character"
	case strings.Count(page, "<details>") != strings.Count(page, "</details>"):
		return "an open fold"
	}
	return gfmCommand.FindString(markdown) + gfmLive.FindString(gfmOwn.ReplaceAllString(gfmCode.ReplaceAllString(page, " "), " "))
}

func TestMarkdown(t *testing.T) {
	got := Markdown(fullReport(), 0)
	wantAll(t, got, "## ❌ cordon: Failed\n", "2 of 5 tests failed", "2 dependencies need a look", "`risky@1.0.0` added (direct)",
		"(high) [`GHSA-2222-3333-4444`](https://osv.dev/vulnerability/GHSA-2222-3333-4444) Prototype pollution (fixed in `1.0.1`)",
		"`addon@2.0.0` changed from `1.0.0` with source `https://elsewhere.test/a.tgz`", "runs a script", "`acme/widget#7`",
		"3 passed, 2 failed, 1 skipped, as claimed", "1 added, 1 changed, 1 removed.", "refused: `home.test`", "Proved before each stage",
		"Mind this.", "One. Two. Three.", "<details>", "`adds`\n\n```text\ngot 3\nwant 4\n```", "And 1 more.",
		"| test | failed (exit code 1) | 3.0s | filtered | `npm test` |", "| `home.test` | name lookup | test | refused: no network | 2 |",
		"| `gone@4.0.0` | removed |", "| `old@3.0.0` | unchanged |  | malware `MAL-2000-1` |")
	if fault := gfmFault(got); fault != "" {
		t.Errorf("%q in:\n%s", fault, got)
	}
	wantAll(t, Markdown(&report.Report{Verdict: "Passed"}, 0), "Inconclusive", "Advisories were not checked", "No proof")
}

func TestMarkdownKeepsHostileTextInert(t *testing.T) {
	for _, live := range []string{"*x*", "@someone", "#12", "www.x.test", ":smile:", "$x$", "<img src=x>", "[x](y)", "::error::x", "<details>"} {
		if gfmFault(live) == "" {
			t.Errorf("the test misses %q itself", live)
		}
	}
	seeded(t, func(t *rapid.T) {
		r := hostileReport(t)
		whole := Markdown(r, 0)
		limit := rapid.IntRange(1, len(whole)).Draw(t, "limit")
		cut := Markdown(r, limit)
		if fault := gfmFault(whole) + gfmFault(cut); fault != "" || len(cut) > limit {
			t.Fatalf("%q, or %d bytes for %d, in:\n%s", fault, len(cut), limit, whole)
		}
	})
}

func TestMarkdownIsCutAtEveryLength(t *testing.T) {
	r := fullReport()
	whole := Markdown(r, 0)
	if Markdown(r, len(whole)) != whole {
		t.Error("a report that just fits was cut")
	}
	for limit := len("Failed (cut)"); limit < len(whole); limit += 31 {
		cut := Markdown(r, limit)
		if len(cut) > limit || gfmFault(cut) != "" || !strings.Contains(cut, "Failed") || !strings.Contains(strings.ToLower(cut), "cut") {
			t.Fatalf("at %d bytes:\n%s", limit, cut)
		}
	}
	for i := range 5000 {
		r.Dependencies = append(r.Dependencies, report.Dependency{Name: fmt.Sprint("p", i), Change: report.Added, Flags: []report.Flag{report.DigestChanged}})
	}
	wantAll(t, Markdown(r, 65536), "Failed", "5002 dependencies need a look", "GHSA-2222-3333-4444", "home.test", "4992 more", "</details>\n\n"+mdCutNotice)
}
