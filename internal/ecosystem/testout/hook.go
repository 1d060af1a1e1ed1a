package testout

import (
	"bufio"
	_ "embed" // for the hook
	"encoding/json"
	"io"
	"strings"
)

// Hook is a module for `node --require`. It has Vitest, Jest and Mocha, which print
// too little, list their tests in the file HookOutput beside it.
//
//go:embed hook.cjs
var Hook []byte

// NeedsHook reports whether a command or a package's name mentions one of those runners.
func NeedsHook(text string) bool {
	return strings.Contains(text, "vitest") || strings.Contains(text, "jest") || strings.Contains(text, "mocha")
}

// HookOutput is the name of the file that the Hook writes.
const HookOutput = "tests.jsonl"

// HookOnly is the name of a file beside the Hook. If it is there, Vitest may run only the files whose names it lists in JSON.
const HookOnly = "only.json"

// MaxHookOutput is how much of that file is worth reading.
const MaxHookOutput = 2 * maxNameBytes

// hookLine is a test or, with the status "end", the end of a runner's list.
type hookLine struct {
	File, Name, Status string
	// Counted is how many tests the runner's own summary has.
	Counted int
}

var hookStatuses = map[string]Status{"passed": Passed, "failed": Failed, "skipped": Skipped, "unloaded": Unloaded}

// ReadHook adds what the Hook wrote to a Reader from NewNaming.
func (r *Reader) ReadHook(output io.Reader) {
	n, lines := r.tally.names, bufio.NewScanner(output)
	var listed roll
	var file string
	for n.left >= 0 && lines.Scan() {
		var l hookLine
		if json.Unmarshal(lines.Bytes(), &l) != nil {
			break
		}
		l.File = clip(strings.TrimPrefix(l.File, n.root), maxName)
		if l.File != file {
			file = strings.Clone(l.File) // The tests of a file share one copy.
		}
		switch status, isCase := hookStatuses[l.Status]; {
		case isCase:
			n.add(&listed, Case{File: file, Name: l.Name, Status: status})
		case l.Status == "cut":
			n.cut(file)
		case l.Status == "end":
			n.hooked = sum(n.hooked, min(max(l.Counted, 0), maxCount))
			n.commit(&listed, "", true)
		}
	}
	if len(listed.cases) > 0 {
		n.gap("the list of the tests ends early")
	}
}
