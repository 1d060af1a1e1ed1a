package mirror

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"cordon/internal/testbed"
)

func TestOnlyAPackageOfTheBaseCanBeGone(t *testing.T) {
	m := New(nil, nil)
	m.Expect(map[Download]bool{{"@a/b", "1"}: true, {"left", "1"}: true, {"down", "1"}: true, {"there", "1"}: true})
	for name, err := range map[string]error{"@a/b": ErrNotFound, "left": ErrNotFound, "new": ErrNotFound, "down": errors.New("refused")} {
		m.FailList(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), name, err)
	}
	gone := func(name string) []string {
		return []string{"could not download " + name + ": the base needs it, and the registry no longer serves it"}
	}
	for output, want := range map[string][]string{
		"@a/b is not in the npm registry":            gone("@a/b"),
		"'left@1.0.0' is not there. We lack left.":   gone("left"),
		"no matching package named `left` found":     gone("left"),
		"new, down, there, left-pad and @c/left 404": nil,
	} {
		testbed.Equal(t, output, m.Gone(output), want)
	}
	testbed.Equal(t, "problems", m.Problems(), []string{"could not download down: refused"})
}
