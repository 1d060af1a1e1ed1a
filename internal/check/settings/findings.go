package settings

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"cordon/internal/report"
)

// kindOf returns a kind of finding in its normal spelling.
func kindOf(written string) report.Kind {
	return report.Kind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(written)), "_", "-"))
}

// ParseKind refuses a kind of finding that cordon does not know.
func ParseKind(written string) (string, error) {
	kind := kindOf(written)
	if !slices.Contains(report.Kinds, kind) {
		return "", fmt.Errorf("%.60q is no kind of finding; the kinds are %s", written, strings.ReplaceAll(strings.Trim(fmt.Sprint(report.Kinds), "[]"), " ", ", "))
	}
	return string(kind), nil
}

// acceptance parses KIND or KIND:WHAT.
func acceptance(written string) (string, error) {
	kind, what, narrowed := strings.Cut(written, ":")
	kind, err := ParseKind(kind)
	what = strings.ReplaceAll(strings.TrimSpace(what), `\`, "/")
	switch {
	case err != nil || !narrowed:
		return kind, err
	case what == "" || !doublestar.ValidatePattern(what):
		return "", fmt.Errorf("%q names no package, path or host after its colon", written)
	}
	return kind + ":" + what, nil
}

// FailsOn reports whether a fail_on list has one of the kinds, in any spelling.
func FailsOn(list []string, kinds ...report.Kind) bool {
	return slices.ContainsFunc(list, func(given string) bool { return slices.Contains(kinds, kindOf(given)) })
}

// Accepts reports whether an accept list covers a finding that is about the subjects: packages, paths or hosts.
// An entry may be a pattern, or a folder with its final slash.
func Accepts(list []string, kind report.Kind, subjects ...string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		given, what, narrowed := strings.Cut(entry, ":")
		if kind == report.KindNewNetwork {
			what = strings.ToLower(what)
		}
		return kindOf(given) == kind && (!narrowed || slices.ContainsFunc(subjects, func(subject string) bool {
			pattern := path.Clean(what)
			return subject == what || doublestar.MatchUnvalidated(pattern, subject) || strings.HasSuffix(what, "/") && strings.HasPrefix(subject, pattern+"/")
		}))
	})
}
