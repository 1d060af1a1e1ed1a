package toolchain

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/workflow"
)

// maxFile bounds a file that names a version.
const maxFile = 1 << 20

// Pins says where a project may name the version of a tool.
type Pins struct {
	// Files hold a version and nothing else, as .nvmrc does.
	Files []string
	// Tools are its names in .tool-versions and mise.toml.
	Tools []string
}

// Read returns the version that the nearest file names, from the project's folder up, and that file.
func (pins Pins) Read(ctx context.Context, project ecosystem.Project) (version, from string, err error) {
	for dir := range ecosystem.Upward(project.Dir) {
		for _, name := range slices.Concat(pins.Files, []string{".tool-versions", "mise.toml", ".mise.toml", ".config/mise.toml"}) {
			from = path.Join(dir, name)
			_, err = ecosystem.Read(ctx, project.Head, from, maxFile, func(text []byte) (err error) {
				version, err = pins.parse(name, string(text))
				return err
			})
			if version != "" || err != nil {
				return version, from, err
			}
		}
	}
	return "", "", nil
}

func (pins Pins) parse(name, text string) (string, error) {
	if path.Ext(name) == ".toml" {
		var file struct{ Tools map[string]any }
		err := ecosystem.ParseTOML([]byte(text), &file)
		for _, tool := range pins.Tools {
			if version := miseVersion(file.Tools[tool]); version != "" {
				return version, err
			}
		}
		return "", err
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		switch words := strings.Fields(line); {
		case len(words) > 0 && name != ".tool-versions":
			return words[0], nil
		case len(words) > 1 && slices.Contains(pins.Tools, strings.ToLower(words[0])):
			return words[1], nil
		}
	}
	return "", nil
}

// miseVersion takes a tool's value, which is a version, a table or a list of them.
func miseVersion(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case int64:
		return strconv.FormatInt(value, 10)
	case map[string]any:
		return miseVersion(value["version"])
	case []any:
		if len(value) > 0 {
			return miseVersion(value[0])
		}
	}
	return ""
}

// numbered finds the version in a pin such as v20.11, temurin-21.0.2+13 or cpython@3.12.
var numbered = regexp.MustCompile(`\d+(?:\.\d+){0,2}`)

// Number returns the digits of a pin, or nothing for one such as lts/* or stable.
func Number(pin string) string { return numbered.FindString(pin) }

// Line returns a test of the versions that start with some of a pin's numbers.
func Line(pin string, numbers int) func(version string) bool {
	parts := strings.Split(Number(pin), ".")
	prefix := strings.Join(parts[:min(len(parts), numbers)], ".") + "."
	return func(version string) bool { return strings.HasPrefix(version+".", prefix) }
}

// Pinned is the need for a version, or failing that for one with the same first numbers. A pin with no number takes any.
func Pinned(t *ecosystem.Toolchain, pin, from string, numbers int) ecosystem.Need {
	if Number(pin) == "" {
		return ecosystem.Need{Toolchain: t}
	}
	return ecosystem.Need{Toolchain: t, Wanted: pin, From: from, Fits: []func(string) bool{Line(pin, 3), Line(pin, numbers)}}
}

// Tested is the need for the versions that the base's CI names in an action's input. If it names none, it takes any.
func Tested(t *ecosystem.Toolchain, steps []workflow.Step, input string, numbers int) ecosystem.Need {
	var pins []string
	from := ""
	for _, step := range steps {
		for _, pin := range step.With[input] {
			if Number(pin) != "" && !strings.HasPrefix(pin, "pypy") {
				pins, from = append(pins, Number(pin)), cmp.Or(from, step.File)
			}
		}
	}
	need := ecosystem.Need{Toolchain: t}
	if len(pins) == 0 {
		return need
	}
	slices.SortFunc(pins, Compare)
	pins = slices.Compact(pins)
	need.Wanted, need.From = strings.Join(pins, ", "), from
	// Between the oldest and the newest that CI tests, every version is taken to work.
	need.Fits = []func(string) bool{func(version string) bool {
		return slices.ContainsFunc(pins, func(pin string) bool { return Line(pin, numbers)(version) }) ||
			Compare(version, pins[0]) > 0 && Compare(version, pins[len(pins)-1]) < 0
	}}
	return need
}

// PreferTested puts first, of the versions that a need's one test allows, those that Tested finds.
func PreferTested(need ecosystem.Need, steps []workflow.Step, input string, numbers int) ecosystem.Need {
	tested := Tested(need.Toolchain, steps, input, numbers)
	if len(tested.Fits) == 0 {
		return need
	}
	allowed, inCI := need.Fits[0], tested.Fits[0]
	tested.Fits = []func(string) bool{func(version string) bool { return allowed(version) && inCI(version) }, allowed}
	return tested
}

var digits = regexp.MustCompile(`\d+`)

// Compare orders versions by their numbers alone.
func Compare(a, b string) int {
	return slices.CompareFunc(digits.FindAllString(a, 4), digits.FindAllString(b, 4), func(x, y string) int {
		return cmp.Or(len(x)-len(y), strings.Compare(x, y))
	})
}
