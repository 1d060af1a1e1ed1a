package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"cordon/internal/report"
	"cordon/internal/report/render"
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
	// out is where logs go, or empty.
	out outFolder

	log    *os.File
	logErr error
	// stopClock ends the live line, if there is one.
	stopClock func()
	// last is the stage that finished last, under the name that was shown.
	last report.Stage
}

// Started implements check.Observer.
func (p *progress) Started(job, stage string) io.Writer {
	silent := stage == report.Fetch || stage == report.CompareStage
	if p.stop(); isTerminal(p.screen) && !p.verbose {
		p.stopClock = p.showClock(render.Qualified(job, stage))
	} else if p.verbose && !silent {
		fmt.Fprintf(p.screen, "%-9s started\n", render.Qualified(job, stage))
	}
	if silent || (!p.verbose && p.out == "") {
		return nil
	}
	if p.out != "" && p.logErr == nil {
		p.log, p.logErr = p.out.create(path.Join(jobFolder(job), stage+".log"))
	}
	return p
}

// Warned implements check.Observer.
func (p *progress) Warned(text string) {
	fmt.Fprint(p.screen, render.Warning(text, styleFor(p.screen)))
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
		p.quote(strings.TrimSuffix(string(lines), "\n"))
	}
	if p.log != nil && p.logErr == nil {
		_, p.logErr = p.log.Write(lines)
	}
	return len(lines), nil
}

func (p *progress) quote(text string) {
	fmt.Fprintln(p.screen, render.Quoted+strings.ReplaceAll(text, "\n", "\n"+render.Quoted))
}

// Finished implements check.Observer.
func (p *progress) Finished(job string, stage report.Stage) {
	p.stop()
	p.last, p.last.Name = stage, render.Qualified(job, stage.Name)
	fmt.Fprintln(p.screen, render.StageLine(p.last, styleFor(p.screen)))
}

// stop ends the live line and the log, if there are any.
func (p *progress) stop() {
	if p.stopClock != nil {
		p.stopClock()
		p.stopClock = nil
	}
	if p.log != nil {
		p.logErr, p.log = errors.Join(p.logErr, p.log.Close()), nil
	}
}
