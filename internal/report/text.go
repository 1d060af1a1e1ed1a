package report

import (
	"fmt"
	"strings"

	"cordon/internal/plain"
)

// maxSentence bounds a reason or a warning, which may quote the pull request.
const maxSentence = 2000

// Sentence formats a reason or a warning as one plain line of bounded length.
func Sentence(format string, args ...any) string {
	return plain.Line(fmt.Sprintf(format, args...), maxSentence)
}

// MaxListed is how many items a sentence names.
const MaxListed = 5

// List joins the first few items, and counts the rest.
func List(items []string) string {
	if len(items) > MaxListed {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:MaxListed], "; "), len(items)-MaxListed)
	}
	return strings.Join(items, "; ")
}

// Quote sets a name from the pull request apart from cordon's own words.
func Quote(name string) string {
	return `"` + strings.ReplaceAll(plain.Line(name, 120), `"`, `'`) + `"`
}

// Count gives a number with its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
