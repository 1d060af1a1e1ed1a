package hostroot

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/microvm/kept"
	"cordon/internal/testbed"
)

// content has erofs-utils check and unpack the tree, and prints each file.
func content(t *testing.T, tree *Tree) string {
	t.Helper()
	whole, err := io.ReadAll(io.NewSectionReader(tree, 0, tree.Size()))
	testbed.Must(t, err)
	if strings.Contains(string(whole), "secret") {
		t.Error("the disk holds a secret")
	}
	cmd := exec.Command("sh", "-ec", "fsck.erofs --extract=out disk; cd out; find . ! -type d | sort | while read -r f; do echo $f $(readlink $f || tail -c 9 $f); done")
	cmd.Dir = t.TempDir()
	testbed.Must(t, os.WriteFile(cmd.Dir+"/disk", whole, 0o600))
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return strings.ReplaceAll(strings.TrimSpace(string(said)), "\n", ", ")
}

func TestTheTreeFollowsTheHost(t *testing.T) {
	host, cache := t.TempDir(), kept.Folder{Path: t.TempDir(), Drafts: t.TempDir()}
	testbed.Files{
		"tool/a/b/long": strings.Repeat("x", 9000) + "long one", "tool/short": "short", "single": "single",
		"tool/etc/npmrc": "secret", "tool/private": "secret", "tool/closed/secret": "secret", "beside": "secret", "tool/.env": "secret",
	}.Write(t, host)
	testbed.Must(t, errors.Join(os.Chmod(host+"/tool/private", 0o640), os.Chmod(host+"/tool/closed", 0o750), os.Symlink("../beside", host+"/tool/link")))
	open := func() *Tree {
		tree, err := Open(cache, []engine.Bind{{Host: host + "/tool", Guest: "/opt"}, {Host: host + "/single", Guest: "/s"}}, []string{"/opt/etc", "/opt/.env"})
		testbed.Must(t, err)
		return tree
	}
	first := open()
	if got, want := content(t, first), "./0/.env, ./0/a/b/long xlong one, ./0/link ../beside, ./0/private, ./0/short short, ./1 single"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	last.Tree = nil
	testbed.Must(t, os.Remove(cache.Drafts))
	if open().Digest != first.Digest {
		t.Error("an unchanged host was listed anew")
	}
	testbed.Must(t, os.Mkdir(cache.Drafts, 0o700))

	testbed.Files{"tool/a/b/new": "new"}.Write(t, host)
	second := open()
	if got := content(t, second); !strings.Contains(got, "./0/a/b/new new") || second.Digest == first.Digest {
		t.Errorf("after a file was added: %s", got)
	}
	testbed.Files{"tool/short": "rewritten"}.Write(t, host)
	if _, err := io.ReadAll(io.NewSectionReader(second, 0, second.Size())); err == nil || !strings.Contains(err.Error(), "short has changed") {
		t.Errorf("reading a file that was rewritten in place: %v", err)
	}
	if got := content(t, open()); !strings.Contains(got, "./0/short rewritten") {
		t.Errorf("after that: %s", got)
	}
	testbed.Must(t, errors.Join(os.WriteFile(host+"/tool/private", []byte("public"), 0), os.Chmod(host+"/tool/private", 0o644)))
	if got := content(t, open()); !strings.Contains(got, "./0/private public") {
		t.Errorf("after a file was made public: %s", got)
	}
}
