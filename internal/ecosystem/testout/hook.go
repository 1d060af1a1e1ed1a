package testout

import (
	"bufio"
	"cmp"
	_ "embed"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

var (
	//go:embed hook.cjs
	hook []byte
	//go:embed vitest.mjs
	vitestReporter []byte
)

// The names of the files in the hook's folder.
const (
	// HookModule is for `node --require`. It has node:test, Vitest, Jest and Mocha report their runs in HookOutput.
	HookModule = "hook.cjs"
	HookOutput = "tests.jsonl"
	// HookOnly, if it is there, lists in JSON the names of the only files that Vitest need run.
	HookOnly = "only.json"
)

// HookFiles returns what the hook's folder starts with.
func HookFiles() map[string][]byte {
	return map[string][]byte{HookModule: hook, "vitest.mjs": vitestReporter}
}

// MaxHookOutput is how much of HookOutput is worth reading.
const MaxHookOutput = 4 * maxNameBytes

// hookEvent is a line of HookOutput. Runs that go on at once write to it in turn.
type hookEvent struct {
	Run, Event, Runner string
	// Title is what the runner calls a test that fails, if that is not its Name.
	File, Name, Title string
	// Counts is how the runner counts the test, if not by its Status.
	Status, Counts string
	Message        *string
	Line, Files    int
}

var hookRunners = []string{nodeRunner, "vitest", "jest", "mocha", "pytest", "unittest"}

var hookStatuses = map[string]Status{"passed": Passed, "failed": Failed, "skipped": Skipped, "group": Group, "unloaded": Unloaded}

var hookCounts = map[string]counts{"passed": {passed: 1}, "failed": {failed: 1}, "skipped": {skipped: 1}}

// ReadHook adds what the hook wrote.
func (r *Reader) ReadHook(output io.Reader) {
	open := map[string]*run{}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var e hookEvent
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			continue
		}
		e.File = clip(strings.TrimPrefix(e.File, r.root), maxName)
		switch run := open[e.Run]; {
		case e.Event == "text":
			r.printsOnly = true
		case e.Event == "begin" && slices.Contains(hookRunners, e.Runner):
			if begun := r.reported.begin(e.Runner); begun != nil {
				open[clip(e.Run, maxName)] = begun
			}
		case run == nil:
		case e.Event == "test":
			r.reported.add(run, r.hookTest(e))
		case e.Event == "cut":
			r.reported.cut(run, e.File)
		case e.Event == "end":
			r.reported.end(run, min(max(e.Files, 0), maxCount))
			delete(open, e.Run)
		}
	}
}

func (r *Reader) hookTest(e hookEvent) test {
	status, named := hookStatuses[e.Status]
	t := test{
		Case:  Case{File: e.File, Name: clip(strings.TrimPrefix(e.Name, r.root), maxName), Status: status},
		named: named, counts: hookCounts[cmp.Or(e.Counts, e.Status)],
	}
	if e.Message != nil {
		t.failure = &failure{cmp.Or(e.Title, t.Name), new(message)}
		for text := range strings.Lines(ansi.Strip(*e.Message)) {
			t.failure.message.add(newLine(strings.TrimRight(text, " \r\n")))
		}
		t.failure.message.file, t.failure.message.line = e.File, min(max(e.Line, 0), maxCount)
	}
	return t
}
