package settings

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// maxNamed bounds a file's jobs, and the services of each.
const maxNamed = 32

// A job's name becomes a folder's.
var validName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,39}$`)

// eachNamed visits the entries of jobs or services. They may be written as a
// mapping from names, or as a list in which each has a name key.
func eachNamed(key string, node *yaml.Node, visit func(name string, body *yaml.Node) error) error {
	pairs := node.Content
	switch node.Kind {
	case yaml.ScalarNode:
		return errorAt(node, "%s: expected names, each with its keys indented beneath it", key)
	case yaml.SequenceNode:
		pairs = nil
		for _, item := range node.Content[:min(len(node.Content), maxNamed+1)] {
			name, body := cutName(follow(item))
			if name == nil {
				return errorAt(item, "%s: each item of the list needs a name key", key)
			}
			pairs = append(pairs, name, body)
		}
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		name, body := follow(pair[0]).Value, follow(pair[1])
		switch {
		case !validName.MatchString(name):
			return errorAt(pair[0], "%s: a name is up to 40 letters, digits, dots, dashes and underscores", key)
		case seen[strings.ToLower(name)]:
			return errorAt(pair[0], "%s: the name %q is there twice", key, name)
		case len(seen) == maxNamed:
			return errorAt(pair[0], "%s: more than the limit of %d", key, maxNamed)
		case isNull(body):
			body = &yaml.Node{Kind: yaml.MappingNode, Line: pair[0].Line}
		}
		seen[strings.ToLower(name)] = true
		if err := visit(name, body); err != nil {
			return err
		}
	}
	return nil
}

// cutName splits a mapping into its name and the rest. The name is nil if there is none.
func cutName(item *yaml.Node) (name, rest *yaml.Node) {
	for i := 0; item.Kind == yaml.MappingNode && i < len(item.Content); i += 2 {
		if strings.EqualFold(item.Content[i].Value, "name") {
			rest = new(*item)
			rest.Content = slices.Concat(item.Content[:i], item.Content[i+2:])
			return item.Content[i+1], rest
		}
	}
	return nil, nil
}

func (r *reader) readJob(name string, body *yaml.Node) error {
	job := reader{left: r.left, inJob: true}
	err := job.readSettings(body)
	r.settings.Jobs = append(r.settings.Jobs, Job{name, job.settings})
	return err
}

func (r *reader) readService(name string, body *yaml.Node) error {
	service := Service{Name: name, Timeout: time.Minute}
	err := eachKey(body, []string{"command", "ready", "timeout"}, func(key string, _, value *yaml.Node) error {
		return r.set(Key{Name: key, Set: func(_ *Settings, text string) error {
			if key == "timeout" {
				return duration(&service.Timeout, text)
			}
			line, err := command(text)
			*map[string]*string{"command": &service.Command, "ready": &service.Ready}[key] = line
			return err
		}}, "", value)
	})
	if err == nil && service.Command == "" {
		err = errorAt(body, "services: %s needs a command", name)
	}
	r.settings.Services = append(r.settings.Services, service)
	return err
}
