package node

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
)

// TestChanged reports whether a test command could mean something else in head
// than before. It compares every script that the command can reach in the given
// folders and in those that it names, and the .npmrc files, whose script-shell
// can replace them all.
func TestChanged(ctx context.Context, head, before ecosystem.Tree, dirs []string, command string) (bool, error) {
	now, err := testDefinition(ctx, head, dirs, command)
	if err != nil || before == nil {
		return len(now) > 0, err
	}
	then, err := testDefinition(ctx, before, dirs, command)
	// A new workspace adds tests, and changes none.
	maps.DeleteFunc(now, func(f fact, _ string) bool {
		return f.dir != dirs[0] && len(then) > 0 && !before.Has(path.Join(f.dir, "package.json"))
	})
	return !maps.Equal(now, then), err
}

// script is a shell line, and the folder that it runs in.
type script struct{ dir, line string }

// fact names one thing that a test command depends on.
type fact struct{ dir, kind, name string }

// walk follows a command through scripts. Any word may name one, and reaching
// too many is the safe side.
type walk struct {
	// unreached holds scripts by name, and queue those still to be read.
	unreached map[string][]script
	queue     []script
	// asked holds the words met, and prefixes the starts of the patterns among them.
	asked, prefixes map[string]bool
	facts           map[fact]string
	sweeps          int
}

// testDefinition is empty if the command reaches no script.
func testDefinition(ctx context.Context, tree ecosystem.Tree, dirs []string, command string) (map[fact]string, error) {
	w := walk{unreached: map[string][]script{}, asked: map[string]bool{}, prefixes: map[string]bool{}, facts: map[fact]string{}}
	settings := map[fact]string{}
	open := func(dir string) error {
		if _, opened := settings[fact{dir, ".npmrc", ""}]; opened || !fs.ValidPath(dir) {
			return nil
		}
		manifest, err := ReadManifest(ctx, tree, dir)
		if manifest == nil {
			return err
		}
		npmrc, err := readNpmrc(ctx, tree, dir)
		settings[fact{dir, ".npmrc", ""}] = strings.Join(npmrcLines(npmrc), "\n")
		settings[fact{dir, "workspaces", ""}], settings[fact{dir, "config", ""}] = manifest.Workspaces, manifest.config
		for name, line := range manifest.Scripts {
			w.unreached[name] = append(w.unreached[name], script{dir, line})
		}
		return err
	}
	for _, dir := range dirs {
		if err := open(dir); err != nil {
			return nil, err
		}
		w.queue = append(w.queue, script{dir, command})
	}
	for len(w.queue) > 0 {
		for ; len(w.queue) > 0; w.queue = w.queue[1:] {
			for _, word := range words(w.queue[0].line) {
				// As in `cd client && npm test`.
				if dir := path.Join(w.queue[0].dir, word); tree.Has(path.Join(dir, "package.json")) {
					if err := open(dir); err != nil {
						return nil, err
					}
				}
				w.ask(word)
			}
		}
		w.sweep()
	}
	if len(w.facts) > 0 {
		maps.Copy(w.facts, settings)
	}
	return w.facts, nil
}

var (
	bareWord   = regexp.MustCompile("[^\\s\"'`\\\\&|;()<>=]+")
	quotedWord = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	// testAliases are the commands of npm's that run the test script.
	testAliases = []string{"t", "tst", "tes", "it", "cit", "sit", "install-test", "install-ci-test", "clean-install-test"}
)

func words(line string) []string {
	all := bareWord.FindAllString(line, -1)
	for _, quoted := range quotedWord.FindAllString(line, -1) {
		all = append(all, quoted[1:len(quoted)-1])
	}
	return all
}

func (w *walk) ask(word string) {
	word = strings.TrimPrefix(word, "npm:")
	if slices.Contains(testAliases, word) {
		word = "test"
	}
	// Task runners take patterns such as test:* and *:unit, though *.js means files.
	if i := strings.IndexAny(word, "*{$"); i > 0 || (i == 0 && word[0] == '*' && !strings.ContainsAny(word, "./")) {
		w.prefixes[word[:min(i, maxPrefix)]] = true
	}
	for _, name := range []string{word, "pre" + word, "post" + word} {
		w.asked[name] = true
		w.reach(name)
	}
}

// A longer pattern is cut short, and a longer chain of patterns reaches every
// script, so that the work stays linear.
const maxPrefix, maxSweeps = 32, 8

// sweep reaches the scripts that fit a pattern, or whose folder was opened after
// they were asked for.
func (w *walk) sweep() {
	w.sweeps++
	if w.sweeps > maxSweeps {
		w.prefixes[""] = true
	}
	for name := range w.unreached {
		fits := w.asked[name]
		for _, bare := range []string{name, strings.TrimPrefix(name, "pre"), strings.TrimPrefix(name, "post")} {
			for n := 0; n <= min(len(bare), maxPrefix) && !fits; n++ {
				fits = w.prefixes[bare[:n]]
			}
		}
		if fits {
			w.reach(name)
		}
	}
}

func (w *walk) reach(name string) {
	for _, s := range w.unreached[name] {
		w.facts[fact{s.dir, "script", name}], w.queue = s.line, append(w.queue, s)
	}
	delete(w.unreached, name)
}
