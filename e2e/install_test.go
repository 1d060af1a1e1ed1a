package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"cordon/e2e/warm"
	"cordon/internal/report"
	"cordon/internal/testbed"
)

// shell runs a script in dir with the tests' own environment, which has Go's caches.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=", "DESTDIR=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func filesUnder(t *testing.T, root string) (found []string) {
	t.Helper()
	testbed.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = append(found, strings.TrimPrefix(path, root+"/"))
		}
		return err
	}))
	return found
}

func TestInstallation(t *testing.T) {
	t.Parallel()
	testbed.Programs(t) // The clone's build finds most of its work in Go's cache.
	dir := publicFolder(t)

	// The origin holds the tree as it is now, committed or not.
	shell(t, testbed.Root(t), `mkdir "$1" && cp -R Makefile go.mod go.sum LICENSE *.md .gitignore cmd internal docs scripts packaging "$1"`, dir+"/origin")
	files{"origin/docs/a folder/picture.png": "deep", "staged/my tools/share/doc/cordon/docs/outdated.md": ""}.Write(t, dir)
	testbed.NewRepo(t, dir+"/origin", nil).Git("tag", "v1.2.3-rc1")
	shell(t, dir, `git clone -q "file://$PWD/origin" clone
		(umask 077; make -C clone install dist DESTDIR="$PWD/staged" PREFIX="/my tools" DIST="$PWD/dist" GZIP_LEVEL=1)
		mkdir tarball links && tar -xf dist/cordon-v1.2.3-rc1-linux-$1.tar.gz --strip-components=1 -C tarball
		dpkg-deb -R dist/cordon_1.2.3~rc1_$1.deb deb
		ln -s "$PWD/tarball/bin/cordon" links/cordon
		rm -r clone/bin origin`, runtime.GOARCH)

	for _, program := range []string{"staged/my tools/bin/cordon", "links/cordon", "deb/usr/bin/cordon"} {
		t.Run(strings.Split(program, "/")[0], func(t *testing.T) {
			w := testbed.NewWorld(t)
			w.Cordon = filepath.Join(dir, program)
			if os.Geteuid() == 0 {
				w.UID = 4242 // Root installs, and others run.
			}
			w.Output(w.Command(w.Cordon, "version")).Want(0, "cordon v1.2.3-rc1")
			equal(t, "output", warm.World(w).Check(report.Passed, bare(w), "--test", "echo ran").Stages[tests].OutputTail, "ran")
		})
	}

	t.Run("action", func(t *testing.T) { testAction(t, dir+"/dist", "v1.2.3-rc1") })
	t.Run("docs", func(t *testing.T) {
		for _, prefix := range []string{"staged/my tools", "tarball", "deb/usr"} {
			shell(t, dir, `diff -r clone/docs "$1/docs"; for page in clone/*.md; do cmp $page "$1/${page#*/}"; done
				test -s "$1/docs/openapi.json"; test -s "$1/docs/a folder/picture.png"; test -z "$(find "$1" ! -perm -o=r)"`, prefix+"/share/doc/cordon")
		}
	})
	t.Run("completions", func(t *testing.T) {
		testbed.Contains(t, strings.Join(filesUnder(t, dir+"/deb/usr/share"), " "),
			"zsh/vendor-completions/_cordon", "fish/vendor_completions.d/cordon.fish", "doc/cordon/THIRD_PARTY")
		testbed.Contains(t, shell(t, dir, `bash -ec '. tarball/share/bash-completion/completions/cordon; complete -p cordon'`), "-F")
		testbed.Contains(t, shell(t, dir, `links/cordon __complete doc; links/cordon __complete gc --max`), "doctor", "--max-size")
	})
	t.Run("the profile is installed only for an AppArmor that can read it", func(t *testing.T) {
		shell(t, dir+"/deb", `export DPKG_ROOT="$PWD"; mkdir -p etc/apparmor.d/abi
			DEBIAN/postinst configure; test ! -e etc/apparmor.d/cordon
			touch etc/apparmor.d/abi/4.0
			DEBIAN/postinst configure; grep -F "profile cordon /$(realpath --relative-to=. usr/bin/cordon) " etc/apparmor.d/cordon
			DEBIAN/postrm upgrade; test -e etc/apparmor.d/cordon
			DEBIAN/postrm remove; test ! -e etc/apparmor.d/cordon`)
	})
	t.Run("uninstall", func(t *testing.T) {
		shell(t, dir, `touch "staged/my tools/bin/other"; make -C clone uninstall DESTDIR="$PWD/staged" PREFIX="/my tools"`)
		equal(t, "left", filesUnder(t, dir+"/staged"), []string{"my tools/bin/other"})
	})
}
