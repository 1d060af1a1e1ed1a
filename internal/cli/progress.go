package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"cordon/internal/render"
	"cordon/internal/report"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func styleFor(w io.Writer) render.Style {
	return render.Style{Colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// progress shows a check's stages as they run, and keeps their logs.
type progress struct {
	screen  io.Writer
	verbose bool
	// folder is where logs go, or empty.
	folder string

	log    *os.File
	logErr error
	// stopClock ends the live line, if there is one.
	stopClock func()
}

func newProgress(screen io.Writer, verbose bool, folder string) (*progress, error) {
	p := &progress{screen: screen, verbose: verbose, folder: folder, stopClock: func() {}}
	if folder == "" {
		return p, nil
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	return p, nil
}

// Started implements check.Observer.
func (p *progress) Started(stage string) io.Writer {
	if isTerminal(p.screen) && !p.verbose {
		p.stopClock = p.showClock(stage)
	} else if p.verbose && stage != report.Fetch {
		fmt.Fprintf(p.screen, "%-9s started\n", stage)
	}
	if stage == report.Fetch || (!p.verbose && p.folder == "") {
		return nil
	}
	if p.folder != "" {
		p.log = p.create(stage + ".log")
	}
	return p
}

// showClock keeps one line up to date until the function that it returns is called.
func (p *progress) showClock(stage string) (stop func()) {
	const eraseLine = "\r\x1b[K"
	began, done := time.Now(), make(chan struct{})
	var clock sync.WaitGroup
	clock.Go(func() {
		for {
			running := report.Stage{Name: stage, DurationMS: time.Since(began).Milliseconds()}
			fmt.Fprint(p.screen, eraseLine, render.StageLine(running, styleFor(p.screen)))
			select {
			case <-time.After(100 * time.Millisecond):
			case <-done:
				fmt.Fprint(p.screen, eraseLine)
				return
			}
		}
	})
	return func() {
		close(done)
		clock.Wait()
	}
}

// Write takes whole lines of a stage's output.
func (p *progress) Write(lines []byte) (int, error) {
	if p.verbose {
		text := strings.TrimSuffix(string(lines), "\n")
		fmt.Fprintln(p.screen, render.Quoted+strings.ReplaceAll(text, "\n", "\n"+render.Quoted))
	}
	if p.log != nil && p.logErr == nil {
		_, p.logErr = p.log.Write(lines)
	}
	return len(lines), nil
}

// Finished implements check.Observer.
func (p *progress) Finished(stage report.Stage) {
	p.stopClock()
	p.stopClock = func() {}
	fmt.Fprintln(p.screen, render.StageLine(stage, styleFor(p.screen)))
	if p.log != nil {
		p.logErr, p.log = errors.Join(p.logErr, p.log.Close()), nil
	}
}

// create replaces a file without following a link: the folder may lie in a
// checkout of the pull request.
func (p *progress) create(name string) *os.File {
	path := filepath.Join(p.folder, name)
	_ = os.Remove(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	p.logErr = errors.Join(p.logErr, err)
	return f
}

// save writes the report beside the logs, and returns any error met with either.
func (p *progress) save(result *report.Report) error {
	if p.folder == "" {
		return nil
	}
	for _, stage := range result.Stages {
		if stage.Command == "" {
			_ = os.Remove(filepath.Join(p.folder, stage.Name+".log")) // An earlier check's.
		}
	}
	if f := p.create("report.json"); f != nil {
		p.logErr = errors.Join(p.logErr, render.JSON(f, result), f.Close())
	}
	return p.logErr
}
