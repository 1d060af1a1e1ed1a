package sandbox

import (
	"archive/tar"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/report"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

// logins guards the variable that names the login, which all tests share.
var logins sync.Mutex

// withImage replaces template base with a shell, a few tools and the entries.
func withImage(t *testing.T, config Config, settings v1.Config, entries ...testbed.Entry) Config {
	t.Helper()
	registry := testbed.NewImageRegistry(t)
	tools := testbed.HostPrograms(t, "/bin", "bash", "cat", "id", "stat", "head")
	ref, _ := registry.Push("test:1", testbed.Image(t, settings, testbed.Layer(t, tools...), testbed.Layer(t, entries...)))
	dir := t.TempDir()
	testbed.Files{"config.json": testbed.Login(registry.Host, testbed.ImagePassword)}.Write(t, dir)
	logins.Lock()
	defer logins.Unlock()
	testbed.Must(t, os.Setenv("DOCKER_CONFIG", dir))
	img, err := image.Load(t.Context(), ref, config.Store, image.Options{})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, img.Close()) })
	config.Image = img
	return config
}

func TestImageKeepsItsOwnersAndGetsCordonsFiles(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		onHost := filepath.Join(t.TempDir(), "file")
		testbed.Must(t, os.WriteFile(onHost, []byte("the host's"), 0o644))
		entries := []testbed.Entry{
			testbed.File("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nnode:x:1234:1234::/home/node:/bin/sh\n"),
			testbed.Special(tar.TypeDir, "home/node", 0o700, "").Of(1234),
			testbed.Special(tar.TypeDir, "app", 0o755, "").Of(1234),
			testbed.File("app/own", 0o600, "own\n").Of(1234),
			testbed.Special(tar.TypeLink, "app/twin", 0, "app/own"),
			testbed.File("etc/shadow", 0o600, "root's"),
			testbed.File("bin/setuid", 0o6755, ""),
			testbed.Special(tar.TypeChar, "app/device", 0o666, ""),
			testbed.Special(tar.TypeSymlink, "etc/hosts", 0o777, onHost),
			testbed.Special(tar.TypeSymlink, "etc/ssl/certs", 0o777, filepath.Dir(onHost)),
			testbed.Special(tar.TypeDir, "var/opt", 0o755, ""),
			testbed.Special(tar.TypeSymlink, "opt", 0o777, "var/opt"),
			testbed.Special(tar.TypeSymlink, "tmp", 0o777, "/dev/shm"),
			testbed.File("workspace", 0o644, "in the way"),
			testbed.File("opt/cordon/tool", 0o644, "in the way"),
			testbed.File(".cordon/agent", 0o755, "an impostor"),
		}
		for i := range 1000 { // Enough for a listing of several blocks.
			entries = append(entries, testbed.File(fmt.Sprintf("many/+%d", i), 0o644, fmt.Sprint(i)))
		}
		s := create(t, withImage(t, config, v1.Config{User: "node", Env: []string{"PATH=/bin:/extra", "MODE=a=b"}}, entries...))
		want(t, s, `echo $(id -un) $(id -u):$(id -g) $HOME $PATH $MODE`, "node 1234:1234 /home/node /bin:/extra a=b")
		want(t, s, `cd /app; stat -c '%n %u %a %h' * /bin/setuid`, "own 1234 600 2\ntwin 1234 600 2\n/bin/setuid 0 755 1")
		want(t, s, `echo more >>/app/own; cat /app/own; for f in /app/a ~/a /tmp/a a /bin/a /etc/shadow; do (: >>$f) 2>/dev/null && printf y || printf n; done`, "own\nmore\nyyyynn")
		want(t, s, `set -- /many/*; echo $# $(cat /many/+{0,500,999})`, "1000 0500999")
		want(t, s, `head -1 /etc/hosts; cat /etc/hostname /etc/resolv.conf; head -1 `+image.CABundle,
			"127.0.0.1\tlocalhost\ncordon\nnameserver "+wire.GatewayIPv4.String()+"\n-----BEGIN CERTIFICATE-----")
		want(t, s, `cat `+onHost+` 2>/dev/null || echo unseen`, "unseen")
		if left, _ := filepath.Glob(filepath.Dir(onHost) + "/*"); len(left) != 1 {
			t.Errorf("the image's link was followed on the host: %v", left)
		}
		testbed.Must(t, s.WriteFiles(t.Context(), "/opt/cordon", map[string][]byte{"tool": []byte("cordon's")}))
		want(t, s, `cat /opt/cordon/tool`, "cordon's")
		if proof := s.Prove(t.Context()); proof.State != report.Filtered {
			t.Errorf("proof: %+v", proof)
		}
		for _, step := range []struct {
			file  string
			limit report.Limit
		}{{"/app/big", ""}, {"/tmp/big", report.LimitDisk}} {
			if exit, output := run(t, s, "head -c 20M /dev/zero >%s", step.file); exit.Limit != step.limit {
				t.Errorf("%s: %+v, %s", step.file, exit, output)
			}
		}
	})
}

func TestSearchOfAnImageReadsWhatWasWritten(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		const baked = "canary-in-the-image"
		s := create(t, withImage(t, config, v1.Config{},
			testbed.Special(tar.TypeDir, "etc/pki/certs", 0o755, ""), testbed.Special(tar.TypeSymlink, "etc/ssl/certs", 0o777, "../pki/certs"),
			testbed.File("usr/share/deep/baked", 0o666, baked), testbed.File("usr/share/deep/open", 0o666, ""),
			testbed.Special(tar.TypeDir, "var/lib/own", 0o755, "").Of(1000), testbed.File("var/lib/own/sub/old", 0o666, "").Of(1000)))
		search := func(value, want string) {
			t.Helper()
			if found, err := s.Search(t.Context(), wire.NewNeedle(value, 7)); found != want || err != nil {
				t.Errorf("%s: found %q (%v), want %q", value, found, err, want)
			}
		}
		want(t, s, "head -1 /etc/pki/certs/ca-certificates.crt", "-----BEGIN CERTIFICATE-----")
		search(baked, "")
		for i, file := range []string{"/usr/share/deep/open", "/var/lib/own/sub/old", "/var/lib/own/new", "/tmp/a", "/dev/shm/a", "/home/user/a", "/workspace/a"} {
			value := fmt.Sprintf("canary-number-%d", i)
			want(t, s, "echo "+value+" >>"+file, "")
			search(value, file)
		}
		search(baked, "")
		want(t, s, "echo >>/usr/share/deep/baked", "")
		search(baked, "/usr/share/deep/baked")
		search(strings.Repeat("canary-", 3), "")
	})
}
