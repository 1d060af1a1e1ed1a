package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
)

// Limits on the files that are read whole.
const (
	MaxManifestSize = 4 << 20
	MaxLockfileSize = 64 << 20

	// A value takes far more room decoded than written. This is enough for a
	// lockfile of some 40,000 packages.
	maxValues = 1_000_000
)

var errTooManyValues = errors.New("it holds more than the limit of a million values")

// Manifest is what matters of a package.json.
type Manifest struct {
	Scripts map[string]string
	// Workspaces is the field as written.
	Workspaces string
	// HasDependencies says that there is something to install.
	HasDependencies bool
	// Manager is from packageManager, or else from devEngines.
	Manager Pin
	// Fields is the whole file.
	Fields map[string]any

	// config is the field whose values scripts get as variables.
	config string
	// fromRegistry names the dependencies that a registry provides, aliases resolved.
	fromRegistry []string
	patterns     patterns
}

// ReadManifest returns nil if the folder has no package.json.
func ReadManifest(ctx context.Context, tree ecosystem.Tree, dir string) (*Manifest, error) {
	m := &Manifest{Scripts: map[string]string{}}
	found, err := ecosystem.Read(ctx, tree, path.Join(dir, "package.json"), MaxManifestSize, m.parse)
	if !found || err != nil {
		return nil, err
	}
	return m, nil
}

var aliasSpec = regexp.MustCompile(`^npm:(@?[^@]+)`)

func (m *Manifest) parse(text []byte) error {
	// A map, because decoding into a struct would take "Scripts" for "scripts"
	// where npm does not.
	var fields map[string]any
	if err := DecodeJSON(text, &fields); err != nil {
		return err
	}
	m.Fields, m.Manager = fields, parsePin(fields)
	m.patterns = Strings(append(Field[[]any](fields, "workspaces"), Field[[]any](fields["workspaces"], "packages")...))
	scripts, _ := fields["scripts"].(map[string]any)
	for name, value := range scripts {
		if line, ok := value.(string); ok {
			m.Scripts[name] = line
		}
	}
	m.config = fmt.Sprintf("%#v", fields["config"])
	if workspaces := fields["workspaces"]; workspaces != nil {
		m.Workspaces, m.HasDependencies = fmt.Sprint(workspaces), true
	}
	for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies"} {
		dependencies, _ := fields[kind].(map[string]any)
		m.HasDependencies = m.HasDependencies || len(dependencies) > 0
		for name, value := range dependencies {
			spec, _ := value.(string)
			if alias := aliasSpec.FindStringSubmatch(spec); alias != nil {
				m.fromRegistry = append(m.fromRegistry, alias[1])
			} else if !strings.ContainsAny(spec, ":/") {
				m.fromRegistry = append(m.fromRegistry, name)
			}
		}
	}
	return nil
}

// HasTest reports whether there is a test script, other than the one that
// `npm init` writes.
func (m *Manifest) HasTest() bool {
	test := strings.TrimSpace(m.Scripts["test"])
	return test != "" && !strings.Contains(test, "Error: no test specified")
}

// DecodeJSON is json.Unmarshal with errors that name the line.
func DecodeJSON(text []byte, into any) error {
	if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxValues {
		return errTooManyValues
	}
	err := json.Unmarshal(text, into)
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: not valid JSON: %w", line(syntax.Offset), err)
	}
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: a JSON %s does not belong here", line(kind.Offset), kind.Value)
	}
	return err
}
