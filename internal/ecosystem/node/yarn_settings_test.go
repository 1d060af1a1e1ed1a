package node

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestYarnCredentialsGoOnlyWhereTheirFileSays(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("MY_TOKEN", "t")
	err := os.WriteFile(filepath.Join(home, ".yarnrc.yml"), []byte("\ufeff"+strings.ReplaceAll(`npmAuthToken: unbound
npmScopes:
  a: {npmRegistryServer: "https://a.invalid/npm", npmAuthToken: "${MY_TOKEN:-none}"}
  b: {npmAuthToken: unbound}
npmRegistries:
  //c.invalid: {npmAuthIdent: "u:p"}
`, "\n", "\r\n")), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	got, err := (&Yarn{Modern: true}).hostSettings()
	if want := (npmrc{"@a:registry": "https://a.invalid/npm", "//a.invalid/npm/:_authToken": "t", "//c.invalid/:_auth": "dTpw"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("%v, %v", got, err)
	}
}

func TestYarnVariablesChooseTheRegistry(t *testing.T) {
	write(t, filepath.Join(isolate(t), ".yarnrc"), `registry "https://file.invalid"`)
	want := func(modern bool, want npmrc) {
		t.Helper()
		if got, err := (&Yarn{Modern: modern}).hostSettings(); err != nil || !maps.Equal(got, want) {
			t.Errorf("modern %v: %v, %v", modern, got, err)
		}
	}
	t.Setenv("YARN_NPM_AUTH_TOKEN", "t")
	want(false, npmrc{"registry": "https://file.invalid"})
	want(true, npmrc{})
	t.Setenv("YARN_REGISTRY", "https://one.invalid")
	t.Setenv("YARN_NPM_REGISTRY_SERVER", "https://two.invalid")
	want(false, npmrc{"registry": "https://one.invalid"})
	want(true, npmrc{"registry": "https://two.invalid", "//two.invalid/:_authToken": "t"})
}

func FuzzYarnSettings(f *testing.F) {
	f.Add([]byte("\"@a:registry\" \"https://a.invalid\"\nnpmScopes: {a: {npmRegistryServer: \"${A:-b}\"}}\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var s YarnSettings
		_, _ = s.parse(".yarnrc", text), s.parse(".yarnrc.yml", text)
		for _, modern := range []bool{false, true} {
			for key, value := range s.asNpmrc(modern, withFallbacks) {
				if value == "" {
					t.Errorf("%q would hide npm's setting", key)
				}
			}
		}
	})
}
