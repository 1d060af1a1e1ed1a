package node

import (
	"context"
	"maps"
	"path"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
)

// TestChanged reports whether a test command could mean something else in head
// than before. It compares every script that the command can reach in the given
// folders, and the .npmrc files, whose script-shell can replace them all.
func TestChanged(ctx context.Context, head, before ecosystem.Tree, dirs []string, command string) (bool, error) {
	now, err := testDefinition(ctx, head, dirs, command)
	if err != nil || before == nil {
		return len(now) > 0, err
	}
	then, err := testDefinition(ctx, before, dirs, command)
	return !maps.Equal(now, then), err
}

var scriptWord = regexp.MustCompile(`[^\s"'&|;()<>=]+`)

// testDefinition is empty if the command reaches no script.
func testDefinition(ctx context.Context, tree ecosystem.Tree, dirs []string, command string) (map[string]string, error) {
	type script struct{ dir, line string }
	unreached := map[string][]script{}
	settings := map[string]string{}
	for _, dir := range dirs {
		manifest, err := ReadManifest(ctx, tree, dir)
		if err != nil {
			return nil, err
		} else if manifest == nil {
			continue
		}
		for name, line := range manifest.Scripts {
			unreached[name] = append(unreached[name], script{dir, line})
		}
		npmrc, err := readProjectNpmrc(ctx, tree, dir)
		if err != nil {
			return nil, err
		}
		for key, value := range npmrc {
			settings[path.Join(dir, ".npmrc")+" "+key] = value
		}
		settings[dir+" workspaces"] = manifest.Workspaces
	}

	definition := map[string]string{}
	for lines := []string{command}; len(lines) > 0; lines = lines[1:] {
		reach := func(name string) {
			for _, s := range unreached[name] {
				definition[s.dir+" script "+name], lines = s.line, append(lines, s.line)
			}
			delete(unreached, name)
		}
		for _, word := range scriptWord.FindAllString(lines[0], -1) {
			word = strings.TrimPrefix(word, "npm:")
			if word == "t" {
				word = "test"
			}
			reach("pre" + word)
			reach(word)
			reach("post" + word)
			// Task runners take patterns such as test:*. Reaching all is the safe side.
			if strings.Contains(word, ":") && strings.Contains(word, "*") {
				for name := range unreached {
					reach(name)
				}
			}
		}
	}
	if len(definition) > 0 {
		maps.Copy(definition, settings)
	}
	return definition, nil
}
