package node

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
)

func TestOnlyTheBaseChoosesRegistriesAndOnlyTheHostCredentials(t *testing.T) {
	needNpm(t)
	write(t, filepath.Join(isolate(t), ".npmrc"), "registry=http://127.0.0.1/host\n//127.0.0.1/:_authToken=${TOKEN}")
	t.Setenv("TOKEN", "SECRET")
	base := treeOf(".npmrc", "@base:registry=http://127.0.0.2/\n//127.0.0.2/:_authToken=${TOKEN}\n@var:registry=http://127.0.0.3/${TOKEN}\nproxy=http://127.0.0.4")
	head := treeOf(".npmrc", "registry=http://127.0.0.5/\n@head:registry=http://127.0.0.5/")
	used := []Locked{from("r.test", "a"), from("r.test", "@base/a"), from("r.test", "@var/a")}
	disguised := Locked{Package: Package{"a", "2.0.0"}, Source: "https://r.test/b/-/b-1.0.0.tgz"}
	recipe := recipeFor(t, head, base, append(used, from("127.0.0.5", "@head/a"), disguised), lockOf(used...))

	s := newServer(t, plainHTTP, archive)
	m := mirror.New(s, func(pkg string) bool { return recipe.Mirror.BaseUses[pkg] })
	defer m.Close()
	g := guest{m, recipe.Mirror.Handler(t.Context(), m)}
	for asked, want := range map[string]string{
		"/a/-/a-1.0.0.tgz":       "127.0.0.1/host/a/-/a-1.0.0.tgz Bearer SECRET",
		"/b/-/b-1.0.0.tgz":       "127.0.0.1/host/b/-/b-1.0.0.tgz",
		"/@base/a/-/a-1.0.0.tgz": "127.0.0.2/@base/a/-/a-1.0.0.tgz",
		"/@var/a/-/a-1.0.0.tgz":  "127.0.0.1/host/@var/a/-/a-1.0.0.tgz Bearer SECRET",
		"/@head/a/-/a-1.0.0.tgz": "127.0.0.1/host/@head/a/-/a-1.0.0.tgz",
	} {
		g.get(asked)
		if seen := s.drain(); !slices.Equal(seen, []string{want}) {
			t.Errorf("%s: the registry saw %q, want %q; problems %q", asked, seen, want, g.problems())
		}
	}
	w := httptest.NewRecorder()
	g.handler.ServeHTTP(w, httptest.NewRequest(http.MethodPut, "/a", nil))
	if seen := s.drain(); w.Code != http.StatusMethodNotAllowed || seen != nil {
		t.Errorf("a PUT got %d, and the registry saw %q", w.Code, seen)
	}
}

func TestEveryRegistryOfTheHeadIsTheMirror(t *testing.T) {
	head := treeOf(".npmrc", "@a:registry=x\n\"@b\\u0000:registry\"=x\nscript-shell=x")
	var keys []string
	for key, value := range recipeFor(t, head, nil, nil, nil).Install.Env {
		if value == MirrorURL {
			keys = append(keys, key)
		}
	}
	if slices.Sort(keys); !slices.Equal(keys, []string{"npm_config_@a:registry", "npm_config_registry"}) {
		t.Errorf("got %q", keys)
	}
}

func TestBaseUses(t *testing.T) {
	manifest := treeOf("package.json", `{"dependencies":{"a":"^1","alias":"npm:@s/b@2","c":"file:c","d":"owner/d"},"devDependencies":{"e":"latest"}}`)
	lock := lockOf(from("r.test", "locked"), Locked{Package: Package{"bare", "1.0.0"}}, Locked{Package: Package{"git", "1.0.0"}, Source: "git+ssh://f.test/git"})
	broken := func(context.Context, ecosystem.Tree) ([]Locked, error) {
		return nil, &ecosystem.FileError{Path: "lock", Err: errors.New("broken")}
	}
	for name, c := range map[string]struct {
		base    ecosystem.Tree
		read    ReadLock
		want    []string
		warning string
	}{
		"lockfile":    {manifest, lock, []string{"bare", "locked"}, ""},
		"no lockfile": {manifest, lockOf(), []string{"@s/b", "a", "e"}, ""},
		"no project":  {treeOf(), lockOf(), nil, ""},
		"no base":     {nil, nil, nil, ""},
		"broken":      {manifest, broken, nil, "lock: broken"},
	} {
		recipe := recipeFor(t, treeOf(), c.base, []Locked{{Package: Package{"added", "1.0.0"}}}, c.read)
		got, warnings := slices.Sorted(maps.Keys(recipe.Mirror.BaseUses)), strings.Join(recipe.Warnings, "\n")
		if !slices.Equal(got, c.want) || (warnings == "") != (c.warning == "") || !strings.Contains(warnings, c.warning) {
			t.Errorf("%s: got %q, warnings %q", name, got, warnings)
		}
	}
}

func TestSourcesAreNamed(t *testing.T) {
	recipe := recipeFor(t, treeOf(), treeOf(), []Locked{
		from("r.test", "a"), from("new.test", "b"),
		{Package: Package{"c", "1.0.0"}, Source: "file:c.tgz"},
		{Package: Package{"d", "1.0.0"}, Source: "git+https://SECRET@f.test/d#abc"},
		{Package: Package{"e", "1.0.0"}, Source: "git+https://f.test/e#abc", Elsewhere: true},
	}, lockOf(from("r.test", "a")))
	if diff := cmp.Diff([]string{"d comes from git+https://f.test/d#abc, and no lockfile pins it to a full commit"}, recipe.Install.Obstacles); diff != "" {
		t.Error(diff)
	}
	if len(recipe.Warnings) != 1 || !strings.Contains(recipe.Warnings[0], "names new.test, and") || recipe.Install.Packages != 4 {
		t.Errorf("%d packages, warnings %q", recipe.Install.Packages, recipe.Warnings)
	}
}

func TestNodeIsNeeded(t *testing.T) {
	if recipe := recipeFor(t, treeOf(), nil, nil, nil); recipe.Guest.Env["npm_config_nodedir"] != "/node" || recipe.Install.Obstacles != nil {
		t.Errorf("with node: %+v", recipe)
	}
	recipe, err := NewRecipe(t.Context(), ecosystem.Project{Head: treeOf()}, ".", nil, nil)
	if err != nil || len(recipe.Install.Obstacles) != 1 || !strings.Contains(recipe.Install.Obstacles[0], "no node") || recipe.Install.Remedies[0] != ecosystem.InstallToolchain {
		t.Errorf("without: %+v, %v", recipe, err)
	}
}
