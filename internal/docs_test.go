package internal

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unlinked = regexp.MustCompile(`[^\w -]`)
)

func TestDocsLinkToWhatExists(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	testbed.Must(t, err)
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		testbed.Must(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !anchors(t, target)[match[2]] {
				t.Errorf("%s links to %s, which is not there", page, match[0])
			}
		}
	}
}

func anchors(t *testing.T, page string) map[string]bool {
	text, err := os.ReadFile(page)
	testbed.Must(t, err)
	found := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		found[strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")] = true
	}
	return found
}
