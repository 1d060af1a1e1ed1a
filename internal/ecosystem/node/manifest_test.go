package node

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestReadManifest(t *testing.T) {
	for text, want := range map[string]struct{ test, dependencies bool }{
		`{}`:                                  {},
		"\ufeff" + `{"scripts":{"test":"x"}}`: {test: true},
		`{"Scripts":{"test":"x"}}`:            {},
		`{"scripts":{"test":1},"dependencies":1}`:                            {},
		`{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}`: {},
		`{"dependencies":{}}`:           {},
		`{"devDependencies":{"a":"1"}}`: {dependencies: true},
		`{"workspaces":["a"]}`:          {dependencies: true},
	} {
		m, err := ReadManifest(t.Context(), treeOf("a/package.json", text), "a")
		if err != nil || m.HasTest() != want.test || m.HasDependencies != want.dependencies {
			t.Errorf("%s: got %+v, %v", text, m, err)
		}
	}
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}": "package.json: line 3: not valid JSON",
		"\n[]":            "package.json: line 2: a JSON array",
		"{}" + strings.Repeat(" ", MaxManifestSize): "over the limit",
	} {
		if m, err := ReadManifest(t.Context(), treeOf("package.json", text), "."); m != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func TestPlatform(t *testing.T) {
	for fields, want := range map[string]bool{
		`{}`: true, `{"os":[]}`: true, `{"os":""}`: true, `{"os":"any"}`: true,
		`{"os":"linux"}`: true, `{"os":"darwin"}`: false,
		`{"os":["darwin","linux"]}`: true, `{"os":["darwin","any"]}`: false,
		`{"os":["!win32"]}`: true, `{"os":["linux","!linux"]}`: false,
		`{"cpu":["` + Arch + `"]}`: true, `{"cpu":["mips"]}`: false,
		`{"libc":["glibc"]}`: true, `{"libc":["musl"]}`: false,
	} {
		var p Platform
		if err := json.Unmarshal([]byte(fields), &p); err != nil || p.Here() != want {
			t.Errorf("%s: got %v, %v", fields, p.Here(), err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(`{"scripts":{"test":"run-s 'a:*' && cd b","a:1":"npm t"},"config":{"a":[1]},"dependencies":{"a":"npm:@b/c@1"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		files := treeOf("package.json", text)
		m, err := ReadManifest(t.Context(), files, ".")
		if err != nil {
			return
		}
		same, err := TestChanged(t.Context(), files, files, []string{"."}, "npm test")
		added, _ := TestChanged(t.Context(), files, treeOf(), []string{"."}, "npm test")
		if err != nil || same || (m.HasTest() && !added) {
			t.Fatalf("changed from itself: %v, %v; from nothing: %v", same, err, added)
		}
	})
}
