package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/cli/terminal"
	"cordon/internal/report"
	"cordon/internal/report/render"
)

func isTerminal(w io.Writer) bool { return terminal.Is(w) && os.Getenv("TERM") != "dumb" }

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
	// bar is shown on that line.
	bar atomic.Value
	// last is the stage that finished last, under the name that was shown.
	last report.Stage
}

// Started implements check.Observer.
func (p *progress) Started(job, stage string) io.Writer {
	silent := stage == report.Fetch || stage == report.CompareStage
	p.stop()
	if isTerminal(p.screen) && !p.verbose {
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

// Advanced implements check.Gauge.
func (p *progress) Advanced(what string, done, total int64) {
	const cells = 10
	full := int(cells * min(done, total) / max(total, 1))
	p.bar.Store(fmt.Sprintf("[%s%s] %d MB of %s", strings.Repeat("#", full), strings.Repeat("-", cells-full), total/1e6, what))
}

// Warned implements check.Observer.
func (p *progress) Warned(text string) {
	fmt.Fprint(p.screen, render.Warning(text, styleFor(p.screen)))
}

// showClock keeps one line up to date until the function that it returns is called.
func (p *progress) showClock(stage string) (stop func()) {
	const eraseLine = "\r\x1b[K"
	p.bar.Store("")
	began, done := time.Now(), make(chan struct{})
	var clock sync.WaitGroup
	clock.Go(func() {
		for {
			running := report.Stage{Name: stage, Command: p.bar.Load().(string), DurationMS: time.Since(began).Milliseconds()}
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

// announceShell shows why the last stage failed, which the report would do only after the shell.
func (p *progress) announceShell() {
	if p.last.OutputTail != "" && !p.verbose {
		p.quote(p.last.OutputTail)
	}
	fmt.Fprintln(p.screen)
	p.Warned(terminalWarning)
	fmt.Fprintf(p.screen, "This is a shell in the sandbox of the %s stage, still offline. Nothing done here changes the verdict; exit to see the report.\n", p.last.Name)
}

const terminalWarning = "The pull request's code can now write to your terminal, and read what you type. Type no secret."
