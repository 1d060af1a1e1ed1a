// Package scan reads the files that a pull request changes, and finds what would act on a reviewer's machine or in the
// project's CI with no test to show it. It runs nothing, and trusts neither a file's name nor its content.
package scan

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// maxFile bounds what is read of one file.
const maxFile = 16 << 20

// sniffed is how much of a file shows whether it is text.
const sniffed = 8 << 10

// read returns as much of a file as the scan needs, and whether that is all of its text.
func read(name string, file io.Reader) (content []byte, whole bool, _ error) {
	content, err := io.ReadAll(io.LimitReader(file, sniffed))
	if err != nil || len(content) < sniffed || isBinary(content) {
		return content, true, err
	}
	content, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(content), file), maxFile))
	return content, len(content) < maxFile || !isSource(name), err
}

// File is one path in the two commits.
type File struct {
	Path string
	// Before and After are what read gives. Each is nil if that commit has no such regular file.
	Before, After []byte
	// Link is the target, if the head has a new or changed symlink there, and Leaves says that it leads out of the repository.
	Link   string
	Leaves bool
	// Unchanged is for a file that is given only because watched says so.
	Unchanged bool
}

// A fact is something worth a finding in one version of a file. It becomes one if the earlier version lacks it.
type fact struct {
	// key is the same for the same fact, wherever in the file it stands.
	key   string
	level report.Level
	line  int
	// text is a clause.
	text string
}

func review(key string, line int, format string, args ...any) fact {
	return fact{key, report.LevelReview, line, fmt.Sprintf(format, args...)}
}

func (f fact) dangerIf(grave bool) fact {
	if grave {
		f.level = report.LevelDanger
	}
	return f
}

// since returns the facts that before lacks, or has fewer times.
func since(before, after []fact) []fact {
	had := map[string]int{}
	for _, f := range before {
		had[f.key+string(f.level)]++
	}
	return slices.DeleteFunc(after, func(f fact) bool {
		had[f.key+string(f.level)]--
		return had[f.key+string(f.level)] >= 0
	})
}

// samples matches the folders in which projects keep inputs for their tests, which no tool acts on.
var samples = regexp.MustCompile(`(?i)(?:^|/)(?:_*(?:test[-_]?)?fixtures?_*|test[-_]?data|__snapshots__)/`)

// IsSample reports whether a file seems to be an input of some test.
func IsSample(name string) bool { return samples.MatchString(name) }

// Files returns the findings. Each message is a clause.
func Files(files []File) (found []report.Finding) {
	changed, deleted := map[string]bool{}, map[string]bool{}
	for _, f := range files {
		if !f.Unchanged && (f.After != nil || f.Link != "") {
			changed[f.Path] = true
		} else if !f.Unchanged && isSource(f.Path) && !IsSample(f.Path) {
			addLines(deleted, text(f.Before))
		}
	}
	for _, f := range files {
		add := func(kind report.Kind, file string, facts []fact) {
			for _, one := range facts {
				// A manifest at the top can make a workspace of any folder.
				if IsSample(f.Path) && kind == report.KindAutoRun && !changed[path.Base(f.Path)] {
					one.level = report.LevelInfo
				} else if IsSample(f.Path) && one.level == report.LevelDanger {
					one.level = report.LevelReview
				}
				found = append(found, report.Finding{Kind: kind, Level: one.level, Message: one.text, File: file, Line: one.line})
			}
		}
		before, after := text(f.Before), text(f.After)
		for _, script := range scriptsOf(f.Path, before, after) {
			if changed[script.key] && script.key != f.Path && len(triggersOf(script.key)) == 0 {
				add(report.KindAutoRun, script.key, []fact{script})
			}
		}
		if f.Unchanged || !changed[f.Path] {
			continue
		}
		add(report.KindDisguisedFile, f.Path, disguises(f, after))
		add(report.KindAutoRun, f.Path, autoRun(f, before, after))
		add(report.KindWorkflow, f.Path, workflowChanges(f.Path, before, after))
		add(report.KindHiddenCode, f.Path, hiddenCode(f.Path, before, after, deleted))
	}
	return found
}

// isBinary allows a few bytes of any kind, which a script may hold so that git and forges show no diff of it.
func isBinary(content []byte) bool {
	start, odd := plain.Decode(content[:min(len(content), sniffed)]), 0
	for _, r := range string(start) {
		if r < ' ' && !unicode.IsSpace(r) && r != '\x1b' {
			odd++
		}
	}
	return odd > 4+len(start)/50
}

// text is a file as a tool would read it, with LF at the ends of lines. It is empty for a binary file.
func text(content []byte) string {
	if isBinary(content) {
		return ""
	}
	return strings.ReplaceAll(string(plain.Decode(content)), "\r\n", "\n")
}

func addLines(set map[string]bool, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		set[line] = true
	}
}

// lineIndex finds the line of an offset.
type lineIndex []int

func indexLines(text string) (starts lineIndex) {
	at := 0
	for line := range strings.Lines(text) {
		starts, at = append(starts, at), at+len(line)
	}
	return starts
}

func (starts lineIndex) at(offset int) int {
	line, _ := slices.BinarySearch(starts, offset+1)
	return line
}

// pattern compiles an expression when it is first used, which keeps cordon's start quick.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// among reports whether a list of words between spaces has that one.
func among(word, words string) bool {
	return word != "" && !strings.Contains(word, " ") && strings.Contains(" "+words+" ", " "+word+" ")
}

func extension(name string) string { return strings.ToLower(strings.TrimPrefix(path.Ext(name), ".")) }

// quote is quick for a line of any length.
func quote(text string) string {
	text = strings.TrimSpace(text)
	return report.Quote(text[:min(len(text), 1000)])
}
