package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"cordon/internal/plain"
)

// MaxFileSize bounds a settings file.
const MaxFileSize = 256 << 10

// stages are the keys that hold a command.
var stages = []string{"install", "build", "test"}

// Parse reads a settings file. Its errors name the line.
func Parse(file []byte) (Settings, error) {
	var s Settings
	if len(file) > MaxFileSize {
		return s, fmt.Errorf("the file is larger than the limit of %d KiB", MaxFileSize>>10)
	}
	text := plain.Decode(file)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return s, explain(err, string(text))
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return s, fmt.Errorf("line %d: a second document; keep all settings in one", document.Line)
		}
		root = document.Content[0]
	}
	if root == nil {
		return s, nil
	}
	r := reader{left: new(MaxFileSize)}
	if err := r.readSettings(root); err != nil {
		return s, err
	}
	return r.settings, nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

// follow resolves an alias.
func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// reader goes to a fixed depth and through a bounded amount of text, so aliases
// cannot multiply its work.
type reader struct {
	settings Settings
	// left is shared with the readers of jobs.
	left  *int
	inJob bool
}

// eachKey visits a mapping's keys in their normal spelling. Each must be known, and there once.
func eachKey(mapping *yaml.Node, known []string, visit func(name string, key, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return errorAt(mapping, "expected lines of the form `key: value`, with a space after the colon")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(follow(pair[0]).Value)), "-", "_")
		switch {
		case !slices.Contains(known, name):
			return errorAt(pair[0], "%w", unknownKey(name, known))
		case seen[name]:
			return errorAt(pair[0], "the key %q is there twice", name)
		}
		seen[name] = true
		if value := follow(pair[1]); !isNull(value) {
			if err := visit(name, pair[0], value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) readSettings(mapping *yaml.Node) error {
	var known []string
	for _, key := range Keys {
		known = append(known, key.Name)
	}
	return eachKey(mapping, append(known, "services", "jobs"), func(name string, key, value *yaml.Node) error {
		i := slices.Index(known, name)
		switch {
		case r.inJob && (name == "jobs" || i >= 0 && Keys[i].WholeCheck):
			return errorAt(key, "%s holds for the whole check; move it out of the job", name)
		case name == "jobs":
			return eachNamed(name, value, r.readJob)
		case name == "services":
			return eachNamed(name, value, r.readService)
		}
		return r.readKey(Keys[i], value)
	})
}

func (r *reader) readKey(key Key, node *yaml.Node) error {
	switch {
	case node.Kind == yaml.MappingNode && key.Name == "env":
		return r.readEnv(key, node)
	case node.Kind == yaml.SequenceNode && key.Many:
		for _, item := range node.Content {
			if err := r.set(key, "", item); err != nil {
				return err
			}
		}
		return nil
	case node.ShortTag() == "!!bool" && strings.EqualFold(node.Value, "false") && slices.Contains(stages, key.Name):
		// The shell's false would fail every pull request.
		return errorAt(node, `%[1]s: false would be run as a command; to switch the stage off, write %[1]s: ""`, key.Name)
	}
	return r.set(key, "", node)
}

func (r *reader) readEnv(key Key, mapping *yaml.Node) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		name := follow(pair[0]).Value
		if _, twice := r.settings.Env[name]; twice {
			return errorAt(pair[0], "env: the variable %q is there twice", name)
		} else if !variableName.MatchString(name) {
			return errorAt(pair[0], "env: write `NAME: value`, with a name of letters, digits and underscores")
		}
		if err := r.set(key, name+"=", pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// set gives a key the value that the same setting's flag would take.
func (r *reader) set(key Key, prefix string, written *yaml.Node) (err error) {
	node := follow(written)
	*r.left -= max(1, len(prefix)+len(node.Value))
	switch {
	case *r.left < 0:
		err = fmt.Errorf("with its aliases written out, the file is larger than the limit of %d KiB", MaxFileSize>>10)
	case node.Kind != yaml.ScalarNode:
		err = errors.New("expected a plain value, not a list or a mapping")
	case !strings.HasPrefix(node.ShortTag(), "!!") || node.Tag == "!":
		// Or `! grep -r TODO` would lose its first word and mean the opposite.
		err = errors.New("put a value that starts with ! in quotes")
	case strings.ContainsRune(node.Value, utf8.RuneError):
		err = errors.New("this is not UTF-8; save the file in that encoding")
	case slices.Contains(stages, key.Name) && strings.Contains(node.Value, noBreakSpace) && node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0:
		err = errors.New("the shell does not split words at a no-break space; type an ordinary one, or put the value in quotes if it is meant")
	default:
		err = key.Set(&r.settings, prefix+node.Value)
	}
	if err != nil {
		return errorAt(written, "%s: %w", key.Name, err)
	}
	return nil
}

func unknownKey(name string, known []string) error {
	name = plain.Line(name, 60)
	nearest := slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	return fmt.Errorf("unknown key %q; the nearest known one is %q", name, nearest)
}
