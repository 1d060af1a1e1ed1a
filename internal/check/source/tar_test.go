package source

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// unpack checks the order of a commit's tar, and has the tar program unpack it.
func unpack(t *testing.T, c *Commit) dir {
	t.Helper()
	var archive bytes.Buffer
	must(t, c.WriteTar(t.Context(), &archive))
	noSecrets(t, "the tar", archive.String())
	folders := map[string]bool{".": true}
	for r := tar.NewReader(bytes.NewReader(archive.Bytes())); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		name := path.Clean(h.Name)
		if folders[name] = h.Typeflag == tar.TypeDir; !folders[path.Dir(name)] {
			t.Errorf("%q comes before its folder", name)
		}
	}
	to := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "tar", "-x", "-p", "-f", "-", "-C", to)
	cmd.Stdin = &archive
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	return dir(to)
}

func TestWriteTar(t *testing.T) {
	for _, format := range []string{sha1Format, sha256Format} {
		t.Run(format, func(t *testing.T) {
			isolate(t)
			d := newRepo(t, "--object-format="+format)
			shared := strings.Repeat("a line that makes a delta worthwhile\n", 5000)
			base := d.commit(t, "big", shared+"only in the base", "private", "private")
			d.git(t, "switch", "-c", "pull")
			d.git(t, "rm", "private")
			files := map[string]string{
				"big": shared, "test/a.js": "test", "version": "$Format:%H$", "empty": "", "run": "#!/bin/sh\n", "dos": "a\r\n",
				"odd \xff\n\t\"é": "odd", strings.Repeat("long-name/", 40) + "file": "long", "-dash": "dash", "test.js": "sorts between",
			}
			for name, content := range files {
				d.write(t, name, content)
			}
			must(t, os.Chmod(d.path("run"), 0o700))
			must(t, os.Symlink("../elsewhere/"+strings.Repeat("x", 200), d.path("link")))
			d.git(t, "add", "-A")
			d.write(t, ".gitattributes", "test/ export-ignore\nversion export-subst\ndos text\n")
			d.git(t, "add", ".gitattributes")
			d.git(t, "update-index", "--add", "--cacheinfo", "160000,"+base+",vendor/module")
			d.git(t, "commit", "-m", "the subject")
			head := d.git(t, "rev-parse", "HEAD")
			d.git(t, "replace", head, base)
			d.git(t, "gc")
			t.Setenv("GIT_NO_REPLACE_OBJECTS", "1")
			objects := strings.Fields(d.git(t, "rev-list", "--objects", "--no-object-names", "--no-walk", head))
			slices.Sort(objects)
			must(t, os.Unsetenv("GIT_NO_REPLACE_OBJECTS"))

			for _, target := range []string{string(d), "file://" + string(d)} {
				c := fetch(t, Request{Target: target, Head: "pull", Base: "main"}).Head
				out := unpack(t, c)
				for name, want := range files {
					if got, err := os.ReadFile(out.path(name)); err != nil || string(got) != want {
						t.Errorf("%q: got %.40q, %v", name, got, err)
					}
				}
				for name, want := range map[string]string{"run": "-rwxr-xr-x", "big": "-rw-r--r--", "vendor/module": "drwxr-xr-x", "link": "L"} {
					if info, err := os.Lstat(out.path(name)); err != nil || !strings.HasPrefix(info.Mode().String(), want) {
						t.Errorf("%s: got %v, %v; want %s", name, info, err, want)
					}
				}
				if diff := cmp.Diff([]string{"vendor/module"}, c.Submodules()); diff != "" {
					t.Error(diff)
				}
				for command, want := range map[string]string{
					"rev-parse HEAD": head, "log --format=%s": "the subject", "status --porcelain": "", "remote": "", "fsck": "",
					"ls-files --stage": d.git(t, "ls-files", "--stage"),
					"cat-file --batch-all-objects --batch-check=%(objectname)": strings.Join(objects, "\n"),
				} {
					if got := out.git(t, strings.Fields(command)...); got != want {
						t.Errorf("git %s: got %q, want %q", command, got, want)
					}
				}

				// An unpacker that drops times costs only speed, and an edit still shows.
				must(t, os.Chtimes(out.path("big"), time.Time{}, time.Now()))
				out.write(t, "test/a.js", "edit")
				if got := out.git(t, "status", "--porcelain"); got != " M test/a.js" {
					t.Errorf("after an edit, git status gave %q", got)
				}

				r, w := io.Pipe()
				must(t, r.Close())
				if err := c.WriteTar(t.Context(), w); !errors.Is(err, io.ErrClosedPipe) {
					t.Errorf("got %v, want the writer's error", err)
				}
			}
		})
	}
}

func TestWriteTarOfAnEmptyCommit(t *testing.T) {
	isolate(t)
	d := newRepo(t)
	d.commit(t)
	if got := unpack(t, fetch(t, Request{Target: string(d)}).Head).git(t, "status", "--porcelain"); got != "" {
		t.Errorf("git status gave %q", got)
	}
}
