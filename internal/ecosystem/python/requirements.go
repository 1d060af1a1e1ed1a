package python

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// maxIncluded bounds the requirements files, and the groups, that one project may take in.
const maxIncluded = 100

// wants is what the tests need installed, gathered from all of a project's files.
type wants struct {
	// requirements and constraints are lines for uv.
	requirements, constraints []string
	// extras and groups are the project's own, in their normal spelling.
	extras, groups []string
	// itself says that a file asks for the project to be installed, and folders lists the others of the repository that one asks for.
	itself  bool
	folders []string
	// indexes has the addresses that the files name, and foreign the requirements that no index serves.
	indexes, foreign []string
	// files lists the requirements files that were read, from the project's folder.
	files []string
}

var (
	comment = regexp.MustCompile(`(?:^|\s)#.*`)
	// requirement matches the name, the extras and the rest.
	requirement = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*((?:[<>=!~;(@]|--).*)?$`)
	option      = regexp.MustCompile(`^(-[a-z]|--[a-z-]+)[ =]*(.*)$`)
	folder      = regexp.MustCompile(`^(?:file:)?(\.[\w./-]*|[\w.-]+/[\w./-]*)\s*(?:\[([^\]]*)\])?\s*(?:;.*)?$`)
	pinned      = regexp.MustCompile(`^===?\s*([\w.!+-]+)\s*(?:[; ]|$)`)
)

// nameOf returns that of a requirement, or nothing.
func nameOf(line string) string {
	if match := requirement.FindStringSubmatch(line); match != nil {
		return normalize(match[1])
	}
	return ""
}

func (w *wants) has(name string) bool {
	return slices.ContainsFunc(w.requirements, func(line string) bool { return nameOf(line) == name })
}

func (w *wants) addExtras(list string) {
	for _, extra := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		w.extras = plain.Union(w.extras, []string{normalize(extra)})
	}
}

// want takes one line of a requirements file that lies in dir, or one requirement of a manifest.
func (p *project) want(ctx context.Context, dir, line string, into *[]string) error {
	w := &p.wants
	if match := option.FindStringSubmatch(line); match != nil {
		value := strings.ReplaceAll(strings.Trim(match[2], `"'`), `\`, "/")
		switch match[1] {
		case "-r", "--requirement":
			return p.wantFile(ctx, path.Join(dir, value), into)
		case "-c", "--constraint":
			return p.wantFile(ctx, path.Join(dir, value), &w.constraints)
		case "-i", "--index-url", "--extra-index-url":
			w.indexes = plain.Union(w.indexes, []string{value})
		case "-e", "--editable":
			return p.want(ctx, dir, value, into)
		}
		return nil
	}
	local, named := folder.FindStringSubmatch(line), requirement.FindStringSubmatch(line)
	switch {
	case local != nil && path.Clean(local[1]) == ".", named != nil && normalize(named[1]) == p.name():
		w.itself = true
		w.addExtras(slices.Concat(local, named)[2])
	case local != nil:
		w.folders = plain.Union(w.folders, []string{path.Clean(local[1])})
	case named == nil || strings.HasPrefix(named[3], "@"):
		w.foreign = append(w.foreign, line)
	default:
		*into = append(*into, line)
	}
	return nil
}

func (p *project) wantAll(ctx context.Context, all []string) error {
	for _, line := range all {
		if err := p.want(ctx, ".", strings.Join(strings.Fields(line), " "), &p.wants.requirements); err != nil {
			return err
		}
	}
	return nil
}

func (p *project) wantFile(ctx context.Context, name string, into *[]string) error {
	w := &p.wants
	if slices.Contains(w.files, name) {
		return nil
	} else if len(w.files) == maxIncluded {
		return &ecosystem.FileError{Path: name, Err: fmt.Errorf("it is past the limit of %d requirements files", maxIncluded)}
	}
	w.files = append(w.files, name)
	var entries []string
	found, err := p.readFile(ctx, name, maxManifest, func(text []byte) error {
		entries = lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(string(text)))
		if slices.ContainsFunc(entries, func(line string) bool { return strings.HasPrefix(line, "<<<<<<<") }) {
			return errors.New("it cannot be read")
		}
		return nil
	})
	if err == nil && !found {
		w.foreign = append(w.foreign, "-r "+name)
	}
	for _, line := range entries {
		if err == nil {
			err = p.want(ctx, path.Dir(name), strings.Join(strings.Fields(line), " "), into)
		}
	}
	return err
}
