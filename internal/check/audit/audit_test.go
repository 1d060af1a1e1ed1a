package audit

import (
	"archive/zip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/ecosystem"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

type (
	advisory = testbed.Advisory
	fault    = testbed.Fault
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fakes(t testing.TB) (*testbed.Advisories, Options) {
	s := testbed.NewAdvisories(t)
	return s, Options{DepsDevURL: s.URL, OSVURL: s.URL + "/", OSVExportURL: s.URL + testbed.OSVExport}
}

// look audits packages, written as "name@version", that a pull request adds.
func look(t testing.TB, o Options, packages ...string) (map[string]report.Dependency, report.Audit) {
	return lookAfter(t, o, 0, packages)
}

// lookAfter has the first few of them in the base too.
func lookAfter(t testing.TB, o Options, old int, packages []string) (map[string]report.Dependency, report.Audit) {
	npm, gomod := Side{Ecosystem: "npm"}, Side{Ecosystem: "go"}
	for _, pkg := range packages {
		at, side := strings.LastIndexByte(pkg, '@'), &npm
		if pkg[at+1] == 'v' {
			side = &gomod
		}
		side.Dependencies = append(side.Dependencies, ecosystem.Dependency{Name: pkg[:at], Version: pkg[at+1:]})
	}
	all := Merge(append(Compare(npm, Side{Ecosystem: "npm", Dependencies: npm.Dependencies[:old]}), Compare(gomod, Side{})...))
	ctx, cancel := o.WithTimeout(t.Context())
	defer cancel()
	for i, d := range all {
		if strings.Contains(d.Name, "secret") {
			KeepPrivate(&all[i], "its name says so")
		}
	}
	sources := append(Look(ctx, o, all), LookPrivately(ctx, o, all)...)
	Sort(all)
	found := map[string]report.Dependency{}
	for _, d := range all {
		found[d.Name+"@"+d.Version] = d
	}
	return found, Sum(all, sources, nil)
}

func TestAnswersAcrossPages(t *testing.T) {
	s, o := fakes(t)
	s.PageSize(1)
	s.Add("@s/a@1.0.0", advisory{ID: "GHSA-low", Severity: "LOW"})
	s.Add("@s/a@1.0.0", advisory{ID: "GHSA-v4", CVSS: "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:H/SC:N/SI:N/SA:N"})
	s.Add("@s/a@1.0.0", advisory{ID: "MAL-1"})
	s.Add("x.test/m@v1.0.0", advisory{ID: "GO-1", Aliases: []string{"CVE-1"}, Fixed: "1.2.0"})
	s.Add("x.test/m@v1.0.0", advisory{ID: "GHSA-go", Aliases: []string{"CVE-1"}, Summary: "Bad", CVSS: "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"})
	s.Add("b@1.0.0", advisory{ID: "GHSA-withdrawn", Withdrawn: true})
	s.Deprecate("b@1.0.0")
	s.License("b@1.0.0", "ISC OR 0BSD")
	s.Forget("gone@1.0.0")
	s.Add("gone@1.0.0", advisory{ID: "MAL-2"})
	found, sum := look(t, o, "@s/a@1.0.0", "b@1.0.0", "gone@1.0.0", "x.test/m@v1.0.0")
	equal(t, "worst first", found["@s/a@1.0.0"].Advisories, []report.Advisory{{ID: "MAL-1", Malware: true}, {ID: "GHSA-v4", Severity: "high"}, {ID: "GHSA-low", Severity: "low"}})
	equal(t, "aliases", found["x.test/m@v1.0.0"].Advisories, []report.Advisory{{ID: "GHSA-go", Aliases: []string{"CVE-1", "GO-1"}, Summary: "Bad", Severity: "critical", Fixed: "v1.2.0"}})
	equal(t, "unknown", found["gone@1.0.0"].Lookup, report.LookupNotFound)
	equal(t, "sum", sum, report.Audit{
		State: report.AuditPartial, Reason: "deps.dev does not know this version (1 of 4)", Sources: []string{"deps.dev", "OSV"},
		Checked: 3, Unchecked: 1, WithAdvisories: 3, Deprecated: 1, Licenses: []string{"ISC OR 0BSD", "MIT"},
	})
}

func TestAFaultIsNeverClean(t *testing.T) {
	for name, f := range map[string]fault{
		"404": {Status: 404}, "429": {Status: 429, RetryAfter: "3600"}, "500": {Status: 500}, "HTML": {Body: "<html>"}, "empty": {},
		"object": {Body: "{}"}, "null": {Body: "null"}, "error": {Body: `{"error":"x"}`}, "hang": {Hang: true},
		"short":   {Body: `{"results":[{}],"responses":[]}`},
		"endless": {Body: `{"results":[{"next_page_token":"x"},{"next_page_token":"x"}],"nextPageToken":"x"}`},
	} {
		for route, service := range map[string]string{testbed.DepsDev: "deps.dev", testbed.OSV: "OSV"} {
			t.Run(service+" "+name, func(t *testing.T) {
				t.Parallel()
				s, o := fakes(t)
				s.Add("a@1.0.0", advisory{ID: "GHSA-1"})
				if s.Fail(route, f); f.Hang {
					o.Timeout = 2 * time.Second
				}
				found, sum := look(t, o, "a@1.0.0", "b@1.0.0")
				equal(t, "look-up", found["b@1.0.0"].Lookup, report.LookupFailed)
				testbed.Contains(t, found["b@1.0.0"].LookupReason, service)
				equal(t, "the other's advisory", len(found["a@1.0.0"].Advisories), 1)
				equal(t, "state", []any{sum.State, sum.Checked, len(sum.Sources)}, []any{report.AuditPartial, 0, 1})
			})
		}
	}
}

func TestWhatCanBeMadeUpFor(t *testing.T) {
	for route, f := range map[string]fault{
		testbed.DepsDevBatch: {Status: 404}, testbed.OSVRecord: {Status: 404}, testbed.OSVBatch: {Status: 429, RetryAfter: "0", Times: 2}, testbed.DepsDev: {Status: 500, Times: 1},
	} {
		s, o := fakes(t)
		s.Add("@s/a@1.0.0", advisory{ID: "GHSA-1", Severity: "MODERATE"})
		s.Forget("new@1.0.0")
		s.Fail(route, f)
		found, sum := look(t, o, "@s/a@1.0.0", "x.test/M@v1.0.0", "new@1.0.0")
		equal(t, route, found["@s/a@1.0.0"].Advisories, []report.Advisory{{ID: "GHSA-1", Severity: "medium"}})
		equal(t, route, []any{sum.Checked, found["new@1.0.0"].Lookup}, []any{2, report.LookupNotFound})
	}
}

func TestCache(t *testing.T) {
	s, o := fakes(t)
	o.CacheDir = t.TempDir()
	s.Add("a@1.0.0", advisory{ID: "GHSA-1", Severity: "LOW", Fixed: "2.0.0"})
	s.Fail(testbed.OSVBatch, fault{Body: "{}", Times: 1})
	look(t, o, "a@1.0.0")
	first, sum := look(t, o, "a@1.0.0")
	equal(t, "a failure is not kept", sum.State, report.AuditComplete)
	asked := s.Requests("/")
	again, _ := look(t, o, "a@1.0.0")
	equal(t, "from the cache", []any{again, s.Requests("/")}, []any{first, asked})

	old := openCache[VersionInfo](o.CacheDir, o.depsDev(), "versions", answerLife)
	old.entries["npm a 1.0.0"], old.grown = cached[VersionInfo]{At: time.Now().Add(-2 * answerLife)}, true
	old.save()
	testbed.Must(t, os.WriteFile(openCache[any](o.CacheDir, o.osv(), "queries", answerLife).file, []byte("{"), 0o600))
	again, _ = look(t, o, "a@1.0.0")
	equal(t, "expired and damaged", []any{again, s.Requests("/")}, []any{first, asked + 2})
}

func TestVersion(t *testing.T) {
	s, o := fakes(t)
	s.Add("@s/a@1.0.0", advisory{ID: "GHSA-1"})
	s.Deprecate("@s/a@1.0.0")
	s.Forget("b@1")
	s.Fail(testbed.DepsDevVersion+"go", fault{Body: "{}"})
	info, err := Version(t.Context(), o, "NPM", "@s/a", "1.0.0")
	testbed.Must(t, err)
	equal(t, "answer", info, VersionInfo{Licenses: []string{"MIT"}, Advisories: []string{"GHSA-1"}, Deprecated: true})
	for k, want := range map[key]error{
		{"npm", "b", "1"}: ErrNotFound, {"go", "b", "1"}: ErrUpstream, {"cpan", "b", "1"}: ErrBadInput, {"npm", "..", "1"}: ErrBadInput, {"npm", "b", ""}: ErrBadInput,
	} {
		if _, err := Version(t.Context(), o, k.System, k.Name, k.Version); !errors.Is(err, want) {
			t.Errorf("%v: %v, want %v", k, err, want)
		}
	}
}

func TestOffline(t *testing.T) {
	affecting := func(id, fields, name, affected string) string {
		return fmt.Sprintf(`{"id":%q,%s"affected":[{"package":{"ecosystem":"npm","name":%q},%s}]}`, id, fields, name, affected)
	}
	within := func(events string) string { return `"ranges":[{"type":"SEMVER","events":[` + events + `]}]` }
	records := testbed.Files{
		"1.json": "\uFEFF" + affecting("A", "", "a", within(`{"introduced":"2.0.0"},{"last_affected":"2.1.0"},{"introduced":"0"},{"fixed":"1.10.0"}`)),
		"2.json": affecting("MAL-1", "", "b", `"versions":["1.0.0"]`),
		"3.json": affecting("W", `"withdrawn":"2024-01-01T00:00:00Z",`, "b", within(`{"introduced":"0"}`)),
		"4.json": affecting("L", "", "c", within(`{"introduced":"1.0.0"},{"limit":"2.0.0"}`)),
	}
	want := map[string]int{
		"a@0.0.0-x": 1, "a@1.9.0": 1, "a@1.10.0-rc.1": 1, "a@1.10.0": 0, "a@2.0.0": 1, "a@2.1.0": 1, "a@2.1.1": 0,
		"b@1.0.0": 1, "b@1.0.1": 0, "c@0.9.0": 0, "c@1.5.0": 1, "c@2.0.0": 0,
	}
	packages := []string{"x.test/m@v1.0.0"}
	for pkg := range want {
		packages = append(packages, pkg)
	}
	loose := t.TempDir()
	records.Write(t, filepath.Join(loose, "npm"))
	dirs := []string{loose}
	for _, place := range []string{"all.zip", "npm/all.zip", "osv-scanner/npm/all.zip", "osv-scalibr/npm/all.zip"} {
		var packed strings.Builder
		archive := zip.NewWriter(&packed)
		testbed.Must(t, errors.Join(archive.AddFS(os.DirFS(filepath.Join(loose, "npm"))), archive.Close()))
		dirs = append(dirs, t.TempDir())
		testbed.Files{place: packed.String()}.Write(t, dirs[len(dirs)-1])
	}
	s, o := fakes(t)
	for _, o.OfflineDir = range dirs {
		found, sum := look(t, o, packages...)
		for pkg, n := range want {
			equal(t, pkg, len(found[pkg].Advisories), n)
		}
		equal(t, "fixed", found["a@1.9.0"].Advisories[0].Fixed, "1.10.0")
		equal(t, "with no data for Go", []any{sum.Checked, found[packages[0]].Lookup}, []any{len(want), report.LookupFailed})
	}
	testbed.Must(t, os.Chtimes(filepath.Join(o.OfflineDir, "osv-scalibr/npm/all.zip"), time.Time{}, time.Now().Add(-2*offlineLife)))
	_, stale := look(t, o, "b@1.0.0")
	equal(t, "with old data", []any{stale.State, stale.WithAdvisories}, []any{report.AuditFailed, 1})
	testbed.Contains(t, stale.Reason, "download it again")
	testbed.Files{"npm/0.json": "{"}.Write(t, loose)
	o.OfflineDir = loose
	_, sum := look(t, o, "b@1.0.0")
	equal(t, "with a bad record", []any{sum.State, sum.WithAdvisories, s.Requests("/")}, []any{report.AuditFailed, 1, 0})
}

func TestRangesFollowTheEcosystemsOrder(t *testing.T) {
	// Here 1.0.0-post comes after 1.0.0, as it does in Python, and 2 is a version.
	asText := ecosystem.Versions{Valid: func(v string) bool { return v != "" }, Compare: strings.Compare}
	events := []map[string]string{{"introduced": "0"}, {"fixed": "1.0.0"}}
	for kind, want := range map[string]bool{"ECOSYSTEM": false, "SEMVER": true} {
		equal(t, kind, versionRange{kind, events}.covers("1.0.0-post", asText), want)
		equal(t, kind+" below", versionRange{kind, events}.covers("0.9.0", asText), true)
	}
}

// many makes n packages, of which one in a hundred has an advisory of its own.
func many(s *testbed.Advisories, n int) (packages []string) {
	for i := range n {
		if packages = append(packages, fmt.Sprintf("package-%d@1.0.0", i)); i%100 == 0 {
			s.Add(packages[i], advisory{ID: fmt.Sprint("GHSA-", i), Severity: "LOW"})
		}
	}
	return packages
}

func TestRequestsAreBounded(t *testing.T) {
	s, o := fakes(t)
	found, sum := lookAfter(t, o, 4900, many(s, 5000))
	equal(t, "checked, flawed, requests", []int{sum.Checked, sum.WithAdvisories, s.Requests("/")}, []int{5000, 50, maxRequests})
	equal(t, "what is added", found["package-4900@1.0.0"].Advisories, []report.Advisory{{ID: "GHSA-4900", Severity: "low"}})
	equal(t, "past the limit", found["package-4800@1.0.0"].Advisories, []report.Advisory{{ID: "GHSA-4800", IDOnly: true}})
}

func BenchmarkAudit(b *testing.B) {
	for _, page := range []int{5000, 100} {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprintf("page=%d/packages=%d", page, n), func(b *testing.B) {
				s, o := fakes(b)
				s.PageSize(page)
				packages := many(s, n)
				for b.Loop() {
					if _, sum := lookAfter(b, o, n-100, packages); sum.Checked != n {
						b.Fatal(sum.Reason)
					}
				}
				b.ReportMetric(float64(s.Requests("/"))/float64(b.N), "requests/op")
				b.ReportMetric(float64(s.Requests(testbed.OSVRecord))/float64(b.N), "records/op")
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/package")
			})
		}
	}
}

func TestOSVMayGiveATokenBack(t *testing.T) {
	answers := []string{`{"next_page_token":"start"}`, `{"next_page_token":"start"}`, `{"vulns":[{"id":"GHSA-1"}]}`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"results":[%s]}`, answers[0])
		answers = answers[1:]
	}))
	defer server.Close()
	o, k := Options{OSVURL: server.URL}, key{"npm", "a", "1.0.0"}
	q := &queries{service: o.osv(), whole: openCache[[]reference]("", o.osv(), "queries", answerLife), found: map[key][]reference{}}
	testbed.Must(t, q.ask(t.Context(), []key{k}))
	testbed.Equal(t, "found", q.found[k], []reference{{ID: "GHSA-1"}})
}
