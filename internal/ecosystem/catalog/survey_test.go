package catalog

import (
	"strings"
	"testing"

	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

func TestSurvey(t *testing.T) {
	const tested = `{"scripts": {"test": "x"}}`
	for want, files := range map[string][]string{
		"":                             {"package.json", "{}", "docs/requirements.txt", "", "examples/a/go.mod", ""},
		"npm . go .":                   {"package.json", tested, "go.mod", "", "sub/go.mod", ""},
		"cargo . pypi bindings/python": {"Cargo.toml", "", "a/Cargo.toml", "", "bindings/python/setup.py", "", "bindings/python/tests/test_a.py", "", "website/package.json", tested},
		"maven server npm web":         {"server/pom.xml", "", "server/a/pom.xml", "", "web/package.json", tested, "tools/setup.py", ""},
	} {
		var got []string
		for _, found := range Survey(t.Context(), treetest.Of(files...).Project()) {
			got = append(got, found.Name, found.Dir)
		}
		testbed.Equal(t, "found", strings.Join(got, " "), want)
	}
}
