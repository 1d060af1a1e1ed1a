package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"cordon/internal/plain"
)

// MaxFileSize bounds a settings file.
const MaxFileSize = 256 << 10

// unsupported keys are refused by name, since ignoring one would run a check
// other than the one that was asked for.
var unsupported = []string{"image", "services", "artifacts", "jobs"}

// Parse reads a settings file. Its errors name the line.
func Parse(file []byte) (Settings, error) {
	var s Settings
	if len(file) > MaxFileSize {
		return s, fmt.Errorf("the file is larger than the limit of %d KiB", MaxFileSize>>10)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(plain.Decode(file)))
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return s, err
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
	err := eachKey(root, s.setKey)
	return s, err
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// lineError is an error that already names its line.
type lineError struct{ error }

// eachKey visits a mapping's keys in their normal spelling.
func eachKey(mapping *yaml.Node, visit func(name string, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return lineError{fmt.Errorf("line %d: expected lines of the form `key: value`", mapping.Line)}
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name := strings.ReplaceAll(strings.ToLower(pair[0].Value), "-", "_")
		err := fmt.Errorf("the key %q is there twice", name)
		if !seen[name] {
			seen[name], err = true, visit(name, follow(pair[1]))
		}
		if _, located := errors.AsType[lineError](err); located {
			return err
		} else if err != nil {
			return lineError{fmt.Errorf("line %d: %w", pair[0].Line, err)}
		}
	}
	return nil
}

// follow resolves an alias. Values are read to a fixed depth, so aliases cannot multiply.
func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (s *Settings) setKey(name string, node *yaml.Node) error {
	i := slices.IndexFunc(Keys, func(k Key) bool { return k.Name == name })
	switch {
	case slices.Contains(unsupported, name):
		return fmt.Errorf("this release does not support %q", name)
	case i < 0:
		return unknownKey(name)
	case isNull(node):
		return nil
	}
	values, err := scalars(node, Keys[i])
	for _, value := range values {
		err = errors.Join(err, Keys[i].Set(s, value))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// scalars turns a node into the values that the same setting's flag would take.
func scalars(node *yaml.Node, key Key) (values []string, err error) {
	items := []*yaml.Node{node}
	pairs := node.Kind == yaml.MappingNode && key.Name == "env"
	if pairs || (node.Kind == yaml.SequenceNode && key.Many) {
		items = node.Content
	}
	for i, item := range items {
		switch item = follow(item); {
		case item.Kind != yaml.ScalarNode:
			return nil, errors.New("expected a plain value, not a list or a mapping")
		case pairs && i%2 == 1:
			values[i/2] += "=" + item.Value
		default:
			values = append(values, item.Value)
		}
	}
	return values, nil
}

func unknownKey(name string) error {
	name = plain.Line(name, 60)
	nearest := slices.MinFunc(Keys, func(a, b Key) int {
		return levenshtein.ComputeDistance(name, a.Name) - levenshtein.ComputeDistance(name, b.Name)
	})
	return fmt.Errorf("unknown key %q; the nearest known one is %q", name, nearest.Name)
}
