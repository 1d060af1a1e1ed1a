//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/sandbox/wire"
)

// registry is an npm registry of plain files, with a Go proxy under /go.
type registry struct{ url, dir string }

// object is a JSON object.
type object = map[string]any

func encode(o object) []byte {
	text, _ := json.MarshalIndent(o, "", "  ") // It holds only what JSON has.
	return append(text, '\n')
}

func (b *bench) prepared() string { return filepath.Join(b.work, "prepared") }

// openRegistry also drops what was prepared from other sources, or for another
// port. Holding the port keeps a second run out of the same folder.
func (b *bench) openRegistry() (io.Closer, error) {
	address := fmt.Sprintf("127.0.0.1:%d", b.port)
	b.registry = registry{url: "http://" + address, dir: filepath.Join(b.prepared(), "registry")}
	sources, err := readFolder(workloads)
	if err != nil {
		return nil, fmt.Errorf("%w; run this from the repository's root", err)
	}
	for _, name := range []string{"bench/generate.go", "bench/languages.go", "bench/projects.go", "bench/registry.go"} {
		sources[name], err = os.ReadFile(name)
		if err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; is another benchmark running?", err)
	}
	stamp := fmt.Appendf(nil, "1 %s %x\n", address, sha256.Sum256(encode(object{"sources": sources})))
	if old, _ := os.ReadFile(filepath.Join(b.prepared(), "stamp")); !bytes.Equal(old, stamp) {
		err = errors.Join(os.RemoveAll(b.prepared()), files{"stamp": stamp}.write(b.prepared()))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /go/", http.StripPrefix("/go", http.FileServer(http.Dir(filepath.Join(b.work, "downloads/go/cache/download")))))
	mux.Handle("GET /", b.registry)
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	return server, err
}

func (r registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	name := filepath.Join(r.dir, path.Clean(req.URL.Path))
	if !strings.HasSuffix(name, ".tgz") {
		name = filepath.Join(name, "packument.json")
	}
	w.Header().Set("Cache-Control", "public, max-age=300")
	if _, err := os.Stat(name); err != nil && strings.HasSuffix(name, ".json") {
		// With no lockfile, npm asks about the optional packages of other platforms too.
		_, _ = w.Write(encode(object{"name": req.URL.Path[1:], "versions": object{}}))
		return
	} else if err != nil {
		log.Print("  the registry has no ", req.URL.Path)
	}
	http.ServeFile(w, req, name)
}

func tarballPath(name, version string) string {
	return fmt.Sprintf("%s/-/%s-%s.tgz", name, path.Base(name), version)
}

// publish adds a tarball, and sets its version, address and digest in a lockfile's entry.
func (r registry) publish(tarball []byte, entry object) error {
	content, err := unpack(tarball)
	if err != nil {
		return err
	}
	var manifest object
	if err := json.Unmarshal(content["package.json"], &manifest); err != nil {
		return err
	}
	name, version, digest := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"]), sha512.Sum512(tarball)
	entry["version"], entry["resolved"] = version, r.url+"/"+tarballPath(name, version)
	entry["integrity"] = "sha512-" + base64.StdEncoding.EncodeToString(digest[:])
	manifest["dist"] = object{"tarball": entry["resolved"], "integrity": entry["integrity"]}

	known := struct{ Versions object }{object{}}
	if text, err := os.ReadFile(filepath.Join(r.dir, name, "packument.json")); err == nil {
		if err := json.Unmarshal(text, &known); err != nil {
			return err
		}
	}
	known.Versions[version] = manifest
	return files{
		tarballPath(name, version): tarball,
		name + "/packument.json":   encode(object{"name": name, "dist-tags": object{"latest": version}, "versions": known.Versions}),
	}.write(r.dir)
}

func pack(content files) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if err := archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func unpack(tarball []byte) (files, error) {
	compressed, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		return nil, err
	}
	content := files{}
	return content, wire.EachEntry(compressed, func(header *tar.Header, file io.Reader) (err error) {
		if header.Typeflag == tar.TypeReg {
			_, name, _ := strings.Cut(header.Name, "/")
			content[name], err = io.ReadAll(file)
		}
		return err
	})
}

func readFolder(dir string) (files, error) {
	content, folder := files{}, os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content[name], err = fs.ReadFile(folder, name)
		}
		return err
	})
	return content, err
}
