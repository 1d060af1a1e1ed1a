// Package dockerfile turns a Dockerfile into the steps of a template. What cordon cannot honour is refused.
// BuildKit's own parser would bring protobuf into every start of cordon, and newer modules than gVisor is built with.
package dockerfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/service/sandboxes/recipe"
)

var (
	continued = regexp.MustCompile(`\\[ \t]*$`)
	parts     = regexp.MustCompile(`^(\S+)((?:\s+--\S+)*)\s*(.*)$`)
	word      = regexp.MustCompile(`(?:\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\S)+`)
	heredoc   = regexp.MustCompile(`(?:^|\s)<<-?['"]?[A-Za-z_]\w*['"]?(?:\s|$)`)
)

// descriptive lists the instructions that change nothing in a sandbox.
var descriptive = []string{"LABEL", "EXPOSE", "MAINTAINER", "VOLUME", "STOPSIGNAL", "HEALTHCHECK"}

type parser struct {
	api.BuildTemplate
	// given are the user's values for ARG, and global those that are declared before FROM.
	given, global map[string]string
	shell         []string
	ownCommand    bool
}

// Parse fills in From and Steps. An error starts with its line's number.
func Parse(text []byte, arguments map[string]string) (api.BuildTemplate, error) {
	p := &parser{given: arguments, global: map[string]string{}, shell: []string{"/bin/sh", "-c"}}
	pending, first := "", 0
	lines := strings.Split(strings.ReplaceAll(string(plain.Decode(text)), "\r\n", "\n"), "\n")
	for i, line := range append(lines, " \x00") {
		if start := strings.TrimSpace(line); start == "" || start[0] == '#' {
			continue
		}
		first, pending = cmp.Or(first, i+1), pending+continued.ReplaceAllString(strings.TrimSuffix(line, "\x00"), "")
		if continued.MatchString(line) || strings.TrimSpace(pending) == "" {
			continue
		} else if err := p.add(strings.TrimSpace(pending)); err != nil {
			return p.BuildTemplate, fmt.Errorf("line %d: %w", first, err)
		}
		pending, first = "", 0
	}
	if p.From == "" {
		return p.BuildTemplate, errors.New("it has no FROM; start it with FROM base, or with an image")
	}
	return p.BuildTemplate, nil
}

func (p *parser) add(line string) error {
	m := parts.FindStringSubmatch(line)
	step, rest := api.TemplateStep{Kind: strings.ToUpper(m[1])}, m[3]
	if slices.Contains(descriptive, step.Kind) {
		return nil
	} else if err := readFlags(&step, m[2]); err != nil {
		return err
	}
	var list []string
	isList := json.Unmarshal([]byte(rest), &list) == nil
	step.Args = word.FindAllString(rest, -1)
	switch {
	case rest == "":
		return fmt.Errorf("%.40s lacks an argument", step.Kind)
	case heredoc.MatchString(rest) && !isList:
		return errors.New("here-documents are not supported; COPY a script, and RUN that")
	case step.Kind == "FROM":
		return p.from(step.Args[0])
	case step.Kind == "ARG":
		return p.declare(step)
	case p.From == "":
		return fmt.Errorf("%.40s comes before FROM", step.Kind)
	case step.Kind == "SHELL" && isList:
		p.shell = list
		return nil
	case step.Kind == "RUN" || step.Kind == "CMD" || step.Kind == "ENTRYPOINT":
		step.Args = list
		if !isList {
			step.Args = append(slices.Clone(p.shell), rest)
		}
		if step.Kind == "ENTRYPOINT" && !p.ownCommand { // The image's command was meant for its own entrypoint.
			p.Steps = append(p.Steps, api.TemplateStep{Kind: "CMD"})
		}
		p.ownCommand = p.ownCommand || step.Kind == "CMD"
	case step.Kind == "ENV" && !strings.Contains(step.Args[0], "="):
		step.Args = []string{step.Args[0] + "=" + strings.TrimSpace(rest[len(step.Args[0]):])}
	case step.Kind == "COPY" && isList:
		step.Args = list
	case step.Kind == "WORKDIR":
		step.Args = []string{rest}
	case step.Kind != "COPY" && step.Kind != "ENV" && step.Kind != "USER":
		return fmt.Errorf("%.40s is not supported; a template takes FROM, RUN, COPY, ENV, ARG, WORKDIR, USER, SHELL, CMD and ENTRYPOINT", step.Kind)
	}
	p.Steps = append(p.Steps, step)
	return nil
}

func readFlags(step *api.TemplateStep, flags string) error {
	for flag := range strings.FieldsSeq(flags) {
		name, value, _ := strings.Cut(flag, "=")
		switch mode, err := strconv.ParseUint(value, 8, 9); {
		case step.Kind == "COPY" && name == "--chown":
			step.User = value
		case step.Kind == "COPY" && name == "--chmod" && err == nil:
			step.Mode = int64(mode)
		case step.Kind != "COPY" || name != "--link":
			return fmt.Errorf("%.40s %.80s is not supported", step.Kind, flag)
		}
	}
	return nil
}

func (p *parser) from(name string) (err error) {
	if p.From != "" {
		return errors.New("a second FROM is not supported; build the first stage as a template of its own, and start FROM that")
	}
	p.From, err = recipe.Expand(name, p.global)
	if err == nil && p.From == "" {
		return fmt.Errorf("%.80s is empty; give it a value with --build-arg", name)
	}
	return err
}

// declare prefers the user's value. Before FROM, a name is for FROM alone unless it is declared again.
func (p *parser) declare(step api.TemplateStep) (err error) {
	for i, text := range step.Args {
		name, preset, hasPreset := strings.Cut(text, "=")
		known := maps.Clone(p.given)
		if !hasPreset {
			known = plain.Merge(p.global, p.given)
		}
		if value, ok := known[name]; ok {
			preset = recipe.Literal(value)
			step.Args[i] = name + "=" + preset
		}
		if p.From == "" && err == nil {
			p.global[name], err = recipe.Expand(preset, p.global)
		}
	}
	if p.From != "" {
		p.Steps = append(p.Steps, step)
	}
	return err
}
