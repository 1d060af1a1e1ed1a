package settings

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

const sample = `install: make deps
build: |
  make one
  make two
test: make größe
workdir: packages/api
env:
  TZ: UTC
  VERSION: 1.10
  EMPTY:
allow:
  - "@npm"
  - cdn.test
allow_build: ["*.files.test"]
trust_packages: "@corp/*"
cpus: 2
memory: 1G
disk: 3G
processes: 100
output: 8M
timeout: 10m
image: node:22
artifacts: coverage
omit: [docs]
history: yes
compare: true
ecosystem: Go
results: out/*.xml
fail_on: advisory
accept: [flaky, "new-network:a.test"]
private_packages: [acme-*]
public_packages: "*"
`

var everything = Settings{
	Install: new("make deps"), Build: new("make one\nmake two"), Test: new("make größe"), Workdir: "packages/api",
	Env:   map[string]string{"TZ": "UTC", "VERSION": "1.10", "EMPTY": ""},
	Allow: []string{"@npm", "cdn.test"}, AllowBuild: []string{"*.files.test"}, TrustPackages: []string{"@corp/*"},
	CPUs: 2, MemoryMiB: 1024, DiskMiB: 3072, Processes: 100, OutputMiB: 8, Timeout: Duration(10 * time.Minute),
	Image: "node:22", Artifacts: []string{"coverage"}, Omit: []string{"docs"}, History: new(true), Compare: new(true),
	Ecosystem: "go", Results: []string{"out/*.xml"}, FailOn: []string{"advisory"}, Accept: []string{"flaky", "new-network:a.test"}, PrivatePackages: []string{"acme-*"}, PublicPackages: []string{"*"},
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var file []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		file = order.AppendUint16(file, unit)
	}
	return string(file)
}

