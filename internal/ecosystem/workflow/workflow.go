// Package workflow reads what a project's GitHub workflows do to test it. They only
// ever suggest a version or a command for the sandbox, so one that cannot be read is passed over.
package workflow

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"cordon/internal/ecosystem"
)

// Limits on what is read.
const (
	maxFiles  = 30
	maxSize   = 256 << 10
	maxValues = 50
)

// Step is one of a job that tests pull requests or pushes.
type Step struct {
	// File is the workflow, and Job the key of its job.
	File, Job string
	// With has the values of an action's inputs, one for each that the job's matrix gives.
	With map[string][]string
	// Commands are those of its script, each as its words.
	Commands [][]string
}

type file struct {
	On   yaml.Node `yaml:"on"`
	Jobs yaml.Node `yaml:"jobs"`
}

type job struct {
	Strategy struct{ Matrix yaml.Node }
	Defaults struct{ Run runs }
	Steps    []struct {
		Run  string
		Dir  string `yaml:"working-directory"`
		With map[string]yaml.Node
	}
}

type runs struct {
	Dir string `yaml:"working-directory"`
}

var (
	trigger   = regexp.MustCompile(`^(?:pull_request|push|workflow_call|merge_group)$`)
	testing   = regexp.MustCompile(`(?i)test|\b(?:ci|check|build|verify|tox|nox)\b`)
	inMatrix  = regexp.MustCompile(`^\$\{\{\s*matrix\.([\w-]+)\s*\}\}$`)
	separator = regexp.MustCompile(`\n|&&|\|\||;`)
)

// Steps lists those that the base runs in the project's folder, in the jobs that seem to test it.
func Steps(ctx context.Context, project ecosystem.Project) (steps []Step) {
	base, read := cmp.Or(project.Base, project.Head), 0
	for _, name := range project.BasePaths {
		if ext := path.Ext(name); path.Dir(name) != ".github/workflows" || ext != ".yml" && ext != ".yaml" || read == maxFiles {
			continue
		}
		read++
		var f file
		if _, err := ecosystem.Read(ctx, base, name, maxSize, func(text []byte) error { return yaml.Unmarshal(text, &f) }); err != nil {
			continue
		}
		if !slices.ContainsFunc(append(f.On.Content, &f.On), func(n *yaml.Node) bool { return trigger.MatchString(n.Value) }) {
			continue
		}
		for pair := range slices.Chunk(f.Jobs.Content, 2) {
			var j job
			if len(pair) == 2 && testing.MatchString(pair[0].Value) && pair[1].Decode(&j) == nil {
				steps = append(steps, j.steps(name, pair[0].Value, project.Dir)...)
			}
		}
	}
	return steps
}

func (j job) steps(file, name, dir string) (steps []Step) {
	for _, s := range j.Steps {
		step := Step{File: file, Job: name, With: map[string][]string{}}
		for input, value := range s.With {
			step.With[input] = j.values(value.Value)
		}
		if path.Clean(cmp.Or(s.Dir, j.Defaults.Run.Dir, ".")) == dir {
			for _, line := range separator.Split(strings.ReplaceAll(s.Run, "\\\n", " "), maxValues) {
				if words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line)); len(words) > 0 && !strings.Contains(line, "$") {
					step.Commands = append(step.Commands, words)
				}
			}
		}
		steps = append(steps, step)
	}
	return steps
}

// values expands a reference to the matrix. Any other expression has none.
func (j job) values(text string) (values []string) {
	match := inMatrix.FindStringSubmatch(text)
	if match == nil && !strings.Contains(text, "${{") {
		return strings.Fields(text)
	}
	for pair := range slices.Chunk(j.Strategy.Matrix.Content, 2) {
		if match == nil || len(pair) < 2 {
			break
		}
		for _, item := range pair[1].Content[:min(len(pair[1].Content), maxValues)] {
			if pair[0].Value == match[1] {
				values = append(values, item.Value)
			}
			if i := slices.IndexFunc(item.Content, func(n *yaml.Node) bool { return n.Value == match[1] }); pair[0].Value == "include" && i >= 0 && i%2 == 0 {
				values = append(values, item.Content[i+1].Value)
			}
		}
	}
	return values
}
