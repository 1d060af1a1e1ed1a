package bun

import (
	"fmt"
	"strings"
	"testing"

	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

func TestPlan(t *testing.T) {
	const lock = `{
  "packages": {
    "@s/a": ["@s/a@1.0.0", "https://own.test/@s/a/-/a-1.0.0.tgz", {}, "sha512-AA=="],
    "mac": ["mac@2.0.0", "", { "os": "darwin" }, "sha512-BB=="],
    "w": ["w@workspace:w"],
  },
}`
	for spelling, tree := range treetest.Of("package.json", `{"packageManager": "bun@1.2.3", "dependencies": {"@s/a": "1"}}`, "bun.lock", lock, "a.test.ts", "").Spellings() {
		project := tree.Project()
		project.Prefixes = map[string]string{"node": "/node"}
		recipe, err := Plan(t.Context(), project)
		testbed.Must(t, err)
		testbed.Equal(t, spelling, []any{recipe.Test.Command, recipe.Install.Packages, recipe.Inventory.File, recipe.Mirror.Provided[0].Version}, []any{"bun test", 1, "bun.lock", "1.2.3"})
		testbed.Contains(t, string(recipe.Guest.Files["bun.lock"]), `["@s/a@1.0.0", "http://npm.cordon.internal/@s/a/-/a-1.0.0.tgz", {}`, "/mac/-/mac-2.0.0.tgz")
	}
	_, err := Plan(t.Context(), treetest.Of("package.json", "{}", "bun.lock", strings.Repeat("[", 1<<20)).Project())
	testbed.Contains(t, fmt.Sprint(err), "bun.lock: it is nested more than 64 deep")
}
