package testbed

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/sumdb/note"
)

// GoProxy is a Go module proxy on loopback that offers a checksum database too.
type GoProxy struct {
	*httptest.Server
	t testing.TB
	// SumDB is the value of GOSUMDB for its database.
	SumDB    string
	database http.Handler

	mu sync.Mutex
	// files maps paths to answers, and sums maps "path@version" to lines of go.sum.
	files, sums map[string]string
	asked       []string
	password    string
	status      int
}

// NewGoProxy starts an empty proxy.
func NewGoProxy(t testing.TB) *GoProxy {
	signer, verifier, err := note.GenerateKey(rand.Reader, "sum.test")
	Must(t, err)
	p := &GoProxy{t: t, SumDB: verifier, files: map[string]string{"/sumdb/sum.test/supported": ""}, sums: map[string]string{}}
	p.database = http.StripPrefix("/sumdb/sum.test", sumdb.NewServer(sumdb.NewTestServer(signer, func(path, version string) ([]byte, error) {
		if lines := p.sums[path+"@"+version]; lines != "" {
			return []byte(lines), nil
		}
		return nil, fs.ErrNotExist
	})))
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

// GoProxy starts a module proxy, and sets Go to use it and its database alone.
func (w *World) GoProxy() *GoProxy {
	p := NewGoProxy(w.T)
	w.Setenv("GOPROXY", p.URL)
	w.Setenv("GOSUMDB", p.SumDB)
	return p
}

// GoSum returns the lines of go.sum for a module's files, which include its go.mod.
func GoSum(t testing.TB, path, version string, files Files) string {
	t.Helper()
	hash := func(prefix string, names ...string) string {
		for i := range names {
			names[i] = prefix + names[i]
		}
		sum, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(files[name[len(prefix):]])), nil
		})
		Must(t, err)
		return sum
	}
	return fmt.Sprintf("%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", path, version, hash(path+"@"+version+"/", slices.Collect(maps.Keys(files))...), hash("", "go.mod"))
}

// Publish adds a module, and returns its lines of go.sum.
func (p *GoProxy) Publish(path, version string, files Files) string {
	p.t.Helper()
	files = Files{"go.mod": "module " + path + "\n"}.With(files)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		w, err := archive.Create(path + "@" + version + "/" + name)
		Must(p.t, err)
		_, err = io.WriteString(w, content)
		Must(p.t, err)
	}
	Must(p.t, archive.Close())
	escaped, err := module.EscapePath(path)
	Must(p.t, err)
	stem, sum := "/"+escaped+"/@v/"+version, GoSum(p.t, path, version, files)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.files[stem+".info"], p.files[stem+".mod"], p.files[stem+".zip"] = Object{"Version": version}.String(), files["go.mod"], packed.String()
	p.sums[path+"@"+version] = sum
	return sum
}

// Protect makes every request need a password, and returns the address with it.
func (p *GoProxy) Protect(password string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.password = password
	return strings.Replace(p.URL, "://", "://user:"+password+"@", 1)
}

// Break makes a status the answer to every request.
func (p *GoProxy) Break(status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

// Asked returns the paths requested so far, a line each.
func (p *GoProxy) Asked() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.asked, "\n")
}

func (p *GoProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, r.URL.EscapedPath())
	_, password, _ := r.BasicAuth()
	switch content, exists := p.files[r.URL.Path]; {
	case p.status != 0:
		w.WriteHeader(p.status)
	case password != p.password:
		w.WriteHeader(http.StatusUnauthorized)
	case exists:
		_, _ = io.WriteString(w, content)
	default:
		p.database.ServeHTTP(w, r)
	}
}

// GoTraced tests the packages that follow it, and then says what Go had to compile
// and vet. It fails if a cache entry can age, and so be copied out of the layer.
const GoTraced = `traced() {
	test -z "$(find ~/.cache/go-build -name '*-[ad]' '(' -mtime +0 -o -mtime 0 ')')"
	set -x; go test -x -v "$@" 2>/tmp/trace; set +x
	echo compiled: $(grep -o '/compile .* -p [^ ]*' /tmp/trace | sed 's/.* //' | LC_ALL=C sort -u) "vetted: $(grep -c '/vet .*vet.cfg$' /tmp/trace)."
}; traced`
