package queue

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"cordon/internal/api"
)

// Artifact opens a file that a check's report lists.
func (q *Queue) Artifact(id, name string) (*os.File, error) {
	if err := q.exists(id); err != nil {
		return nil, err
	}
	file := q.path(id, outFolder, name)
	if fs.ValidPath(name) {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return os.Open(file)
		}
	}
	return nil, api.Errorf(api.NotFound, "check %s has no artifact %.200q; its report lists them", id, name)
}

// Artifacts lists the files that a check's report does, and that are there.
func (q *Queue) Artifacts(id string) ([]api.Artifact, error) {
	c, err := q.records.Get(id)
	all := []api.Artifact{}
	if err != nil || c.Report == nil {
		return all, err
	}
	for _, name := range c.Report.Artifacts {
		if info, err := os.Stat(q.path(id, outFolder, name)); err == nil && fs.ValidPath(name) && info.Mode().IsRegular() {
			all = append(all, api.Artifact{Path: name, Size: info.Size()})
		}
	}
	return all, nil
}

// ZipArtifacts writes them all as one archive.
func (q *Queue) ZipArtifacts(id string, w io.Writer) error {
	all, err := q.Artifacts(id)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	for _, one := range all {
		f, err := q.Artifact(id, one.Path)
		if err != nil {
			return err
		}
		// Windows would take a backslash for the end of a folder's name.
		entry, err := archive.Create(strings.NewReplacer(`\`, "_", ":", "_").Replace(one.Path))
		if err == nil {
			_, err = io.Copy(entry, f)
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}
