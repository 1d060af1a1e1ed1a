package oci_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/wire"
	"cordon/internal/testbed"
)

// user has a home folder, cordon's state, and a login to a registry.
type user struct {
	*testbed.ImageRegistry
	t       *testing.T
	home    string
	state   *store.Store
	options image.Options
}

func newUser(t *testing.T) *user {
	u := &user{ImageRegistry: testbed.NewImageRegistry(t), t: t, home: t.TempDir()}
	for name, value := range map[string]string{
		"HOME": u.home, "XDG_RUNTIME_DIR": u.home + "/run", "DOCKER_CONFIG": u.home + "/.docker", "XDG_CONFIG_HOME": "", "REGISTRY_AUTH_FILE": "",
	} {
		t.Setenv(name, value)
	}
	testbed.Files{".docker/config.json": testbed.Login(u.Host, testbed.ImagePassword)}.Write(t, u.home)
	var err error
	u.state, err = store.Open(u.home + "/state")
	testbed.Must(t, err)
	return u
}

// marked is an image that says in $MARK which it is.
func marked(t *testing.T, mark string, more ...testbed.Entry) v1.Image {
	return testbed.Image(t, v1.Config{Env: []string{"MARK=" + mark}}, testbed.Layer(t, append(more, testbed.File("bin/sh", 0o755, mark))...))
}

func (u *user) loads(ref, mark string) *image.Image {
	u.t.Helper()
	img, err := image.Load(u.t.Context(), ref, u.state, u.options)
	testbed.Must(u.t, err)
	u.t.Cleanup(func() { testbed.Must(u.t, img.Close()) })
	if img.Env["MARK"] != mark {
		u.t.Errorf("%s is image %q, want %q", ref, img.Env["MARK"], mark)
	}
	return img
}

func (u *user) fails(ref string, badRef bool, complaint string) {
	u.t.Helper()
	_, err := image.Load(u.t.Context(), ref, u.state, u.options)
	if _, is := errors.AsType[*image.RefError](err); err == nil || is != badRef || !strings.Contains(err.Error(), complaint) {
		u.t.Errorf("%q: got %v (RefError: %v), want %q", ref, err, is, complaint)
	}
}

func TestTagsAreResolvedAndDigestsCached(t *testing.T) {
	u := newUser(t)
	tag, first := u.Push("app:1", marked(t, "first"))
	old := u.loads(tag, "first")
	u.loads(tag, "first")
	if n := u.Blobs.Load(); n != 2 || !strings.HasSuffix(first, "@"+old.Digest()) {
		t.Errorf("%d downloads of a layer and a configuration, with digest %s", n, old.Digest())
	}
	u.Push("app:1", marked(t, "second"))
	if u.loads(tag, "second").Version() == old.Version() || u.loads(first, "first").Version() != old.Version() {
		t.Error("the version does not follow the digest")
	}
	u.Failing.Store(true)
	u.fails(tag, false, "500")
	u.Close()
	u.fails(tag, false, "connection refused")
	u.loads(first, "first")
}

func TestBadReferences(t *testing.T) {
	u := newUser(t)
	tag, digest := u.Push("app:1", marked(t, "sound"))
	for _, ref := range []string{"", tag + " x", u.Host + "/UPPER", "http://" + tag, "./image.tar", "/image", digest[:len(digest)-1], tag + "@sha256:../../x"} {
		u.fails(ref, true, "neither `base` nor a reference")
	}
	for _, ref := range []string{tag + "0", u.Host + "/other", u.Host + "/app@sha256:" + strings.Repeat("0", 64)} {
		u.fails(ref, true, "no such image")
	}
	for complaint, img := range map[string]v1.Image{
		"no shell":        testbed.Image(t, v1.Config{}, testbed.Layer(t, testbed.File("bin/sh", 0o644, ""))),
		`user "stranger"`: testbed.Image(t, v1.Config{User: "stranger"}, testbed.Layer(t, testbed.File("bin/sh", 0o755, ""))),
		"not a container": mutate.ConfigMediaType(marked(t, "chart"), "application/vnd.cncf.helm.config.v1+json"),
	} {
		ref, _ := u.Push("app:bad", img)
		u.fails(ref, true, complaint)
	}
	u.loads(tag, "sound")
}

func TestPlatforms(t *testing.T) {
	u := newUser(t)
	on := func(arch string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: marked(t, arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}}
	}
	foreign, _ := u.Push("app:foreign", mutate.AppendManifests(empty.Index, on("s390x")))
	u.fails(foreign, true, "linux/s390x")
	alone, err := mutate.ConfigFile(marked(t, "alone"), &v1.ConfigFile{OS: "windows", Architecture: runtime.GOARCH})
	testbed.Must(t, err)
	foreign, _ = u.Push("app:alone", alone)
	u.fails(foreign, true, "windows/")
	both, digest := u.Push("app:both", mutate.AppendManifests(empty.Index, on("s390x"), on(runtime.GOARCH)))
	u.loads(both, runtime.GOARCH)
	u.Close()
	u.loads(digest, runtime.GOARCH)
}

