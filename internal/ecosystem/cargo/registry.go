package cargo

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
	"strings"
	"sync"

	"cordon/internal/ecosystem/mirror"
)

const mirrorHost = "cargo.cordon.internal"

// mainName is the default registry's in the mirror's paths. No other can have it.
const mainName = "crates-io"

// registry serves Cargo's sparse protocol. The guest names a registry, a crate and a version, and never an address.
type registry struct {
	mirror *mirror.Mirror
	// servers has those that the project may use, by name.
	servers   map[string]func() (mirror.Server, error)
	checksums map[mirror.Download]string
	// stock says that the default registry is the public one.
	stock     bool
	templates sync.Map
}

var indexRequest = regexp.MustCompile(`^/[\w-]+/(?:[\w-]{1,2}/){1,2}[\w-]+$`)

var requestPath = regexp.MustCompile(`^/([\w-]+)/(?:config\.json|(?:[\w-]{1,2}/){1,2}([\w-]{1,64})|crates/([\w-]{1,64})/(\d[\w.+-]{0,100})/download)$`)

func (g *registry) serve(w http.ResponseWriter, r *http.Request) {
	match := requestPath.FindStringSubmatch(r.URL.Path)
	if match == nil || g.servers[match[1]] == nil {
		http.NotFound(w, r)
		return
	}
	name, download := match[2]+match[3], mirror.Download{Name: match[3], Version: match[4]}
	var response *http.Response
	var err error
	switch {
	case name == "":
		fmt.Fprintf(w, `{"dl": "http://%s/%s/crates"}`, mirrorHost, match[1])
		return
	case download.Name == "":
		response, err = g.get(r.Context(), match[1], name, &url.URL{Path: indexPath(strings.ToLower(name))}) //nolint:bodyclose // Relay closes it.
	default:
		response, err = g.crate(r.Context(), match[1], download) //nolint:bodyclose // Relay closes it.
	}
	if err != nil && download.Name == "" {
		g.mirror.FailList(w, r, name, err)
		return
	} else if err != nil {
		g.mirror.Fail(w, r, name, g.mirror.Lost(download, err))
		return
	}
	if download.Name != "" {
		g.mirror.Record(download)
	}
	g.mirror.Relay(w, r, name, response)
}

func (g *registry) get(ctx context.Context, from, name string, address *url.URL) (*http.Response, error) {
	s, err := g.servers[from]()
	if err != nil {
		return nil, err
	}
	request := s.Request(name, address)
	request.Private = from != mainName
	return g.mirror.Get(ctx, request)
}

func (g *registry) crate(ctx context.Context, from string, d mirror.Download) (*http.Response, error) {
	s, err := g.servers[from]()
	if err != nil {
		return nil, err
	}
	fetch := func(ctx context.Context) (*http.Response, error) {
		template, known := g.templates.Load(from)
		if !known {
			template, err = downloadTemplate(ctx, g.mirror, s, d.Name)
			if err != nil {
				return nil, err
			}
			g.templates.Store(from, template)
		}
		address, err := url.Parse(crateAddress(template.(string), d, g.checksums[d]))
		if err != nil {
			return nil, errors.New("the registry's address for downloads is malformed")
		}
		return g.get(ctx, from, d.Name, address)
	}
	if sum, err := hex.DecodeString(g.checksums[d]); err == nil && len(sum) == sha256.Size {
		return g.mirror.Archive(ctx, mirror.Archive{Registry: s.URL.String(), Download: d, Digest: string(sum), Private: from != mainName}, fetch)
	}
	return fetch(ctx)
}

// downloadTemplate asks a registry where its crates are, on behalf of one.
func downloadTemplate(ctx context.Context, m *mirror.Mirror, s mirror.Server, name string) (string, error) {
	response, err := m.Get(ctx, s.Request(name, &url.URL{Path: "config.json"}))
	if errors.Is(err, mirror.ErrNotFound) {
		return "", errors.New("the registry has no config.json")
	} else if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var settings struct{ DL string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&settings) != nil || settings.DL == "" {
		return "", errors.New("the registry's config.json cannot be read")
	}
	return settings.DL, nil
}

// crateAddress fills a template in, as "Index Configuration" in the Cargo Book says.
func crateAddress(template string, d mirror.Download, checksum string) string {
	if !strings.Contains(template, "{") {
		template = strings.TrimSuffix(template, "/") + "/{crate}/{version}/download"
	}
	prefix := path.Dir(indexPath(d.Name))
	return strings.NewReplacer("{crate}", d.Name, "{version}", d.Version, "{prefix}", prefix, "{lowerprefix}", strings.ToLower(prefix), "{sha256-checksum}", url.PathEscape(checksum)).Replace(template)
}

func indexPath(name string) string {
	switch len(name) {
	case 1, 2:
		return fmt.Sprintf("%d/%s", len(name), name)
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}

var crateName = regexp.MustCompile(`^[\w-]{1,64}$`)

// Private implements ecosystem.Registry. A crate of another registry is foreign, and is not asked about.
func (g *registry) Private(ctx context.Context, pkg mirror.Download) (string, error) {
	if g.stock || !crateName.MatchString(pkg.Name) {
		return "", nil
	}
	response, err := g.get(ctx, mainName, pkg.Name, &url.URL{Path: indexPath(strings.ToLower(pkg.Name))})
	if errors.Is(err, mirror.ErrWithheld) || errors.Is(err, mirror.ErrNotFound) {
		return "the registry does not serve it without a credential", nil
	} else if err != nil {
		return "", err
	}
	return "", response.Body.Close()
}
