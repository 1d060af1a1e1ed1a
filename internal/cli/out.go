package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/report"
	"cordon/internal/report/render"
)

// outFolder is the folder of --out. It may lie in a checkout of the pull request,
// so nothing is written through a link in it.
type outFolder string

const reportFile = "report.json"

// views are the report's other forms, by the names of their files.
var views = map[string]func(io.Writer, *report.Report) error{
	"report.html":  render.HTML,
	"junit.xml":    render.JUnit,
	"report.sarif": render.SARIF,
	"report.md": func(w io.Writer, r *report.Report) error {
		_, err := io.WriteString(w, render.Markdown(r, 0))
		return err
	},
}

func jobFolder(job string) string {
	if job == "" {
		return "."
	}
	return path.Join("jobs", job)
}

// artifactName matches the files whose names the pull request chooses.
var artifactName = regexp.MustCompile(`^(jobs/[^/]+/)?artifacts/`)

// create makes a file at a clean relative path. It replaces one of cordon's own names, and no other file.
func (o outFolder) create(name string) (*os.File, error) {
	at := string(o)
	parts := strings.Split(name, "/")
	for _, part := range parts[:len(parts)-1] {
		at = filepath.Join(at, part)
		if err := os.Mkdir(at, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if info, err := os.Lstat(at); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder", at)
		}
	}
	at = filepath.Join(at, parts[len(parts)-1])
	if info, err := os.Lstat(at); err == nil && info.Mode().IsRegular() && artifactName.MatchString(name) {
		return nil, fmt.Errorf("%s is there already, and no earlier report lists it; move it, or give --out another folder", at)
	}
	_ = os.Remove(at)
	return os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (o outFolder) write(name string, fill func(io.Writer) error) error {
	f, err := o.create(name)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(f), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// keep stores an artifact.
func (o outFolder) keep(job, name string, content io.Reader) (string, error) {
	name = path.Join(jobFolder(job), "artifacts", name)
	return name, o.copy(name, content)
}

func (o outFolder) copy(name string, content io.Reader) error {
	return o.write(name, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

func (o outFolder) saveReport(result *report.Report) error {
	for _, stage := range result.Stages {
		if stage.Command == "" || len(result.Jobs) > 0 {
			_ = os.Remove(filepath.Join(string(o), stage.Name+".log")) // An earlier check's.
		}
	}
	return o.write(reportFile, func(w io.Writer) error { return render.JSON(w, result) })
}

// saveViews writes every view that it can.
func (o outFolder) saveViews(result *report.Report) (err error) {
	for name, view := range views {
		err = errors.Join(err, o.write(name, func(w io.Writer) error { return view(w, result) }))
	}
	return err
}

// removeReport removes an earlier check's report in all its forms, and the artifacts
// and jobs' logs that it lists, which would otherwise pass for this check's.
func (o outFolder) removeReport() {
	var earlier report.Report
	if info, err := os.Lstat(filepath.Join(string(o), reportFile)); err == nil && info.Mode().IsRegular() {
		text, _ := os.ReadFile(filepath.Join(string(o), reportFile))
		_ = json.Unmarshal(text, &earlier) // Someone else's file lists nothing.
	}
	names := slices.DeleteFunc(earlier.Artifacts, func(name string) bool { return !artifactName.MatchString(name) })
	for _, job := range earlier.Jobs {
		for _, stage := range job.Stages {
			names = append(names, path.Join(jobFolder(job.Name), path.Base(stage.Name)+".log"))
		}
	}
	folder, err := filepath.EvalSymlinks(string(o))
	if err != nil {
		return
	}
	for _, name := range slices.AppendSeq(append(names, reportFile), maps.Keys(views)) {
		// The pull request may have written that report, and links for it to follow.
		at := filepath.Join(folder, name)
		if parent, _ := filepath.EvalSymlinks(filepath.Dir(at)); parent == filepath.Dir(at) && staysWithin(name) && name == path.Clean(name) {
			_ = os.Remove(at)
		}
	}
}
