package audit

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/mod/semver"

	"cordon/internal/plain"
)

const offlineSource = "OSV's offline data"

// askOffline matches the keys against the records under dir.
func askOffline(ctx context.Context, dir string, keys []key) (map[key]*answer, []string) {
	answers, wanted := map[key]*answer{}, map[osvPackage][]key{}
	for _, k := range keys {
		pkg := osvPackage{osvEcosystems[k.System], k.Name}
		answers[k], wanted[pkg] = new(answer), append(wanted[pkg], k)
	}
	var sources []string
	failures := map[string]error{}
	for _, k := range keys {
		if _, read := failures[k.System]; !read {
			failures[k.System] = eachRecord(ctx, dir, osvEcosystems[k.System], func(r *record, a affected) {
				for _, k := range wanted[a.Package] {
					if a.covers(k.Version) {
						answers[k].records = append(answers[k].records, r)
					}
				}
			})
		}
		if err := failures[k.System]; err != nil {
			answers[k].failures = []error{err}
		} else if sources = []string{offlineSource}; !semver.IsValid(withV(k.Version)) {
			answers[k].failures = []error{fmt.Errorf("its version cannot be compared with the ranges in %s", offlineSource)}
		}
	}
	return answers, sources
}

// eachRecord visits what the first data that it finds says of an ecosystem. It
// goes on past a bad record, and then returns an error.
func eachRecord(ctx context.Context, dir, ecosystem string, visit func(*record, affected)) (failure error) {
	files := os.DirFS(dir)
	for _, place := range []string{ecosystem + "/all.zip", "osv-scanner/" + ecosystem + "/all.zip", "osv-scalibr/" + ecosystem + "/all.zip", ecosystem, "all.zip"} {
		name := filepath.Join(dir, place)
		if _, err := os.Stat(name); err != nil {
			continue
		}
		if files = os.DirFS(name); path.Ext(place) == ".zip" {
			archive, err := zip.OpenReader(name)
			if err != nil {
				return fmt.Errorf("%s in %s cannot be read (%w)", place, offlineSource, err)
			}
			defer archive.Close()
			files = archive
		}
		break
	}
	covered := false
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if ctx.Err() != nil {
			return fmt.Errorf("%s had not all been read when %w", offlineSource, context.Cause(ctx))
		} else if err != nil || entry.IsDir() || path.Ext(name) != ".json" {
			return err
		}
		r := readRecord(files, name)
		if r.ID == "" {
			failure = cmp.Or(failure, fmt.Errorf("%s in %s is not a record", name, offlineSource))
			return nil
		}
		for _, a := range r.Affected {
			if a.Package.Ecosystem == ecosystem {
				covered = true
				visit(r, a)
			}
		}
		return nil
	})
	if !covered {
		failure = cmp.Or(failure, fmt.Errorf("%s has no record for %s; put that ecosystem's all.zip in %[2]s/ under --osv-offline", offlineSource, ecosystem))
	}
	return cmp.Or(err, failure)
}

// readRecord returns an empty one if it cannot.
func readRecord(files fs.FS, name string) *record {
	f, err := files.Open(name)
	if err != nil {
		return new(record)
	}
	defer f.Close()
	r := new(record)
	if text, err := io.ReadAll(io.LimitReader(f, maxAnswer)); err != nil || json.Unmarshal(plain.Decode(text), r) != nil {
		return new(record)
	}
	return r
}
