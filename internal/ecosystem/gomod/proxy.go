package gomod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"

	"golang.org/x/mod/module"

	"cordon/internal/ecosystem/mirror"
)

const (
	mirrorHost = "go.cordon.internal"
	// maxDownloads bounds the go commands that run on the host at once.
	maxDownloads = 4
)

var errDirect = fmt.Errorf("this machine would fetch it from its repository or from disk, so %w", mirror.ErrWithheld)

// proxy speaks the GOPROXY protocol to the guest.
type proxy struct {
	mirror *mirror.Mirror
	host   *host
	// shortfall says why a toolchain is asked for.
	shortfall string
	sources   []source
	err       error
	downloads chan struct{}
	database  database
}

func newProxy(m *mirror.Mirror, h *host, shortfall string) *proxy {
	sources, err := h.sources()
	return &proxy{mirror: m, host: h, shortfall: shortfall, sources: sources, err: cmp.Or(h.err, err), downloads: make(chan struct{}, maxDownloads)}
}

// request is one file of a module. Its version is empty for a list or the latest.
type request struct {
	name, version string
	// kind is "info", "mod" or "zip", if there is a version.
	kind string
	// path is the file's place beneath any proxy.
	path string
}

var requestPath = regexp.MustCompile(`^/([^@]+)/(?:@latest|@v/list|@v/([\w.+!~-]+)\.(info|mod|zip))$`)

// parseRequest accepts only a well-formed name and version, so that the guest
// can name no other address on a proxy, and no flag of the go command.
func parseRequest(urlPath string) (req request, ok bool) {
	m := requestPath.FindStringSubmatch(urlPath)
	if m == nil || len(urlPath) > 1000 {
		return req, false
	}
	var err error
	req.kind, req.path = m[3], urlPath
	req.name, err = module.UnescapePath(m[1])
	if err == nil && m[2] != "" {
		req.version, err = module.UnescapeVersion(m[2])
	}
	return req, err == nil
}

// pinned reports whether the request is for one exact version, and not a query.
func (r request) pinned() bool {
	v := r.version
	return v != "" && v == module.CanonicalVersion(v) && module.Check(r.name, v) == nil
}

func (p *proxy) serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/sumdb/") {
		p.serveSumDB(w, r)
		return
	}
	req, ok := parseRequest(r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return
	}
	response, err := p.fetch(r.Context(), req) //nolint:bodyclose // answer closes it.
	p.answer(w, r, req.name, response, p.mirror.Lost(mirror.Download{Name: req.name, Version: req.version}, err))
}

func (p *proxy) answer(w http.ResponseWriter, r *http.Request, name string, response *http.Response, err error) {
	if err == nil {
		p.mirror.Relay(w, r, name, response)
		return
	}
	if name == toolchainModule && p.shortfall != "" {
		err = fmt.Errorf("%s: %w", p.shortfall, err)
	}
	p.mirror.Fail(w, r, name, err)
}

// fetch goes through the host's sources as its go command would.
func (p *proxy) fetch(ctx context.Context, req request) (*http.Response, error) {
	if p.err != nil {
		return nil, p.err
	}
	if module.MatchPrefixPatterns(p.host.NoProxy, req.name) {
		return p.fetchLocal(ctx, "direct", req)
	}
	var fault error
	for i, s := range p.sources {
		var response *http.Response
		var err error
		if s.local == "" {
			response, err = p.get(ctx, s, req.name, req.path)
		} else {
			response, err = p.fetchLocal(ctx, s.local, req)
		}
		withheld := errors.Is(err, mirror.ErrWithheld)
		switch {
		case err == nil:
			return response, nil
		case errors.Is(err, mirror.ErrNotFound):
		case s.local == "direct" && withheld && i > 0 && req.kind == "info":
			// Go looks for a package's module by trying each prefix of its path.
		case withheld && p.host.public(req.name), !withheld && s.lenient:
			// With the credential this source might have answered, so only a public
			// name goes on to the next.
			fault = cmp.Or(fault, err)
		default:
			return nil, cmp.Or(fault, err)
		}
	}
	return nil, cmp.Or(fault, mirror.ErrNotFound)
}

// get fetches a file from an HTTP source on behalf of a module.
func (p *proxy) get(ctx context.Context, s source, name, file string) (*http.Response, error) {
	address := *s.address
	address.Path = path.Join("/", address.Path, file)
	// Keeps the escapes of the configured path, as in GitLab's group%2Fproject.
	address.RawPath = path.Join("/", s.address.EscapedPath(), file)
	return p.mirror.Get(ctx, mirror.Request{Package: name, Registry: s.address, URL: &address, Access: s.access, Private: p.host.private(name)})
}

func (p *proxy) fetchLocal(ctx context.Context, from string, req request) (*http.Response, error) {
	switch {
	case !req.pinned(), req.name == toolchainModule && from == "direct":
		return nil, mirror.ErrNotFound
	case !p.mirror.Authorize(req.name):
		return nil, errDirect
	}
	select {
	case p.downloads <- struct{}{}:
		defer func() { <-p.downloads }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	file, err := download(ctx, from, module.Version{Path: req.name, Version: req.version}, req.kind)
	if err != nil {
		return nil, err
	}
	return &http.Response{Body: file, ContentLength: -1}, nil
}
