package audit

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

const wholeExport = testbed.OSVExport + "/npm/all.zip"

func ids(d report.Dependency) string {
	all := []string{string(d.Lookup)}
	for _, a := range d.Advisories {
		all = append(all, a.ID)
	}
	return strings.Join(all, " ")
}

func TestPrivateNamesAreMatchedHere(t *testing.T) {
	s, o := fakes(t)
	s.Add("@s/secret@1.0.0", advisory{ID: "GHSA-1", Severity: "HIGH", Fixed: "1.1.0"})
	s.Add("x.test/secret@v1.0.0", advisory{ID: "GO-1", Fixed: "1.2.0"})
	look(t, o, "open@1.0.0")
	equal(t, "downloads with no private name", s.Requests(testbed.OSVExport), 0)

	found, sum := look(t, o, "@s/secret@1.0.0", "@s/secret@1.1.0", "x.test/secret@v1.0.0", "open@1.0.0")
	equal(t, "flawed", found["@s/secret@1.0.0"].Advisories, []report.Advisory{{ID: "GHSA-1", Severity: "high", Fixed: "1.1.0"}})
	equal(t, "fixed", ids(found["@s/secret@1.1.0"]), "ok")
	equal(t, "module", found["x.test/secret@v1.0.0"].Advisories, []report.Advisory{{ID: "GO-1", Fixed: "v1.2.0"}})
	equal(t, "sum", []any{sum.State, sum.Sources}, []any{report.AuditComplete, []string{"deps.dev", "OSV", "OSV's export"}})
	equal(t, "heard", []bool{s.Heard("secret"), s.Heard("GHSA-1"), s.Heard("open")}, []bool{false, false, true})
}

func TestWithoutTheExportPrivateNamesAreNotAudited(t *testing.T) {
	var empty strings.Builder
	testbed.Must(t, zip.NewWriter(&empty).Close())
	for name, f := range map[string]fault{"404": {Status: 404}, "HTML": {Body: "<html>"}, "no records": {Body: empty.String()}} {
		s, o := fakes(t)
		o.CacheDir, f.Times = t.TempDir(), 1
		s.Fail(testbed.OSVExport, f)
		found, sum := look(t, o, "secret@1.0.0", "open@1.0.0")
		equal(t, name, []any{ids(found["secret@1.0.0"]), sum.State, s.Heard("secret")}, []any{"failed", report.AuditPartial, false})
		testbed.Contains(t, sum.Reason, "not audited, because OSV's export", "its name says so")
		_, sum = look(t, o, "secret@1.0.0")
		equal(t, name+", and then mended", sum.State, report.AuditComplete)
	}
}

// age makes the index look as if it had been downloaded some time ago.
func age(t *testing.T, file string, by time.Duration) {
	header, err := readIndex(file, nil)
	testbed.Must(t, err)
	header.Built = time.Now().Add(-by)
	old, err := zip.OpenReader(file)
	testbed.Must(t, err)
	defer old.Close()
	testbed.Must(t, store.ReplaceFile(file, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		entry, err := archive.Create(indexHeader)
		testbed.Must(t, err)
		testbed.Must(t, json.NewEncoder(entry).Encode(header))
		for _, f := range old.File[1:] {
			testbed.Must(t, archive.Copy(f))
		}
		return archive.Close()
	}))
}

func TestTheExportIsKeptFresh(t *testing.T) {
	s, o := fakes(t)
	o.CacheDir = t.TempDir()
	expect := func(what, want string, downloads int) {
		t.Helper()
		found, _ := look(t, o, "secret@1.0.0")
		equal(t, what, []any{ids(found["secret@1.0.0"]), s.Requests(wholeExport)}, []any{want, downloads})
	}
	s.Add("secret@1.0.0", advisory{ID: "GHSA-1"})
	expect("at first", "ok GHSA-1", 1)
	expect("kept", "ok GHSA-1", 1)
	equal(t, "requests", s.Requests("/"), 1)
	files, _ := filepath.Glob(filepath.Join(o.CacheDir, "export-*"))
	equal(t, "files", len(files), 1)

	s.Add("secret@1.0.0", advisory{ID: "GHSA-1", Withdrawn: true})
	s.Add("secret@1.0.0", advisory{ID: "MAL-2"})
	s.Add("other@1.0.0", advisory{ID: "MAL-3"})
	age(t, files[0], 2*answerLife)
	expect("with the changes", "ok MAL-2", 1)
	expect("with the changes, kept", "ok MAL-2", 1)
	equal(t, "requests for a record of another package", s.Requests(testbed.OSVExport+"/npm/MAL-3"), 1)

	s.Fail(testbed.OSVExport, fault{Status: 404, Times: 2})
	expect("old, with no way to refresh it", "failed GHSA-1", 2)
	s.Fail(testbed.OSVExport+"/npm/modified_id.csv", fault{Times: 1})
	expect("with an empty list of changes", "ok MAL-2", 3)
	age(t, files[0], 2*recordLife)
	expect("too old to update", "ok MAL-2", 4)
	testbed.Must(t, os.Truncate(files[0], 100))
	expect("damaged", "ok MAL-2", 5)
}

// BenchmarkExport has as many records as npm's export, of a like size.
func BenchmarkExport(b *testing.B) {
	whole, file := filepath.Join(b.TempDir(), "all.zip"), filepath.Join(b.TempDir(), "index")
	testbed.Must(b, store.ReplaceFile(whole, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for i := range 220_000 {
			entry, err := archive.Create(fmt.Sprintf("MAL-%d.json", i))
			testbed.Must(b, err)
			fmt.Fprintf(entry, `{"id":"MAL-%d","details":"%01500d","affected":[{"package":{"ecosystem":"npm","name":"p%d"},"versions":["1.0.0"]}]}`, i, i, i)
		}
		return archive.Close()
	}))
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			testbed.Must(b, writeIndex(b.Context(), whole, "npm", file))
		}
	})
	b.Run("look-up", func(b *testing.B) {
		for b.Loop() {
			if found, err := readIndex(file, map[string]bool{"p7": true}); len(found.records) != 1 {
				b.Fatal(found, err)
			}
		}
	})
}
