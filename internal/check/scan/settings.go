package scan

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"

	"cordon/internal/ecosystem"
)

// These bound a file of settings, with its aliases expanded.
const (
	maxSettingsFile = 1 << 20
	maxSettings     = 100_000
)

var errTooMuch = errors.New("it is too large, or too deeply nested")

// A setting is one value of a file, in whatever format. A key that is given twice is there twice.
type setting struct {
	// path has the keys in lower case, and the indexes of lists.
	path  []string
	value string
	// line is that of the value's start.
	line int
}

type settings []setting

// under returns the settings whose paths start as one of the patterns, which are as in ecosystem.Trigger.
func (all settings) under(patterns string) (found settings) {
	for keys := range strings.FieldsSeq(patterns) {
		parts := strings.Split(keys, ".")
		for _, s := range all {
			if len(s.path) >= len(parts) && matchParts(parts, s.path[:len(parts)]) {
				found = append(found, s)
			}
		}
	}
	return found
}

func matchParts(patterns, parts []string) bool {
	return slices.EqualFunc(patterns, parts, func(pattern, part string) bool {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		return pattern == part || wild && strings.HasPrefix(part, prefix) && strings.HasSuffix(part[len(prefix):], suffix)
	})
}

// by groups the settings by the first few parts of their paths, which it takes off.
func (all settings) by(depth int) (names []string, groups map[string]settings) {
	groups = map[string]settings{}
	for _, s := range all {
		if len(s.path) >= depth {
			name := strings.Join(s.path[:depth], ".")
			if groups[name] == nil {
				names = append(names, name)
			}
			groups[name] = append(groups[name], setting{s.path[depth:], s.value, s.line})
		}
	}
	return names, groups
}

func (all settings) joined() string {
	var values []string
	for _, s := range all {
		values = append(values, s.value)
	}
	return strings.Join(values, " ")
}

// reader flattens a file.
type reader struct {
	settings
	lines       lineIndex
	steps, size int
}

// enter counts a step down, and reports whether the limits allow it.
func (r *reader) enter(path []string) bool {
	r.steps++
	if len(path) > ecosystem.MaxNesting || r.size > 4*maxSettingsFile {
		r.steps = maxSettings + 1
	}
	return r.steps <= maxSettings
}

func (r *reader) add(path []string, value string, line int) {
	r.settings, r.size = append(r.settings, setting{path, value, line}), r.size+len(value)
}

// down adds a key. Editors take "a.b" for b within a.
func down(path []string, key string, dotted bool) []string {
	if dotted {
		return slices.Concat(path, strings.Split(strings.ToLower(key), "."))
	}
	return append(slices.Clip(path), strings.ToLower(key))
}

func parse(format ecosystem.Format, text string) (_ settings, err error) {
	if len(text) > maxSettingsFile {
		return nil, errTooMuch
	} else if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	r := &reader{lines: indexLines(text)}
	switch format {
	case ecosystem.JSON:
		var root hujson.Value
		root, err = ecosystem.ParseJSON([]byte(text))
		r.json(nil, root)
	case ecosystem.YAML:
		for documents := yaml.NewDecoder(strings.NewReader(text)); err == nil; {
			var root yaml.Node
			err = documents.Decode(&root)
			r.yaml(nil, &root)
		}
	case ecosystem.TOML:
		var root map[string]any
		err = ecosystem.ParseTOML([]byte(text), &root)
		r.toml(nil, root)
	default:
		r.ini(text)
	}
	if r.steps > maxSettings || errors.Is(err, ecosystem.ErrTooDeep) {
		return nil, errTooMuch
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is not valid %s", format)
	}
	return r.settings, nil
}

func (r *reader) json(path []string, v hujson.Value) {
	if !r.enter(path) {
		return
	}
	switch value := v.Value.(type) {
	case *hujson.Object:
		for _, member := range value.Members {
			name, _ := member.Name.Value.(hujson.Literal)
			r.json(down(path, name.String(), true), member.Value)
		}
	case *hujson.Array:
		for i, element := range value.Elements {
			r.json(down(path, strconv.Itoa(i), false), element)
		}
	case hujson.Literal:
		r.add(path, value.String(), r.lines.at(v.StartOffset))
	}
}

func (r *reader) yaml(path []string, n *yaml.Node) {
	if !r.enter(path) {
		return
	}
	switch n.Kind {
	case yaml.AliasNode:
		r.yaml(path, n.Alias)
	case yaml.DocumentNode:
		r.yaml(path, n.Content[0])
	case yaml.SequenceNode:
		for i, item := range n.Content {
			r.yaml(down(path, strconv.Itoa(i), false), item)
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			switch key := cmp.Or(pair[0].Alias, pair[0]).Value; {
			case key != "<<":
				r.yaml(down(path, key, false), pair[1])
			case pair[1].Kind != yaml.SequenceNode:
				r.yaml(path, pair[1])
			default:
				for _, merged := range pair[1].Content {
					r.yaml(path, merged)
				}
			}
		}
		if len(n.Content) == 0 {
			r.add(path, "", n.Line)
		}
	case yaml.ScalarNode:
		line := n.Line
		if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			line++
		}
		r.add(path, n.Value, line)
	default:
	}
}

// toml gives no lines, since the parser keeps none.
func (r *reader) toml(path []string, v any) {
	if !r.enter(path) {
		return
	}
	switch value := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			r.toml(down(path, key, false), value[key])
		}
	case []map[string]any:
		for i, item := range value {
			r.toml(down(path, strconv.Itoa(i), false), item)
		}
	case []any:
		for i, item := range value {
			r.toml(down(path, strconv.Itoa(i), false), item)
		}
	default:
		r.add(path, fmt.Sprint(value), 0)
	}
}

var iniLine = pattern(`^\s*(?:\[\s*([\w.-]+)|["']?([\w.-]+)["']?(?:\[\])?\s*[=:\s]\s*["']?(.*?)["']?\s*$)`)

// ini reads the dialects of npm, Yarn 1, git and Java alike.
func (r *reader) ini(text string) {
	var section []string
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r", "\n"), "\n") {
		if m := iniLine().FindStringSubmatch(line); m != nil && m[1] != "" {
			section = down(nil, m[1], false)
		} else if m != nil && r.enter(section) {
			r.add(down(section, m[2], true), m[3], i+1)
		}
	}
}
