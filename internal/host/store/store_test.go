package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, home string) *Store {
	t.Helper()
	s, err := Open(home)
	must(t, err)
	return s
}

func TestOpen(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("XDG_CACHE_HOME", dir)
	for home, want := range map[string]string{"": "cordon", "a/b": "a/b"} {
		s := open(t, home)
		info, err := os.Stat(s.Home())
		must(t, err)
		if s.Home() != filepath.Join(dir, want) || info.Mode().Perm() != 0o700 {
			t.Errorf("home %q is %s, with mode %v", home, s.Home(), info.Mode())
		}
	}
	must(t, os.WriteFile("file", nil, 0o600))
	if _, err := Open("file"); err == nil || !strings.Contains(err.Error(), "CORDON_HOME") {
		t.Errorf("a file as home gave %v", err)
	}
}

func TestOnceRemembersOnlySuccess(t *testing.T) {
	home, failure := t.TempDir(), errors.New("failed")
	for i, c := range []struct {
		name   string
		result error
		runs   bool
	}{{"a", failure, true}, {"a", nil, true}, {"a", nil, false}, {"b", nil, true}} {
		ran := false
		err := open(t, home).Once(c.name, func() error {
			ran = true
			return c.result
		})
		if ran != c.runs || !errors.Is(err, c.result) {
			t.Errorf("call %d: ran is %v, with %v", i, ran, err)
		}
	}
}

func TestTidyIsBoundedAndSeldom(t *testing.T) {
	s := open(t, t.TempDir())
	result := s.BaseResult(strings.Repeat("a", 64))
	must(t, os.MkdirAll(filepath.Dir(result), 0o700))
	t.Setenv("CORDON_MAX_SIZE", "lots")
	if s.Tidy() == nil {
		t.Error("a size that is none was taken")
	}
	t.Setenv("CORDON_MAX_SIZE", "1K")
	for _, stays := range []bool{false, true} {
		must(t, os.WriteFile(result, make([]byte, 8<<10), 0o600))
		must(t, s.Tidy())
		if _, err := os.Stat(result); (err == nil) != stays {
			t.Errorf("stays is not %v: %v", stays, err)
		}
	}
}