func TestTheSampleHasEveryKey(t *testing.T) {
	for _, key := range Keys {
		if !regexp.MustCompile("(?m)^" + key.Name + ":").MatchString(sample) {
			t.Errorf("%s is missing", key.Name)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	for name, file := range map[string]string{
		"as is":            sample,
		"CRLF":             with("\n", "\r\n"),
		"CR":               with("\n", "\r"),
		"BOM":              "\ufeff" + sample,
		"UTF-16LE":         inUTF16(binary.LittleEndian, "\ufeff"+with("\n", "\r\n")),
		"UTF-16BE":         inUTF16(binary.BigEndian, "\ufeff"+sample),
		"letter case":      with("test:", "Test:", "env:", "ENV:", "allow_build", "Allow-Build", "1G", "1g", "10m", "10M"),
		"blank lines":      "\n\n" + with("\ncpus", "\n\n  \n# limits\ncpus") + "\n\n",
		"no last newline":  strings.TrimSpace(sample),
		"spelled units":    with("1G", "1 GB", "10m", "10 min"),
		"tab after colon":  with(": ", ":\t"),
		"document markers": "---\n" + sample + "---\n",
		"quoted":           with("cpus: 2", `"cpus": '2' # cores`),
		"variables listed": with("TZ: UTC", "- TZ=UTC", "VERSION: 1.10", "- VERSION=1.10", "EMPTY:", "- EMPTY="),
	} {
		got, err := Parse([]byte(file))
		if diff := cmp.Diff(everything, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestSmallFiles(t *testing.T) {
	for file, want := range map[string]Settings{
		"":                           {},
		"# nothing\n":                {},
		"test:\nallow: []\n":         {},
		`build: ""`:                  {Build: new("")},
		`test: "false"`:              {Test: new("false")},
		"test: 'grep a\u00a0b'":      {Test: new("grep a\u00a0b")},
		`test: true`:                 {Test: new("true")},
		`test: "! grep x y"`:         {Test: new("! grep x y")},
		"build: &m make\ntest: *m\n": {Build: new("make"), Test: new("make")},
	} {
		if got, err := Parse([]byte(file)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: got %+v, %v", file, got, err)
		}
	}
}

func TestMistakesNameLineAndCause(t *testing.T) {
	for mistake, want := range map[string]string{
		"tset: x":                   `line 2: unknown key "tset"; the nearest known one is "test"`,
		"trustPackages: x":          `line 2: .*nearest known one is "trust_packages"`,
		"CPUs: 2":                   `line 2: the key "cpus" is there twice`,
		"image: x y":                `line 2: image: .*not one word`,
		"memory: 4096":              `line 2: memory: "4096" .*unit`,
		"timeout: 10":               `line 2: timeout: "10" .*unit`,
		"test: [a, b]":              `line 2: test: expected a plain value`,
		"test: ! grep x y":          `line 2: test: .*! in quotes`,
		"test: !grep x y":           `line 2: test: .*! in quotes`,
		"build: false":              `line 2: build: .*write build: ""`,
		"test: make gr\xf6\xdfe":    `line 2: test: .*UTF-8`,
		"test: make\u00a0all":       `line 2: test: .*no-break space`,
		"test:\u00a0make\ndisk: 1G": `line \d: .*no-break space`,
		"```":                       `line 2: .*code fence`,
		"test: echo a: b":           `line 2: .*": " in quotes`,
		`workdir: "a\packages"`:     `line 2: .*single quotes`,
		"test: \"open\ndisk: 1G":    `line \d: .*quoted scalar from line 2`,
		"test: a\x00":               `line 2: .*NUL`,
		"test: é\x01":               `line 2: .*control char`,
		"allow:\n  - @npm":          `line 3: .*quotes, as in "@npm"`,
		"allow: [a.test, @npm]":     `line 2: .*quotes, as in "@npm"`,
		"allow:\n  - *.a.test":      `line 3: .*@ or \* in quotes`,
		"allow:\n\t- a.test":        `line 3: .*spaces, not tabs`,
		"allow:\n- a\n- http://b":   `line 4: allow: .*without a scheme`,
		"allow: a.test, b.test":     `line 2: allow: .*not one entry`,
		"env:\n  A: 1\n  A: 2":      `line 4: env: .*"A" is there twice`,
		"env:\n  A=B: 1":            `line 3: env: write`,
		"env:\n  A: [1]":            `line 3: env: expected a plain value`,
		"---\ntest: x":              `line 2: a second document`,
	} {
		_, err := Parse([]byte("cpus: 1\n" + mistake + "\n"))
		if err == nil || !regexp.MustCompile("^"+want).MatchString(err.Error()) {
			t.Errorf("%q: got %v, want %s", mistake, err, want)
		}
	}
}

func TestHostileFilesAreRefused(t *testing.T) {
	laughs := "allow: &a0 [x]\nallow_build:\n"
	for i := range 50 {
		laughs += fmt.Sprintf("- &a%d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	repeated := func(n int) string {
		return "test: &a " + strings.Repeat("x", 64<<10) + "\ntrust_packages: [" + strings.Repeat("*a,", n) + "]"
	}
	full := "#" + strings.Repeat("x", MaxFileSize-1)
	for _, c := range []struct{ file, want string }{
		{full, ""},
		{full + "x", "larger than the limit"},
		{repeated(2), ""},
		{repeated(20_000), "aliases written out"},
		{laughs, "plain value"},
		{"allow: &a [*a]", "line 1"},
		{"allow: " + strings.Repeat("[", 100_000), "depth"},
		{"allow:\n" + strings.Repeat("- ", 100_000), "depth"},
		{"- a", "key: value"},
		{inUTF16(binary.LittleEndian, sample), "save the file as UTF-8"},
	} {
		_, err := Parse([]byte(c.file))
		if (err == nil) != (c.want == "") || (err != nil && (!strings.Contains(err.Error(), c.want) || len(err.Error()) > 300)) {
			t.Errorf("%.40q: got %.300v, want %q", c.file, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("env: &a {A: *a}\n? [x]\n: !y z\n---\n\t@"))
	located := regexp.MustCompile(`^line [1-9]\d*: `)
	f.Fuzz(func(t *testing.T, file []byte) {
		s, err := Parse(file)
		if err != nil && len(file) <= MaxFileSize && !located.MatchString(err.Error()) {
			t.Fatalf("no line in %q", err)
		}
		s = Defaults().Override(s)
		if !fs.ValidPath(s.Workdir) || s.CPUs < 1 || s.MemoryMiB < 64 || s.DiskMiB < 8 || s.OutputMiB < 1 || s.Processes < 16 || s.Timeout <= 0 {
			t.Fatalf("accepted %+v", s)
		}
	})
}
