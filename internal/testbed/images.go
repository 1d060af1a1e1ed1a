package testbed

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The login that an ImageRegistry wants.
const (
	ImageUser     = "maintainer"
	ImagePassword = "registry-password"
)

// ImageRegistry is an OCI registry on loopback, behind Basic authentication.
type ImageRegistry struct {
	*httptest.Server
	t    testing.TB
	Host string
	// Corrupt changes the last byte of the blob with that digest, and Failing
	// answers every request with an error.
	Corrupt atomic.Value
	Failing atomic.Bool
	// Blobs counts the downloads of layers and configurations.
	Blobs atomic.Int64
}

// NewImageRegistry starts a registry that lasts as long as the test.
func NewImageRegistry(t testing.TB) *ImageRegistry {
	r := &ImageRegistry{t: t}
	r.Corrupt.Store("")
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, blob, isBlob := strings.Cut(req.URL.Path, "/blobs/")
		switch user, password, _ := req.BasicAuth(); {
		case r.Failing.Load():
			w.WriteHeader(http.StatusInternalServerError)
		case user != ImageUser || password != ImagePassword:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case !isBlob || req.Method != http.MethodGet:
			inner.ServeHTTP(w, req)
		case blob == r.Corrupt.Load():
			sound := httptest.NewRecorder()
			inner.ServeHTTP(sound, req)
			sound.Body.Bytes()[sound.Body.Len()-1]++
			_, _ = sound.Body.WriteTo(w)
		default:
			r.Blobs.Add(1)
			inner.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(r.Close)
	r.Host = r.Listener.Addr().String()
	return r
}

// Login is what `docker login` and `podman login` save, for a host or a namespace.
func Login(key, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, key, base64.StdEncoding.EncodeToString([]byte(ImageUser+":"+password)))
}

// Push publishes an image or an index as NAME:TAG, and returns references by tag and by digest.
func (r *ImageRegistry) Push(tag string, content interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}) (byTag, byDigest string) {
	r.t.Helper()
	ref, err := name.NewTag(r.Host + "/" + tag)
	Must(r.t, err)
	Must(r.t, remote.Push(ref, content, remote.WithAuth(&authn.Basic{Username: ImageUser, Password: ImagePassword})))
	digest, err := content.Digest()
	Must(r.t, err)
	return ref.String(), ref.Context().Digest(digest.String()).String()
}

// Image builds an image for this machine from layers, the lowest first.
func Image(t testing.TB, config v1.Config, layers ...[]byte) v1.Image {
	t.Helper()
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	Must(t, err)
	for _, layer := range layers {
		img, err = mutate.AppendLayers(img, static.NewLayer(layer, types.OCIUncompressedLayer))
		Must(t, err)
	}
	return img
}

// Entry is one member of a layer.
type Entry struct {
	tar.Header
	Content string
}

// File is a regular file of root's.
func File(name string, mode int64, content string) Entry {
	return Entry{tar.Header{Name: name, Mode: mode, Typeflag: tar.TypeReg, Size: int64(len(content))}, content}
}

// Special is an entry with no content, such as a folder or a link to target.
func Special(kind byte, name string, mode int64, target string) Entry {
	return Entry{Header: tar.Header{Name: name, Mode: mode, Typeflag: kind, Linkname: target}}
}

// Of gives the entry an owner and a group.
func (e Entry) Of(id int) Entry {
	e.Uid, e.Gid = id, id
	return e
}

// Layer archives the entries in order.
func Layer(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, e := range entries {
		Must(t, archive.WriteHeader(&e.Header))
		_, err := io.WriteString(archive, e.Content)
		Must(t, err)
	}
	Must(t, archive.Close())
	return layer.Bytes()
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// HostPrograms returns entries that put programs of the host in a folder, with their libraries.
func HostPrograms(t testing.TB, dir string, programs ...string) (entries []Entry) {
	t.Helper()
	from := map[string]string{}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		Must(t, err)
		from[filepath.Join(dir, program)] = path
		needs, _ := exec.Command("ldd", path).Output() // It fails for a static program.
		for _, library := range libraryPath.FindAllStringSubmatch(string(needs), -1) {
			// A library from beside the program goes where the loader looks anyway.
			from[library[1]] = library[1]
			if !strings.HasPrefix(library[1], "/lib") {
				from["/usr/lib/"+filepath.Base(library[1])] = library[1]
			}
		}
	}
	for guest, host := range from {
		content, err := os.ReadFile(host)
		Must(t, err)
		entries = append(entries, File(guest, 0o755, string(content)))
	}
	return entries
}
