package node

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v4"
)

// DecodeYAML returns the last document of a file, which must be a mapping or
// empty. Every scalar but null is a string, so that 5.40 stays as written.
func DecodeYAML(text []byte) (map[string]any, error) {
	marks := 0
	for _, mark := range []string{"\n", "\r", ",", "{", "[", "- ", "? "} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > maxValues {
		return nil, errTooManyValues
	}
	var last yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if load, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, fmt.Errorf("line %d: not valid YAML: %s", load.Mark.Line, load.Message)
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		last = document
	}
	if len(last.Content) == 0 {
		return nil, nil
	}
	budget := maxValues
	value := plainValue(last.Content[0], 0, &budget)
	fields, isMapping := value.(map[string]any)
	switch {
	case budget < 0:
		return nil, errors.New("it nests deeper than 100 levels, or its aliases come to more than a million values")
	case !isMapping && value != nil:
		return nil, errors.New("it is not a mapping of keys to values")
	}
	return fields, nil
}

// plainValue stands in for the library's decoding, whose search for repeated
// keys is quadratic. It leaves the budget negative if it gave up.
func plainValue(n *yaml.Node, depth int, budget *int) any {
	*budget--
	if *budget < 0 || depth > 100 {
		*budget = -1
		return nil
	}
	switch n.Kind {
	case yaml.AliasNode:
		return plainValue(n.Alias, depth+1, budget)
	case yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i+1 < len(n.Content) && *budget >= 0; i += 2 {
			fields[n.Content[i].Value] = plainValue(n.Content[i+1], depth+1, budget)
		}
		return fields
	case yaml.SequenceNode:
		var items []any
		for i := 0; i < len(n.Content) && *budget >= 0; i++ {
			items = append(items, plainValue(n.Content[i], depth+1, budget))
		}
		return items
	}
	if n.Tag == "!!null" {
		return nil
	}
	return n.Value
}

// Field reads a key of a decoded object. It gives the zero value if the key is
// missing or of another type, as the "resolved": false of npm 5 is.
func Field[T any](value any, key string) T {
	fields, _ := value.(map[string]any)
	typed, _ := fields[key].(T)
	return typed
}

// Strings returns the strings of a decoded list.
func Strings(list []any) (all []string) {
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}
