package settings

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// noBreakSpace comes along with text that is copied from a web page.
const noBreakSpace = "\u00a0"

// slips are the usual mistakes on a line that YAML refuses, with their remedies.
var slips = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^ *```"), "remove Markdown's code fence"},
	{regexp.MustCompile(`(^\s*-\s|:\s|[\[,])\s*[@*]`), `put a value that starts with @ or * in quotes, as in "@npm"`},
	{regexp.MustCompile(`:\s+[^"'\s{].*:(\s|$)`), `put a value that holds ": " in quotes`},
	{regexp.MustCompile(`"[^"]*\\`), "put a value that holds a backslash in single quotes"},
}

// explain rewords an error of YAML's, whose own text is about its parser.
func explain(err error, text string) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	lines := strings.Split(text, "\n")
	number := load.Mark.Line
	if number == 0 { // A byte that is refused has only an offset.
		number = 1 + strings.Count(text[:min(load.Mark.Index, len(text))], "\n")
	}
	number = min(number, len(lines))
	cause := load.Message
	if began := load.ContextMark.Line; began > 0 && began < number {
		cause += fmt.Sprintf(" (%s from line %d)", load.ContextMsg, began)
	}
	if strings.Contains(lines[number-1], "\x00") {
		cause = "a NUL byte; save the file as UTF-8"
	}
	for _, slip := range slips {
		if slip.pattern.MatchString(lines[number-1]) {
			cause += "; " + slip.remedy
			break
		}
	}
	// YAML often stumbles only on a later line.
	if before, _, found := strings.Cut(text, noBreakSpace); found {
		cause += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", 1+strings.Count(before, "\n"))
	}
	return fmt.Errorf("line %d: not valid YAML: %s", number, cause)
}
