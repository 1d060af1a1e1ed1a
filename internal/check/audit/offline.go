package audit

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/plain"
)

const (
	offlineSource = "OSV's offline data"
	// offlineLife is how long data that nothing refreshes can vouch for a package.
	offlineLife = 30 * 24 * time.Hour
)

// finder returns at least the records that name one of an ecosystem's packages. With
// an error they may be too few.
type finder func(ecosystem string, names map[string]bool) ([]*record, error)

// match compares the keys with OSV's records on this machine.
func match(keys []key, source string, find finder) (answers map[key]*answer, sources []string) {
	names := map[string]map[string]bool{}
	for _, k := range keys {
		pkg := k.inOSV()
		if names[pkg.Ecosystem] == nil {
			names[pkg.Ecosystem] = map[string]bool{}
		}
		names[pkg.Ecosystem][pkg.Name] = true
	}
	records, failures := map[string][]*record{}, map[string]error{}
	for ecosystem := range names {
		records[ecosystem], failures[ecosystem] = find(ecosystem, names[ecosystem])
	}
	answers = map[key]*answer{}
	for _, k := range keys {
		e := k.ecosystem()
		a := &answer{records: slices.DeleteFunc(slices.Clone(records[e.OSV]), func(r *record) bool { return !r.affects(k) })}
		answers[k] = a
		switch {
		case failures[e.OSV] != nil:
			a.failures = []error{failures[e.OSV]}
		case !e.Versions.Valid(k.Version):
			a.failures = []error{fmt.Errorf("its version cannot be compared with the ranges in %s", source)}
		default:
			sources = []string{source}
		}
	}
	return answers, sources
}

// findOffline reads the first data under dir that it finds for an ecosystem.
func findOffline(ctx context.Context, dir, ecosystem string, names map[string]bool) (found []*record, err error) {
	var data fs.FileInfo
	var place string
	for _, place = range []string{ecosystem + "/all.zip", "osv-scanner/" + ecosystem + "/all.zip", "osv-scalibr/" + ecosystem + "/all.zip", ecosystem, "all.zip", "."} {
		data, err = os.Stat(filepath.Join(dir, place))
		if err == nil {
			break
		}
	}
	if err == nil {
		err = eachRecord(ctx, filepath.Join(dir, place), ecosystem, func(r *record) {
			if r.names(names) {
				found = append(found, r)
			}
		})
	}
	switch {
	case errors.Is(err, errNoRecords):
		return nil, fmt.Errorf("%s has no record for %s; put that ecosystem's all.zip in %[2]s/ under --osv-offline", offlineSource, ecosystem)
	case err != nil:
		return found, fmt.Errorf("%s cannot be read in full (%w)", offlineSource, err)
	case time.Since(data.ModTime()) > offlineLife:
		return found, fmt.Errorf("%s for %s dates from %s; download it again", offlineSource, ecosystem, data.ModTime().Format(time.DateOnly))
	}
	return found, nil
}

func (r *record) names(packages map[string]bool) bool {
	return slices.ContainsFunc(r.Affected, func(a affected) bool { return packages[a.Package.Name] })
}

var errNoRecords = errors.New("it has no records")

// eachRecord visits an ecosystem's records in a folder or a zip file. It goes on
// past a bad record, and then returns an error.
func eachRecord(ctx context.Context, data, ecosystem string, visit func(*record)) (failure error) {
	files := os.DirFS(data)
	if info, err := os.Stat(data); err == nil && !info.IsDir() {
		archive, err := zip.OpenReader(data)
		if err != nil {
			return err
		}
		defer archive.Close()
		files = archive
	}
	empty := errNoRecords
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil || entry.IsDir() || path.Ext(name) != ".json" {
			return cmp.Or(err, context.Cause(ctx))
		}
		r := new(record)
		if readJSON(files, name, r) != nil || r.ID == "" {
			failure = cmp.Or(failure, fmt.Errorf("%.100q is not a record", name))
		} else if slices.ContainsFunc(r.Affected, func(a affected) bool { return a.Package.Ecosystem == ecosystem }) {
			empty = nil
			visit(r)
		}
		return nil
	})
	return cmp.Or(err, failure, empty)
}

func readJSON(files fs.FS, name string, into any) error {
	f, err := files.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxAnswer))
	return cmp.Or(err, json.Unmarshal(plain.Decode(text), into))
}
