package node

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestParseNpmrc(t *testing.T) {
	for text, want := range map[string]npmrc{
		"\ufeff a = b \r\n\r\n; c=d\n # e=f": {"a": "b"},
		"# comment\ra=b":                     {"a": "b"},
		"a=1\na=2\nflag\nempty=":             {"a": "2", "flag": "true", "empty": ""},
		"a[]=1\na[]=2":                       {"a": "1\n2"},
		"//h:1/:_auth=eA== ; comment":        {"//h:1/:_auth": "eA=="},
		`a=b\;c\#d\\e\f#g`:                   {"a": `b;c#d\e\f`},
		`"a"="b;\n"` + "\nc='d#e'":           {"a": "b;\n", "c": "d#e"},
		"a=`\nb=\"\"\"\nc=\\\nd=1":           {"a": "`", "b": `"""`, "c": `\`, "d": "1"},
		"a=1\n[DEFAULT]\na=2":                {"a": "1"},
		"[x] y\na=1":                         {"[x] y": "true", "a": "1"},
	} {
		if diff := cmp.Diff(want, parseNpmrc([]byte(text))); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func FuzzNpmrc(f *testing.F) {
	f.Add("a[]='\"x\"'\n[s]\nregistry=http://u:p@h:80/", "v;#\n")
	f.Fuzz(func(t *testing.T, text, value string) {
		quoted, _ := json.Marshal(value)
		if got := parseNpmrc([]byte("k=" + string(quoted)))["k"]; got != value && utf8.ValidString(value) {
			t.Fatalf("%s was read as %q", quoted, got)
		}
		rc := parseNpmrc([]byte(text))
		if diff := cmp.Diff(rc, parseNpmrc([]byte("; comment\r\n"+strings.ReplaceAll(text, "\n", "\r\n")))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestHostConfig(t *testing.T) {
	needNpm(t)
	home := isolate(t)
	write(t, filepath.Join(home, "global"), "registry=http://127.0.0.1:1/\nglobal=global\nuser=global")
	write(t, filepath.Join(home, ".npmrc"), "user=user\nproject=user\n//${HOST}/:_authToken=${TOKEN}\nunset=a${UNSET?}")
	t.Setenv("HOST", "127.0.0.1")
	t.Setenv("TOKEN", "t")
	t.Setenv("NPM_CONFIG_FROM_ENV", "env")
	t.Setenv("npm_config_//127.0.0.2/:_authToken", "u")
	rc, err := hostConfig(t.Context(), npmrc{"project": "${TOKEN}", "from-env": "project"})
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range (npmrc{
		"registry": "http://127.0.0.1:1/", "global": "global", "user": "user", "project": "${TOKEN}", "from-env": "env",
		"//127.0.0.1/:_authToken": "t", "//127.0.0.2/:_authToken": "u", "unset": "a",
	}) {
		if rc[key] != want {
			t.Errorf("%s is %q, want %q", key, rc[key], want)
		}
	}
	if _, err := os.Stat(filepath.Join(home, ".npm", "_logs")); err == nil {
		t.Error("npm left logs in the home folder")
	}
}

func TestHostConfigWithoutNpm(t *testing.T) {
	t.Setenv("PATH", isolate(t))
	if _, err := hostConfig(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "npm config list") {
		t.Errorf("got %v", err)
	}
}
