package wire

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

const secret, nearMiss = "canary-0123456789", "canary-0123456788"

var needle = NewNeedle(secret, len("canary-"))

func TestNeedleAcrossReads(t *testing.T) {
	for size := len(secret); size < 3*len(secret); size++ {
		for offset := range 2 * size {
			for value, want := range map[string]bool{secret: true, "canary-" + secret + "x": true, nearMiss: false, secret[:len(secret)-1]: false} {
				for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
					got, err := needle.In(split(strings.NewReader(strings.Repeat("c", offset)+value)), make([]byte, size))
					if got != want || err != nil {
						t.Fatalf("%q at %d, with a buffer of %d: got %v, %v", value, offset, size, got, err)
					}
				}
			}
		}
	}
}

func TestAFailedSearchIsNotAClearOne(t *testing.T) {
	if _, err := needle.In(iotest.ErrReader(fs.ErrPermission), make([]byte, 64)); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a failed read gave %v", err)
	}
	if _, err := needle.In(strings.NewReader(secret), make([]byte, len(secret)-1)); err == nil {
		t.Error("a short buffer gave no error")
	}
	if _, err := (Needle{}).InFile("needle.go", 0, make([]byte, 64)); err == nil {
		t.Error("the zero needle gave no error")
	}
	if _, err := needle.InFile(filepath.Join(t.TempDir(), "missing"), 0, make([]byte, 64)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestNeedleInFile(t *testing.T) {
	for value, want := range map[string]bool{secret: true, nearMiss: false} {
		t.Chdir(t.TempDir())
		if err := errors.Join(os.WriteFile("file", []byte(value), 0o600), os.Symlink(value, "link"), os.Mkdir(value, 0o700), os.Symlink("file", "alias")); err != nil {
			t.Fatal(err)
		}
		for path, kind := range map[string]fs.FileMode{"file": 0, "link": fs.ModeSymlink, value: fs.ModeDir} {
			if got, err := needle.InFile(path, kind, make([]byte, 64)); got != want || err != nil {
				t.Errorf("%s with %s: got %v, %v", path, value, got, err)
			}
		}
		for path, kind := range map[string]fs.FileMode{"alias": fs.ModeSymlink, "file": fs.ModeNamedPipe} {
			if got, err := needle.InFile(path, kind, make([]byte, 64)); got || err != nil {
				t.Errorf("%s was opened as a %v: got %v, %v", path, kind, got, err)
			}
		}
	}
}

func TestNeedleTravelsWithoutTheSecret(t *testing.T) {
	sent, err := json.Marshal(needle)
	var got Needle
	if err = errors.Join(err, json.Unmarshal(sent, &got)); err != nil || got != needle || strings.Contains(string(sent), secret[len(needle.Prefix):]) {
		t.Errorf("sent %s: %v", sent, err)
	}
}
