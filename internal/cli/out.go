package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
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

// create replaces the file at a clean relative path.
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
	_ = os.Remove(at)
	return os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (o outFolder) write(name string, fill func(io.Writer) error) error {
	f, err := o.create(name)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

// keep stores an artifact.
func (o outFolder) keep(job, name string, content io.Reader) (string, error) {
	name = path.Join(jobFolder(job), "artifacts", name)
	return name, o.write(name, func(w io.Writer) error {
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

// removeReport removes an earlier check's report, in all its forms.
func (o outFolder) removeReport() {
	_ = os.Remove(filepath.Join(string(o), reportFile))
	for name := range views {
		_ = os.Remove(filepath.Join(string(o), name))
	}
}
