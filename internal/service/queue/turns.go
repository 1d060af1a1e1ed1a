package queue

import (
	"slices"
	"strings"

	"cordon/internal/check/source"
)

// turns holds the checks that wait. Repositories take turns, each with its oldest check.
type turns struct {
	// order has the repositories that have a line.
	order []string
	lines map[string][]*job
}

func (t *turns) add(j *job) {
	if t.lines[j.repository] == nil {
		t.order = append(t.order, j.repository)
	}
	t.lines[j.repository] = append(t.lines[j.repository], j)
}

// next is nil if none waits.
func (t *turns) next() *job {
	if len(t.order) == 0 {
		return nil
	}
	return t.lines[t.order[0]][0]
}

// advance removes next, and sends its repository to the back.
func (t *turns) advance() {
	first := t.order[0]
	t.order, t.lines[first] = t.order[1:], t.lines[first][1:]
	if len(t.lines[first]) == 0 {
		delete(t.lines, first)
	} else {
		t.order = append(t.order, first)
	}
}

func (t *turns) remove(j *job) {
	t.lines[j.repository] = slices.DeleteFunc(t.lines[j.repository], func(o *job) bool { return o == j })
	if len(t.lines[j.repository]) == 0 {
		delete(t.lines, j.repository)
		t.order = slices.DeleteFunc(t.order, func(name string) bool { return name == j.repository })
	}
}

// repositoryOf gives the ways to name one repository one name. Two hosts' repositories may share it, and so a turn.
func repositoryOf(target string) string {
	name := strings.ToLower(source.Display(target))
	if _, rest, ok := strings.Cut(name, "://"); ok {
		_, name, _ = strings.Cut(rest, "/")
	} else if _, rest, ok := strings.Cut(name, ":"); ok {
		name = rest
	}
	return strings.TrimSuffix(strings.Trim(name, "/"), ".git")
}
