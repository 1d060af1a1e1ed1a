package ecosystem

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
)

// oneFile is a tree that gives the same answer for every path.
type oneFile struct {
	text string
	err  error
}

func (f oneFile) Has(string) bool { return f.err == nil }
func (f oneFile) ReadFile(context.Context, string, int64) ([]byte, error) {
	return []byte(f.text), f.err
}

func TestRead(t *testing.T) {
	parse := func(text []byte) error {
		if !strings.HasPrefix(string(text), "ok") {
			return errors.New("not ok")
		}
		return nil
	}
	for _, c := range []struct {
		file  oneFile
		found bool
		want  string
	}{
		{oneFile{text: "\ufeffok"}, true, ""},
		{oneFile{text: "ok\n<<<<<<< HEAD\n"}, true, ""},
		{oneFile{text: "no <<<<<<< HEAD"}, true, "a/b: not ok"},
		{oneFile{text: "no\n<<<<<<< HEAD\n"}, true, "a/b: it has merge conflict markers"},
		{oneFile{text: "no\r\n<<<<<<<\r\n"}, true, "a/b: it has merge conflict markers"},
		{oneFile{err: fs.ErrNotExist}, false, ""},
		{oneFile{err: errors.New("git failed")}, false, "git failed"},
	} {
		found, err := Read(t.Context(), c.file, "a/b", 100, parse)
		_, blamesFile := errors.AsType[*FileError](err)
		if found != c.found || (err == nil) != (c.want == "") || (err != nil && (!strings.HasPrefix(err.Error(), c.want) || blamesFile != found)) {
			t.Errorf("%+v: got %v, %v", c.file, found, err)
		}
	}
}

func TestQuoteMakesOneWord(t *testing.T) {
	for _, text := range []string{"./node_modules/@a/b", "", "a b", "a'b", "'", `a\`, "a\n", "$(echo x)", "`echo x`", "$0", "a; echo x", "*", "~", "#", "{a,b}", "é"} {
		shell := exec.CommandContext(t.Context(), "sh", "-c", `printf '<%s>' `+Quote(text)+" end")
		if out, err := shell.Output(); err != nil || string(out) != "<"+text+"><end>" {
			t.Errorf("%q reached the command as %q, %v", text, out, err)
		}
	}
	if got := Quote("./node_modules/@a/b"); got != "./node_modules/@a/b" {
		t.Errorf("an ordinary path became %s", got)
	}
}
