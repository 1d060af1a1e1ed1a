package cargo

import (
	"context"
	"strings"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/treetest"
	"cordon/internal/testbed"
)

func TestPlan(t *testing.T) {
	files := testbed.Files{
		"config.toml":      "[registries.ours]\nindex = 'sparse+https://own.test/index/'\n[registries.unused]\nindex = 'sparse+https://other.test/'\n",
		"credentials.toml": "[registries.ours]\ntoken = 'hunter2'\n",
	}
	home := t.TempDir()
	files.Write(t, home)
	t.Setenv("CARGO_HOME", home)
	for spelling, tree := range treetest.Of(
		"Cargo.toml", "[workspace]\nmembers = ['a']\n", "rust-toolchain.toml", "[toolchain]\nchannel = '1.80'\n",
		"a/Cargo.toml", "[package]\nname = 'a'\n[dependencies]\nx = {package = 'real', version = '1'}\nown = {version = '1', registry = 'ours'}\n[[bench]]\nname = 'b'\n",
		"a/src/lib.rs", "", "a/src/other.rs", "", "a/benches/b.rs", "",
		"Cargo.lock", "[[package]]\nname = 'a'\nversion = '0.1.0'\n[[package]]\nname = 'real'\nversion = '1.0.0'\nsource = 'registry+https://forge.test/rust-lang/crates.io-index'\nchecksum = '0a'\n"+
			"[[package]]\nname = 'g'\nversion = '2.0.0'\nsource = 'git+https://token@forge.test/g'\n",
		".github/workflows/ci.yml", "on: push\njobs: {test: {steps: [{run: cargo +stable test --all-features}]}}\n",
	).Spellings() {
		project, fits := tree.Project(), []bool(nil)
		project.Provide = func(_ context.Context, need ecosystem.Need) (ecosystem.Provided, error) {
			fits = []bool{need.Fits[0]("1.80.1"), need.Fits[0]("1.81.0")}
			return ecosystem.Provided{}, nil
		}
		recipe, err := Plan(t.Context(), project)
		testbed.Must(t, err)
		listed, _ := recipe.Inventory.List(t.Context(), nil)
		testbed.Equal(t, spelling, []any{recipe.Test.Command, fits, string(recipe.Guest.Files["targets"]), recipe.Install.Obstacles, listed}, []any{
			"cargo test --no-fail-fast --workspace --all-features", []bool{true, false}, "./a/benches/b.rs\n./a/src/lib.rs\n",
			[]string{`the crate "g" comes from git, and only registries are in reach`},
			[]ecosystem.Dependency{
				{Name: "real", Version: "1.0.0", Direct: true, Digest: "sha256-0a", Script: ecosystem.NoScript},
				{Name: "g", Version: "2.0.0", Source: "git+https://forge.test/g", Foreign: "it comes from git or from another registry", Script: ecosystem.NoScript},
			},
		})
		settings := string(recipe.Guest.Files["cargo/config.toml"])
		if testbed.Contains(t, settings, `replace-with = "cordon-ours"`); strings.Contains(settings, "hunter2") || strings.Contains(settings, "other.test") {
			t.Errorf("the guest gets:\n%s", settings)
		}
	}
}

func TestAddresses(t *testing.T) {
	for name, want := range map[string]string{"a": "1/a", "ab": "2/ab", "abc": "3/a/abc", "Abcde": "Ab/cd/Abcde"} {
		testbed.Equal(t, name, indexPath(name), want)
		testbed.Equal(t, "served", requestPath.MatchString("/crates-io/"+want), true)
	}
	for _, path := range []string{"/crates-io/../a", "/crates-io/crates/a/../download", "/crates-io/crates/a/1?x/download"} {
		testbed.Equal(t, path, requestPath.MatchString(path), false)
	}
}
