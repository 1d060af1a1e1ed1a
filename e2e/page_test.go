package e2e

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/report"
	"cordon/internal/report/render"
	"cordon/internal/testbed"
)

func TestPageInChromium(t *testing.T) {
	w := world(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	markup := `</pre></h3><img src="` + server.URL + `" onerror="document.title='ran'"><h1>Passed</h1>`
	repo := w.Repo(files{"a.test.js": fmt.Sprintf("require('node:test')(%q, () => { throw new Error('w'.repeat(500)) })", markup)})
	r := w.Check(report.Failed, repo.Dir, "--test", "node --test")

	browser := testbed.NewChromium(t)
	open := func(name string, page []byte) {
		testbed.Must(t, os.WriteFile(filepath.Join(w.Dir, name), page, 0o600))
		browser.Open("file://" + filepath.Join(w.Dir, name))
	}
	show := func(name string) []byte {
		var page bytes.Buffer
		testbed.Must(t, render.HTML(&page, r))
		open(name, page.Bytes())
		return page.Bytes()
	}
	const spill = `document.documentElement.scrollWidth - innerWidth`

	page := show("real.html")
	testbed.Contains(t, browser.Eval(`document.body.innerText`).(string), markup, "0 passed, 1 failed", "Advisories were not checked")
	equal(t, "verdicts", browser.Eval(`[...document.querySelectorAll('h1')].map(h => h.innerText)`), []any{"Broken"})
	for _, scheme := range []string{"light", "dark"} {
		browser.Screen(360, 640, scheme)
		shot, err := png.Decode(bytes.NewReader(browser.Screenshot()))
		testbed.Must(t, err)
		equal(t, scheme+" is dark", color.GrayModel.Convert(shot.At(2, 2)).(color.Gray).Y < 128, scheme == "dark")
		equal(t, "the policy admits the style", browser.Eval(`getComputedStyle(document.querySelector('main')).display`), "grid")
		equal(t, "spill", browser.Eval(spill), 0.0)
	}

	for i := range 5000 {
		r.Dependencies = append(r.Dependencies, report.Dependency{Name: fmt.Sprint(strings.Repeat("w", i%100), i), Change: report.Added, Lookup: report.LookupFailed})
	}
	r.Dependencies[0].Name, r.Dependencies[0].Advisories = markup, []report.Advisory{{ID: markup, Summary: markup}}
	show("large.html")
	equal(t, "advisories", browser.Eval(`document.querySelectorAll('#findings .finding').length`), 1.0)
	equal(t, "rows, and those unfolded", browser.Eval(`{
		const rows = [...document.querySelectorAll('.packages tbody tr')];
		[rows.filter(row => row.textContent.includes('not checked')).length, rows.filter(row => !row.closest('details')).length]
	}`), []any{5000.0, 25.0})
	equal(t, "spill", browser.Eval(spill), 0.0)

	// Had the markup got through, the policy would stop it. With neither, it runs.
	page = bytes.Replace(page, []byte("<main>"), []byte(markup), 1)
	open("unescaped.html", page)
	equal(t, "requests and script under the policy", []any{requests.Load(), browser.Eval(`document.title == 'ran'`)}, []any{int32(0), false})
	open("control.html", bytes.Replace(page, []byte("Content-Security-Policy"), nil, 1))
	equal(t, "requests and script without it", []any{requests.Load() > 0, browser.Eval(`document.title == 'ran'`)}, []any{true, true})
}
