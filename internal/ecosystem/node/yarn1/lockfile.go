package yarn1

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/node"
)

const maxLines = 1_000_000

// lockfile is yarn.lock, kept by line so that an address can be replaced and
// nothing else.
type lockfile struct {
	lines   []string
	entries []entry
}

type entry struct {
	// patterns is the heading, such as `"a@^1", a@^1.2`.
	patterns, version, resolved, integrity string
	// These index the lines, and are 0 for a field that is missing.
	resolvedAt, integrityAt int
}

// readLockfile returns an empty one if the folder has none.
func readLockfile(ctx context.Context, tree ecosystem.Tree, dir string) (*lockfile, error) {
	var lock lockfile
	_, err := ecosystem.Read(ctx, tree, path.Join(dir, node.YarnLock), node.MaxLockfileSize, lock.parse)
	return &lock, err
}

func (l *lockfile) parse(text []byte) error {
	l.lines = strings.SplitN(string(text), "\n", maxLines+1)
	if len(l.lines) > maxLines {
		return fmt.Errorf("it is longer than the limit of %d lines", maxLines)
	}
	for i, line := range l.lines {
		content := strings.TrimSpace(line)
		heading, isHeading := strings.CutSuffix(content, ":")
		switch {
		case content == "" || content[0] == '#' || strings.HasPrefix(line, "   "):
		case line[0] != ' ' && isHeading:
			l.entries = append(l.entries, entry{patterns: heading})
		case !strings.HasPrefix(line, "  ") || len(l.entries) == 0:
			return fmt.Errorf("line %d: neither a package nor one of its fields; run `yarn install` to write the file again", i+1)
		default:
			key, value, _ := strings.Cut(content, " ")
			value = strings.TrimSpace(value)
			if strings.HasPrefix(value, `"`) && json.Unmarshal([]byte(value), &value) != nil {
				return fmt.Errorf("line %d: a value's quotes are not closed", i+1)
			}
			// npm, which updates a yarn.lock that it finds, has put the keys in quotes.
			switch e := &l.entries[len(l.entries)-1]; strings.Trim(key, `":`) {
			case "version":
				e.version = value
			case "resolved":
				e.resolved, e.resolvedAt = value, i
			case "integrity":
				e.integrity, e.integrityAt = value, i
			}
		}
	}
	return nil
}

var (
	// pattern gives the name, the name behind an alias, and the mark of a local folder.
	pattern   = regexp.MustCompile(`(?:^|,)\s*"?(@?[^@",\s]+)@?(?:npm:(@?[^@",\s]+)|(file:|link:|\.{0,2}/))?`)
	inAddress = regexp.MustCompile(`/((?:@[^/]+/)?[^/]+)/-/[^/]+$`)
)

func (e entry) locked() node.Locked {
	l := node.Locked{Package: node.Package{Version: e.version}, Source: e.resolved, Digest: e.integrity, Wanted: node.SplitHeading(e.patterns)}
	if _, sum, _ := strings.Cut(e.resolved, "#"); sum != "" {
		l.Digest = strings.TrimSpace(l.Digest + " fragment-" + sum)
	}
	var names []string
	local := e.resolved != "" && !strings.Contains(e.resolved, ":")
	for _, m := range pattern.FindAllStringSubmatch(e.patterns, 8) {
		names, local = append(names, cmp.Or(m[2], m[1])), local || (m[3] != "" && e.resolved == "")
	}
	// `resolutions` can put one package in another's place, and only the address shows it.
	if m := inAddress.FindStringSubmatch(e.resolved); m != nil {
		names = append(names, m[1])
	}
	for _, name := range names {
		l.Name = cmp.Or(l.Name, name)
		if _, ok := node.FromRegistry(node.Package{Name: name, Version: e.version}, e.resolved); ok {
			l.Name = name
			break
		}
	}
	if local {
		l.Source = "file:" + e.resolved
	}
	return l
}

func (l *lockfile) locked() (all []node.Locked) {
	for _, e := range l.entries {
		all = append(all, e.locked())
	}
	return all
}
