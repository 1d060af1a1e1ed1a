package testout

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheHookNarrowsOnlyAVitestThatChoosesNoFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o600) }
	err := errors.Join(os.Mkdir(filepath.Join(dir, "vitest"), 0o700), write("vitest/vitest.mjs", []byte("console.log(...process.argv)")),
		write("hook.cjs", Hook), write(HookOnly, []byte(`["a.test.ts"]`)))
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]bool{"run --coverage": true, "run unit/": false, "run --shard=1/2": false} {
		node := exec.CommandContext(t.Context(), "node", append([]string{"--require=./hook.cjs", "vitest/vitest.mjs"}, strings.Fields(args)...)...)
		node.Dir = dir
		if out, err := node.CombinedOutput(); err != nil || strings.Contains(string(out), " a.test.ts ") != want {
			t.Errorf("vitest %s: %v: %s", args, err, out)
		}
	}
}