func TestLogins(t *testing.T) {
	for _, name := range []string{"podman", "podman for good", "podman's helper", "docker's helper"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			tag, _ := u.Push("team/app:1", marked(t, "private"))
			for _, login := range []string{testbed.Login(u.Host, "wrong"), testbed.Login("other.test", testbed.ImagePassword)} {
				testbed.Files{".docker/config.json": login, "run/containers/auth.json": testbed.Login(u.Host+"/rival", testbed.ImagePassword)}.Write(t, u.home)
				u.fails(tag, true, "docker login "+u.Host)
			}
			t.Setenv("PATH", u.home)
			helper := fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, u.Host)
			testbed.Files{"docker-credential-test": fmt.Sprintf("#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'", testbed.ImageUser, testbed.ImagePassword)}.Write(t, u.home)
			map[string]testbed.Files{
				"podman":          {"run/containers/auth.json": testbed.Login(u.Host+"/team", testbed.ImagePassword)},
				"podman for good": {".config/containers/auth.json": testbed.Login(u.Host, testbed.ImagePassword)},
				"podman's helper": {"run/containers/auth.json": helper},
				"docker's helper": {".docker/config.json": helper},
			}[name].Write(t, u.home)
			u.loads(tag, "private")
		})
	}
}

func TestNoPlainHTTPBeyondLoopback(t *testing.T) {
	u := newUser(t)
	_, digest := u.Push("app:1", marked(t, "moved"))
	listener, err := net.Listen("tcp", testbed.OwnIPv4+":0")
	testbed.Must(t, err)
	var reached atomic.Bool
	plain := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) })}}
	plain.Start()
	defer plain.Close()
	front := httptest.NewServer(http.RedirectHandler(plain.URL, http.StatusFound))
	defer front.Close()
	u.fails(front.Listener.Addr().String()+"/app:1", false, "without TLS")
	if reached.Load() {
		t.Error("a request left in the clear")
	}
	u.loads(digest, "moved")
}

func TestCorruptBlobsAreNotCached(t *testing.T) {
	u := newUser(t)
	img := marked(t, "sound")
	tag, _ := u.Push("app:1", img)
	manifest, err := img.Manifest()
	testbed.Must(t, err)
	for _, blob := range []v1.Descriptor{manifest.Config, manifest.Layers[0]} {
		u.Corrupt.Store(blob.Digest.String())
		u.fails(tag, false, "checksum")
		if left, _ := filepath.Glob(u.state.Home() + "/*/*/*"); left != nil {
			t.Errorf("left behind: %v", left)
		}
	}
	u.Corrupt.Store("")
	u.loads(tag, "sound")
}

func TestCacheEntry(t *testing.T) {
	u := newUser(t)
	tag, digest := u.Push("app:1", marked(t, "shared"))
	path := filepath.Join(u.state.Home(), "images-v1", digest[len(digest)-64:])
	var checks sync.WaitGroup
	images, errs := make([]*image.Image, 4), make([]error, 4)
	for i := range images {
		checks.Go(func() { images[i], errs[i] = image.Load(t.Context(), tag, u.state, u.options) })
	}
	checks.Wait()
	testbed.Must(t, errors.Join(errs...))
	if n := u.Blobs.Load(); n != 2 {
		t.Errorf("%d downloads of a layer and a configuration", n)
	}
	gc := flock.New(path + ".lock")
	for _, img := range images {
		if free, _ := gc.TryLock(); free {
			t.Fatal("an image in use is not locked")
		}
		testbed.Must(t, img.Close())
	}
	if free, _ := gc.TryLock(); !free {
		t.Fatal("a closed image is still locked")
	}
	past := time.Now().Add(-time.Hour)
	testbed.Must(t, errors.Join(gc.Close(), os.Chtimes(path, past, past), new(image.Image).Close()))
	root := u.loads(digest, "shared").Root.Packed.Path
	if info, err := os.Stat(path); err != nil || !info.ModTime().After(past.Add(time.Minute)) {
		t.Errorf("the entry was not touched: %v", err)
	}

	testbed.Must(t, errors.Join(os.Chmod(root, 0o644), os.Truncate(root, 100)))
	u.loads(digest, "shared")
	if info, err := os.Stat(root); err != nil || info.Size() == 100 {
		t.Errorf("a damaged entry was kept: %v", err)
	}
}

func TestSearchReadsTheImage(t *testing.T) {
	u := newUser(t)
	tag, _ := u.Push("app:1", marked(t, "searched", testbed.File("deep/file", 0o600, "a canary-within it")))
	born := time.Now()
	img := u.loads(tag, "searched")
	for value, holds := range map[string]bool{"canary-within": true, "canary-absent": false} {
		if found, err := img.Search(t.Context(), wire.NewNeedle(value, 7), born); err != nil || (found != "") != holds {
			t.Errorf("%s: %q, %v", value, found, err)
		}
	}
}
