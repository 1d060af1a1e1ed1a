package testbed

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cordon/internal/plain"
)

// Registry is an npm registry in which every package has the one version 1.0.0.
// Those under @open have signatures, as the public registry's do.
type Registry struct {
	*httptest.Server
	t testing.TB
	// Token, if set, is needed for the packages under @private.
	Token string
	// Intercept, if set, may answer a request in the registry's place.
	Intercept func(w http.ResponseWriter, r *http.Request) (answered bool)

	mu       sync.Mutex
	packages map[string]published
	// copies maps the paths of real packages' tarballs to files.
	copies sync.Map
}

type published struct {
	manifest  Object
	tarball   []byte
	integrity string
}

// Object is a JSON object.
type Object map[string]any

// String encodes the object.
func (o Object) String() string {
	text, err := json.MarshalIndent(o, "", "  ")
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

// NewRegistry returns an empty registry on loopback, to be started by its caller.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t, packages: map[string]published{}}
	r.Server = httptest.NewUnstartedServer(r)
	t.Cleanup(r.Close)
	return r
}

// Publish adds a package. fields go into its package.json.
func (r *Registry) Publish(name string, fields Object, files Files) {
	r.t.Helper()
	manifest := plain.Merge(Object{"name": name, "version": "1.0.0"}, fields)
	files = maps.Clone(files)
	files["package.json"] = manifest.String()
	tarball := Tarball(r.t, files)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.packages[name] = published{manifest, tarball, Integrity(tarball)}
}

// Copy adds the tarball of a real package, from the registry that this machine's
// npm is set to. It returns a folder with the package's files.
func (r *Registry) Copy(name, version string) string {
	r.t.Helper()
	dir := r.t.TempDir()
	pack := exec.Command("sh", "-c", `mv "$(npm pack --silent "$0")" packed.tgz && tar -xzf packed.tgz`, name+"@"+version)
	pack.Dir = dir
	if output, err := pack.CombinedOutput(); err != nil {
		r.t.Fatalf("packing %s: %v\n%s", name, err, output)
	}
	r.copies.Store("/"+name+"/-/"+path.Base(name)+"-"+version+".tgz", filepath.Join(dir, "packed.tgz"))
	return filepath.Join(dir, "package")
}

// Tarball packs files as npm does.
func Tarball(t testing.TB, files Files) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for name, content := range files {
		Must(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		Must(t, err)
	}
	Must(t, errors.Join(archive.Close(), zipped.Close()))
	return packed.Bytes()
}

// Integrity is a tarball's digest as a lockfile gives it.
func Integrity(tarball []byte) string {
	sum := sha512.Sum512(tarball)
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

func tarballPath(name string) string { return "/" + name + "/-/" + path.Base(name) + "-1.0.0.tgz" }

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if r.Intercept != nil && r.Intercept(w, req) {
		return
	}
	if file, ok := r.copies.Load(req.URL.Path); ok {
		http.ServeFile(w, req, file.(string))
		return
	}
	name, _, isTarball := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/-/")
	r.mu.Lock()
	pkg, exists := r.packages[name]
	r.mu.Unlock()
	switch {
	case strings.HasPrefix(name, "@private/") && req.Header.Get("Authorization") != "Bearer "+r.Token:
		http.Error(w, `{"error":"unauthorized"}`, http.StatusUnauthorized)
	case !exists:
		http.NotFound(w, req)
	case isTarball:
		_, _ = w.Write(pkg.tarball)
	default:
		version := maps.Clone(pkg.manifest)
		version["dist"] = Object{"tarball": r.URL + tarballPath(name), "integrity": pkg.integrity, "shasum": fmt.Sprintf("%x", sha1.Sum(pkg.tarball))}
		if strings.HasPrefix(name, "@open/") {
			version["dist"].(Object)["signatures"] = []Object{{"keyid": "SHA256:key", "sig": "signature"}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(Object{"name": name, "dist-tags": Object{"latest": "1.0.0"}, "versions": Object{"1.0.0": version}})
	}
}

// Project returns the package.json and package-lock.json of a project with these
// scripts and dependencies. The lockfile gives download addresses on origin, or
// none if that is empty.
func (r *Registry) Project(origin string, scripts Object, dependencies ...string) Files {
	wanted, locked := Object{}, Object{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range dependencies {
		pkg := r.packages[name]
		entry := Object{"version": "1.0.0", "integrity": pkg.integrity, "hasInstallScript": pkg.manifest["scripts"] != nil}
		if origin != "" {
			entry["resolved"] = origin + tarballPath(name)
		}
		wanted[name], locked["node_modules/"+name] = "1.0.0", entry
	}
	locked[""] = Object{"name": "project", "dependencies": wanted}
	return Files{
		"package.json":      Object{"name": "project", "scripts": scripts, "dependencies": wanted}.String(),
		"package-lock.json": Object{"name": "project", "lockfileVersion": 3, "packages": locked}.String(),
	}
}

// With returns the files together with more, which win.
func (files Files) With(more Files) Files {
	return plain.Merge(files, more)
}
