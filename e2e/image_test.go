package e2e

import (
	"archive/tar"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

// imageRegistry starts a registry that the world's user is logged in to.
func imageRegistry(w *testbed.World) *testbed.ImageRegistry {
	r := testbed.NewImageRegistry(w.T)
	files{".docker/config.json": testbed.Login(r.Host, testbed.ImagePassword)}.Write(w.T, w.Dir)
	return r
}

func shellLayer(t *testing.T) []byte {
	return testbed.Layer(t, append(testbed.HostPrograms(t, "/usr/bin", "bash", "env", "id", "mkdir", "rm"),
		testbed.Special(tar.TypeSymlink, "bin", 0o777, "usr/bin"), testbed.Special(tar.TypeSymlink, "bin/sh", 0o777, "bash"))...)
}

// nodeLayer has the host's node and npm under /srv/node, where the host has none.
func nodeLayer(t *testing.T) []byte {
	cli, err := exec.LookPath("npm")
	testbed.Must(t, err)
	cli, err = filepath.EvalSymlinks(cli)
	testbed.Must(t, err)
	entries := append(testbed.HostPrograms(t, "/srv/node/bin", "node"), testbed.Special(tar.TypeSymlink, "srv/node/bin/npm", 0o777, "../npm/bin/npm-cli.js"))
	npm := os.DirFS(filepath.Dir(filepath.Dir(cli)))
	testbed.Must(t, fs.WalkDir(npm, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(npm, path)
		entries = append(entries, testbed.File("srv/node/npm/"+path, 0o755, string(content)))
		return err
	}))
	return testbed.Layer(t, entries...)
}

func TestProjectRunsOnAnImage(t *testing.T) {
	t.Parallel()
	img := testbed.Image(t, v1.Config{User: "node", Env: []string{"PATH=/srv/node/bin:/bin", "FROM_IMAGE=yes"}}, shellLayer(t), nodeLayer(t),
		testbed.Layer(t,
			testbed.File("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nnode:x:1234:1234::/home/node:/bin/sh\n"),
			testbed.Special(tar.TypeDir, "srv/own", 0o700, "").Of(1234), testbed.File("srv/own/removed", 0o600, "").Of(1234),
			testbed.File("srv/root-only", 0o600, "")),
		testbed.Layer(t, testbed.File("srv/own/.wh.removed", 0, "")))
	testbed.EachUser(t, func(t *testing.T, w *testbed.World) {
		images, registry := imageRegistry(w), w.Registry()
		tag, digest := images.Push("node:test", img)
		registry.Publish("plain", nil, files{"index.js": "module.exports = 42"})
		repo := w.Repo(registry.Project("", nodeTest, "plain").With(files{"cordon.yaml": "image: " + tag + "\n", "a.test.js": testFile(`
			assert.equal(require('plain'), 42)
			assert.deepEqual([process.execPath, process.env.FROM_IMAGE, process.getuid()], ['/srv/node/bin/node', 'yes', 1234])
			fs.writeFileSync(require('os').userInfo().homedir + '/new', '')
			fs.writeFileSync('/srv/own/new', '')
			assert.deepEqual(fs.readdirSync('/srv/own'), ['new'])
			assert.throws(() => fs.readFileSync('/srv/root-only'), {code: 'EACCES'})
			assert(!fs.existsSync('/usr/bin/git'))
			await require('dns/promises').lookup('localhost')`)}))
		w.Setenv("CORDON_TRUST", repo.Dir)
		r := w.Check(report.Passed, repo.Dir)
		equal(t, "passed", r.Tests.Passed, 1)
		testbed.Contains(t, strings.Join(r.Canary.Searched, " "), "files", "root")
		equal(t, "left on disk", w.Scratch(), []string(nil))

		images.Close()
		w.Run(repo.Dir).Want(3, "cannot pull the image")
		w.Check(report.Passed, bare(w), "--image", digest, "--test", "test $(id -un) = node")
	})
}

func TestBadImages(t *testing.T) {
	t.Parallel()
	shell := shellLayer(t)
	testbed.EachUser(t, func(t *testing.T, w *testbed.World) {
		images, repo := imageRegistry(w), bare(w)
		check := func(ref string) testbed.Result {
			return w.Run(repo, "--image", ref, "--test", `test "$(id -u) $(id -un)" = "1000 user" && : >~/file && test -L /out`)
		}
		push := func(layers ...[]byte) string {
			tag, _ := images.Push("app:1", testbed.Image(t, v1.Config{}, layers...))
			return tag
		}
		check(images.Host+"/Upper:Case:Twice").Want(2, "neither `base` nor a reference")
		check(images.Host+"/missing").Want(2, "no such image")
		check(push(testbed.Layer(t, testbed.File("app", 0o755, "")))).Want(2, "no shell")
		check(push(shell, testbed.Layer(t, testbed.File(strings.Repeat("../", 20)+w.Dir[1:]+"/climbed", 0o644, "")))).Want(2, "climbs out")

		links := testbed.Layer(t,
			testbed.Special(tar.TypeSymlink, "out", 0o777, w.Dir), testbed.File("out/through-link", 0o644, ""))
		digest, _, err := v1.SHA256(strings.NewReader(string(links)))
		testbed.Must(t, err)
		images.Corrupt.Store(digest.String())
		tag := push(shell, links)
		check(tag).Want(3, "checksum")
		images.Corrupt.Store("")
		check(tag).Want(0)
		for _, name := range []string{"climbed", "through-link"} {
			if _, err := os.Lstat(filepath.Join(w.Dir, name)); err == nil {
				t.Errorf("a layer wrote %s on the host", name)
			}
		}
	})
}
