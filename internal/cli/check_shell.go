package cli

import (
	"errors"
	"fmt"

	"cordon/internal/cli/terminal"
)

// shellLine starts the best shell that the image has.
const shellLine = "command -v bash >/dev/null && exec bash -i; exec sh -i"

// vetShell runs before the check, so that a mistake costs no waiting. The shell is
// shown on standard error, which leaves standard output to the report.
func (o *checkOptions) vetShell() error {
	switch {
	case !o.Shell:
	case o.Plan:
		return errors.New("--plan runs nothing, so --shell would have no sandbox; leave one of them out")
	case !terminal.Is(o.Stdin) || !terminal.Is(o.Stderr):
		return errors.New("--shell needs a terminal on standard input and standard error; run it from one, or leave it out")
	}
	return nil
}

// announceShell shows why the last stage failed, which the report would do only after the shell.
func (p *progress) announceShell() {
	if p.last.OutputTail != "" && !p.verbose {
		p.quote(p.last.OutputTail)
	}
	fmt.Fprintln(p.screen)
	p.Warned("The pull request's code can now write to your terminal, and read what you type. Type no secret.")
	fmt.Fprintf(p.screen, "This is a shell in the sandbox of the %s stage, still offline. Nothing done here changes the verdict; exit to see the report.\n", p.last.Name)
}
