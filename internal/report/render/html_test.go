package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"cordon/internal/report"
)

func TestHTML(t *testing.T) {
	r := fullReport()
	wantAll(t, rendered(t, HTML, r), "default-src &#39;none&#39;", "<h1>Failed</h1>", "2 of 5 tests failed", "risky@1.0.0", "GHSA-2222-3333-4444",
		"Fixed in 1.0.1", "new install script", "got 3\nwant 4", "And 1 more", "3 passed", "Mind this.", `<rect x="0.0%" width="25.6%"`, `<rect x="24.8%" width="75.2%"`,
		"claimed by the code under test", "home.test", "allowed.test", "gone@4.0.0", "MAL-2000-1", "Before test", "One. Two. Three.")

	r.Jobs = []report.Job{{Name: "api", Verdict: report.Passed}, {Name: "web", Verdict: report.Failed, Stages: r.Stages}}
	r.Audit, r.Dependencies = report.Audit{State: report.AuditFailed, Reason: "OSV answered 500"}, []report.Dependency{{Change: report.Added, Lookup: report.LookupFailed}}
	got := rendered(t, HTML, r)
	wantAll(t, got, "Job api", "Job web", "Output of job web", "<details open>", "the tail", "OSV answered 500", "not checked: failed", "Before web/test")
	if strings.Contains(strings.ToLower(got), "no known advisory") {
		t.Error("a failed audit looks clean")
	}
	wantAll(t, rendered(t, HTML, &report.Report{}), "<h1>Inconclusive</h1>", "Advisories were not checked")
}

func TestHTMLKeepsHostileTextInert(t *testing.T) {
	own := strings.Fields(`html head meta title style body main header section footer h1 h2 h3 p b small span div code pre dl dt dd details summary
		table thead tbody tr th td svg rect lang charset http-equiv content name class id open tabindex aria-hidden x width height rx`)
	seeded(t, func(t *rapid.T) {
		r := hostileReport(t)
		before := r.Reason
		got := rendered(t, HTML, r)
		page, err := html.Parse(strings.NewReader(got))
		if err != nil || r.Reason != before || gfmCommand.MatchString(got) || strings.Count(got, "<details") != strings.Count(got, "</details>") {
			t.Fatalf("%v:\n%s", err, got)
		}
		for node := range page.Descendants() {
			if node.Type == html.CommentNode || node.Type == html.ElementNode && !slices.Contains(own, node.Data) ||
				slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return !slices.Contains(own, a.Key) }) {
				t.Fatalf("%s %v got through", node.Data, node.Attr)
			}
		}
	})
}

func BenchmarkOutputs(b *testing.B) {
	for _, n := range []int{500, 5000} {
		r := fullReport()
		for i := range n {
			r.Dependencies = append(r.Dependencies, report.Dependency{Name: fmt.Sprint("p", i), Version: "1.0.0", Change: report.Added, Lookup: report.LookupOK})
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Markdown(r, 0)
				for _, format := range []func(io.Writer, *report.Report) error{HTML, JUnit, SARIF} {
					rendered(b, format, r)
				}
			}
		})
	}
}
