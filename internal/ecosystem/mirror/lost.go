package mirror

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// ErrLost takes the place of ErrNotFound for what the registry is known to have had. That is no fault of a pull request.
var ErrLost = errors.New("the registry no longer serves it")

// Lost returns ErrLost for a download that was not found though the base has it, and otherwise err.
func (m *Mirror) Lost(d Download, err error) error {
	if errors.Is(err, ErrNotFound) && m.ofBase[d] {
		return fmt.Errorf("the base needs version %s, and %w", d.Version, ErrLost)
	}
	return err
}

// Expect names the downloads that the base needs, before any is asked for.
func (m *Mirror) Expect(ofBase map[Download]bool) {
	m.ofBase, m.unlisted = ofBase, map[string]bool{}
	for d := range ofBase {
		m.unlisted[d.Name] = false
	}
}

// FailList is Fail for a package's list of versions. A list that is not found is no problem
// by itself, since managers ask for those of optional packages too, and go on without them.
func (m *Mirror) FailList(w http.ResponseWriter, r *http.Request, pkg string, err error) {
	m.mu.Lock()
	if _, ofBase := m.unlisted[pkg]; ofBase && errors.Is(err, ErrNotFound) {
		m.unlisted[pkg] = true
	}
	m.mu.Unlock()
	m.Fail(w, r, pkg, err)
}

// Gone describes the base's packages that the registry does not list, and that the output of a failed install names.
func (m *Mirror) Gone(output string) (problems []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, word := range packageName.FindAllString(output, -1) {
		name := strings.TrimRight(word, ".")
		if m.unlisted[name] {
			problems = addProblem(problems, name, fmt.Errorf("the base needs it, and %w", ErrLost))
		}
	}
	return problems
}

var packageName = regexp.MustCompile(`(?:@[\w.-]+/)?[\w.-]+`)
