package node

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

func TestTheBaseChoosesRegistriesOnlyIfAllowed(t *testing.T) {
	needNpm(t)
	write(t, filepath.Join(isolate(t), ".npmrc"), "registry=http://127.0.0.1/\n@mine:registry=http://127.0.0.9/")
	const npmrc = "registry=http://127.0.0.2/\n@s:registry=http://127.0.0.3/\n@mine:registry=http://127.0.0.9"
	for file, text := range map[string]string{
		".npmrc":      npmrc,
		PnpmWorkspace: "registries: {default: 'http://127.0.0.2/', '@s': 'http://127.0.0.3/'}",
		".yarnrc":     "registry \"http://127.0.0.2/\"\n\"@s:registry\" \"http://127.0.0.3/\"",
		".yarnrc.yml": "npmRegistryServer: http://127.0.0.2/\nnpmScopes: {s: {npmRegistryServer: 'http://127.0.0.3/'}}",
	} {
		for _, allowed := range []bool{false, true} {
			project := ecosystem.Project{Head: treeOf(), Base: treeOf(file, text), Dir: ".", BaseChoosesRegistry: allowed}
			var yarn *Yarn
			if strings.HasPrefix(file, ".yarnrc") {
				yarn = &Yarn{Project: project, Root: ".", Modern: file == ".yarnrc.yml"}
			}
			recipe, err := newRecipe(t.Context(), project, ".", yarn, nil, lockOf())
			if err != nil {
				t.Fatal(err)
			}
			s := newServer(t, plainHTTP, archive)
			m := mirror.New(s, func(string) bool { return true })
			g := guest{m, recipe.Mirror.Handler(t.Context(), m)}
			var hosts []string
			for _, name := range []string{"a", "@s/a", "@mine/a"} {
				g.get("/" + name + "/-/a-1.0.0.tgz")
				host, _, _ := strings.Cut(strings.Join(s.drain(), ""), "/")
				hosts = append(hosts, host)
			}
			m.Close()
			want, withheld := []string{"127.0.0.2", "127.0.0.3", "127.0.0.9"}, []string(nil)
			if !allowed {
				want, withheld = []string{"127.0.0.1", "", "127.0.0.9"}, []string{"the registry 127.0.0.3 for @s", "the registry 127.0.0.2"}
			}
			if !slices.Equal(hosts, want) || !slices.Equal(recipe.Withheld, withheld) || strings.Contains(g.problems(), "--trust") == allowed {
				t.Errorf("%s, allowed %v: asked %q, withheld %q, problems %q", file, allowed, hosts, recipe.Withheld, g.problems())
			}
		}
	}
}

func TestAScopesOwnRegistryIsGuardedWithoutALogin(t *testing.T) {
	s := newServer(t, plainHTTP, archive)
	g := newGuest(t, s, "registry=http://127.0.0.1/\n@corp:registry=http://127.0.0.2/", nil, "@corp/used")
	for name, want := range map[string]int{"@corp/used": http.StatusOK, "@other/added": http.StatusOK, "@corp/added": http.StatusForbidden} {
		if status, _ := g.get("/" + Package{name, "1.0.0"}.tarballPath()); status != want {
			t.Errorf("%s: got %d", name, status)
		}
	}
	if !slices.Equal(g.Private(), []string{"@corp/used"}) || !slices.Equal(g.Withheld(), []string{"@corp/added"}) {
		t.Errorf("private %q, withheld %q", g.Private(), g.Withheld())
	}
}

func TestARegistryBehindAVariableExcusesAMissingPackage(t *testing.T) {
	home := isolate(t)
	recipe := recipeFor(t, treeOf(), treeOf(".npmrc", "@s:registry=${CORP}"), nil, lockOf())
	if got := recipe.Explain("install", "npm error 404"); !strings.Contains(got, "sets @s:registry with a variable") {
		t.Errorf("got %q", got)
	}
	write(t, filepath.Join(home, ".npmrc"), "@s:registry=http://127.0.0.1/")
	if got := recipe.Explain("install", "npm error 404"); got != "" {
		t.Errorf("with the host's own setting: %q", got)
	}
}
