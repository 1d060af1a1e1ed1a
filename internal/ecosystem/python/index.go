package python

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/html"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
)

const (
	mirrorHost = "pypi.cordon.internal"
	mirrorURL  = "http://" + mirrorHost + "/simple/"
	// simpleJSON is the form of PEP 691.
	simpleJSON = "application/vnd.pypi.simple.v1+json"
	maxPage    = 64 << 20
	// maxPages bounds the packages that one install may ask about.
	maxPages = 5000
)

// index serves the simple repository API. The guest names a package and one of its files, and never an address.
type index struct {
	mirror *mirror.Mirror
	host   func() (host, error)
	mu     sync.Mutex
	pages  map[string]func() ([]file, error)
}

// file is an entry of a package's page. Only what an installer needs is passed on.
type file struct {
	Name     string            `json:"filename"`
	URL      string            `json:"url"`
	Hashes   map[string]string `json:"hashes"`
	Python   string            `json:"requires-python,omitempty"`
	Yanked   any               `json:"yanked,omitempty"`
	Metadata any               `json:"core-metadata,omitempty"`
	Uploaded string            `json:"upload-time,omitempty"`

	server  mirror.Server
	address *url.URL
	private bool
}

func newIndex(m *mirror.Mirror, h func() (host, error)) *index {
	return &index{mirror: m, host: h, pages: map[string]func() ([]file, error){}}
}

var (
	pagePath = regexp.MustCompile(`^/simple/([A-Za-z0-9][\w.-]*)/?$`)
	filePath = regexp.MustCompile(`^/files/([a-z0-9][a-z0-9-]*)/([\w.+!-]+?)(\.metadata)?$`)
	fileName = regexp.MustCompile(`^[\w.+!-]+$`)
	// versionInName finds the version in the name of a wheel, and in that of a source archive.
	versionInName = regexp.MustCompile(`^[^-]+-([^-]+)-.*\.whl$|^.*-(\d[^-]*)\.(?:tar\.\w+|zip|tgz)$`)
)

func (x *index) serve(w http.ResponseWriter, r *http.Request) {
	match := slices.Concat(pagePath.FindStringSubmatch(r.URL.Path), filePath.FindStringSubmatch(r.URL.Path))
	if match == nil || len(r.URL.Path) > 500 {
		http.NotFound(w, r)
		return
	}
	name := normalize(match[1])
	files, err := x.list(r.Context(), name)
	switch {
	case err != nil:
		x.mirror.FailList(w, r, name, err)
	case len(match) > 2:
		if err := x.serveFile(w, r, name, files, match[2], match[3]); err != nil {
			x.mirror.Fail(w, r, name, err)
		}
	default:
		w.Header().Set("Content-Type", simpleJSON)
		_ = json.NewEncoder(w).Encode(map[string]any{"meta": map[string]string{"api-version": "1.0"}, "name": name, "files": files})
	}
}

func (x *index) serveFile(w http.ResponseWriter, r *http.Request, name string, files []file, wanted, suffix string) error {
	i := slices.IndexFunc(files, func(f file) bool { return f.Name == wanted })
	if i < 0 {
		return mirror.ErrNotFound
	}
	f := files[i]
	download := mirror.Download{Name: name}
	if match := versionInName.FindStringSubmatch(f.Name); match != nil {
		download.Version = match[1] + match[2]
	}
	if r.Method == http.MethodHead {
		return nil
	} // It shows that no part of the file can be had alone.
	address := *f.address
	address.Path, address.RawPath = address.Path+suffix, ""
	request := f.server.Request(name, &address)
	request.Private = f.private
	fetch := func(ctx context.Context) (*http.Response, error) { return x.mirror.Get(ctx, request) }
	if sum, err := hex.DecodeString(f.Hashes["sha256"]); err == nil && len(sum) == sha256.Size && suffix == "" {
		archive, direct := mirror.Archive{Registry: f.server.URL.String(), Download: download, Digest: string(sum), Private: f.private}, fetch
		fetch = func(ctx context.Context) (*http.Response, error) { return x.mirror.Archive(ctx, archive, direct) }
	}
	response, err := fetch(r.Context()) //nolint:bodyclose // Relay closes it.
	if errors.Is(err, mirror.ErrNotFound) && suffix == "" {
		return fmt.Errorf("version %s is listed, but %w", download.Version, mirror.ErrLost)
	} else if err != nil {
		return err
	}
	if suffix == "" {
		x.mirror.Record(download)
	}
	x.mirror.Relay(w, r, name, response)
	return nil
}

// list returns a package's files on the first index that has it. Each is asked once.
func (x *index) list(ctx context.Context, name string) ([]file, error) {
	x.mu.Lock()
	page := x.pages[name]
	if page == nil && len(x.pages) < maxPages {
		page = sync.OnceValues(func() ([]file, error) { return x.find(ctx, name) })
		x.pages[name] = page
	}
	x.mu.Unlock()
	if page == nil {
		return nil, fmt.Errorf("the install is past the limit of %d packages", maxPages)
	}
	files, err := page()
	if err != nil { // The guest may try again.
		x.mu.Lock()
		delete(x.pages, name)
		x.mu.Unlock()
	}
	return files, err
}

func (x *index) find(ctx context.Context, name string) ([]file, error) {
	h, err := x.host()
	if err != nil {
		return nil, err
	}
	missing := mirror.ErrNotFound
	for i, server := range append(slices.Clone(h.extra), h.main) {
		files, err := x.page(ctx, server, name, i < len(h.extra))
		switch {
		case errors.Is(err, mirror.ErrWithheld):
			missing = err
		case !errors.Is(err, mirror.ErrNotFound):
			return files, err
		}
	}
	return nil, missing
}

func (x *index) page(ctx context.Context, server mirror.Server, name string, private bool) (files []file, err error) {
	request := server.Request(name, &url.URL{Path: name + "/"})
	request.Accept, request.Private = simpleJSON+", text/html;q=0.1", private
	response, err := x.mirror.Get(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body := io.LimitReader(response.Body, maxPage)
	var page struct{ Files []file }
	if strings.Contains(response.Header.Get("Content-Type"), "json") {
		err = json.NewDecoder(body).Decode(&page)
	} else {
		page.Files, err = links(body)
	}
	if err != nil {
		return nil, errors.New("the registry's list of its files cannot be read")
	}
	files = []file{}
	for _, f := range page.Files {
		f.address, err = response.Request.URL.Parse(f.URL)
		if err != nil || !fileName.MatchString(f.Name) {
			continue
		}
		if algorithm, sum, found := strings.Cut(f.address.Fragment, "="); found && len(f.Hashes) == 0 {
			f.Hashes = map[string]string{algorithm: sum}
		}
		f.address.Fragment, f.address.User, f.server, f.private = "", nil, server, private
		f.URL, f.Hashes = "/files/"+name+"/"+f.Name, plain.Merge(f.Hashes)
		files = append(files, f)
	}
	return files, nil
}

// links reads a page in the form of PEP 503.
func links(page io.Reader) (files []file, err error) {
	for tokens := html.NewTokenizer(page); ; {
		if tokens.Next() == html.ErrorToken {
			if errors.Is(tokens.Err(), io.EOF) {
				return files, nil
			}
			return nil, tokens.Err()
		}
		var f file
		token := tokens.Token()
		for _, attribute := range token.Attr {
			switch attribute.Key {
			case "href":
				f.URL = attribute.Val
			case "data-requires-python":
				f.Python = attribute.Val
			case "data-yanked":
				f.Yanked = true
			case "data-core-metadata", "data-dist-info-metadata":
				f.Metadata = attribute.Val != "false"
			}
		}
		if address, err := url.Parse(f.URL); err == nil && token.Data == "a" && f.URL != "" {
			f.Name = path.Base(address.Path)
			files = append(files, f)
		}
	}
}

// Private implements ecosystem.Registry. A name is public if the main index gives it to anyone, and no other is asked first.
func (x *index) Private(ctx context.Context, pkg mirror.Download) (string, error) {
	h, err := x.host()
	if err != nil || h.stock && len(h.extra) == 0 {
		return "", err
	}
	for _, server := range h.extra {
		if _, err := x.page(ctx, server, pkg.Name, false); !errors.Is(err, mirror.ErrNotFound) {
			return "it may come from an index other than the main one", nil
		}
	}
	_, err = x.page(ctx, h.main, pkg.Name, false)
	if errors.Is(err, mirror.ErrWithheld) || errors.Is(err, mirror.ErrNotFound) {
		return "the index does not serve it without a credential", nil
	}
	return "", err
}
