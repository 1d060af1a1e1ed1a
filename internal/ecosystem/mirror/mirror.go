// Package mirror fetches packages on the host for a sandbox that may reach
// nothing else. TLS, proxies, credentials and redirects all end here. It trusts
// the host's configuration, and neither the guest nor what a registry answers.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/host/hostnet"
)

// Mirror serves one check. An ecosystem's handler turns the guest's requests
// into calls of Get, building each address itself.
type Mirror struct {
	network hostnet.Network
	trust   Trust

	// dir is the cache of archives, stored what this check has added to it, and claims a lock for each.
	dir    string
	stored atomic.Int64
	claims sync.Map
	missed atomic.Bool
	ofBase map[Download]bool
	// failing says that a request has used up all its tries.
	failing atomic.Bool

	mu       sync.Mutex
	problems []string
	served   map[Download]bool
	// unlisted has each package that the base locks, and says whether its list of versions was not found.
	unlisted map[string]bool
	// access holds the packages that took the host's own access (true), or were refused for want of it (false).
	access map[string]bool
	// asked holds when each request that awaits its answer was made.
	asked      map[*Request]time.Time
	transports map[route]*http.Transport
}

// New returns a mirror that uses the host's own access only as far as trust allows.
func New(network hostnet.Network, trust Trust) *Mirror {
	return &Mirror{network: network, trust: trust, served: map[Download]bool{}, access: map[string]bool{}, asked: map[*Request]time.Time{}, transports: map[route]*http.Transport{}}
}

// Request is one download.
type Request struct {
	// Package is whose file it is, which decides whether a credential is sent.
	Package string
	// Registry is the configured registry, and URL the address to fetch.
	Registry, URL *url.URL
	Accept        string
	Access        *Access
	// Private says that the host's settings mark the package as private. Being able
	// to reach its registry is then as good as a credential, and is guarded like one.
	Private bool
	// Owns, if set, reports whether an address is the package's own. Any other is
	// fetched without the credential, since a publisher may have chosen it.
	Owns func(*url.URL) bool

	// etag, if not empty, is that of an answer which need not be sent again.
	etag string
}

func (r Request) owns(address *url.URL) bool { return r.Owns == nil || r.Owns(address) }

// ErrNotFound means that the registry was asked in full and has no such thing.
var ErrNotFound = errors.New("not in the registry")

// Get returns a response with status 200, or an error that is safe to show.
func (m *Mirror) Get(ctx context.Context, req Request) (*http.Response, error) {
	if l, ok := ctx.Value(listingKey{}).(*listing); ok {
		return l.get(ctx, m, req)
	}
	return m.get(ctx, req)
}

func (m *Mirror) get(ctx context.Context, req Request) (*http.Response, error) {
	if req.Private && !m.Authorize(req.Package) {
		return nil, ErrWithheld
	}
	m.mu.Lock()
	m.asked[&req] = time.Now()
	m.mu.Unlock()
	answered := func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.asked, &req)
	}
	response, err := m.send(ctx, req)
	if err != nil {
		answered()
		return nil, fmt.Errorf("asking %s: %w", req.Registry.Host, discreet(err))
	}
	response.Body = awaited{response.Body, answered}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, m.refusal(req, response.Request.URL, response.StatusCode)
	}
	return response, nil
}

// awaited is a body that counts as unanswered until it is closed, since it may trickle.
type awaited struct {
	io.ReadCloser
	done func()
}

func (a awaited) Close() error {
	a.done()
	return a.ReadCloser.Close()
}

func (m *Mirror) refusal(req Request, last *url.URL, status int) error {
	// Registries answer 404 too for what the asker may not see.
	hidden := status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusGone
	switch {
	case status == http.StatusNotModified && req.etag != "":
		return errCompared
	case hidden && !m.trust.Covers(req.Package) && req.Access.Authorization(req.Registry, req.URL) != "":
		return ErrWithheld
	case hidden && !req.owns(last) && req.Access.Authorization(req.Registry, last) != "":
		return fmt.Errorf("%s pointed to an address that is not this package's, so the credential was not sent there", req.Registry.Host)
	case status == http.StatusNotFound || status == http.StatusGone:
		return ErrNotFound
	case hidden:
		return fmt.Errorf("%s answered %d %s; check the host's credential for it", req.Registry.Host, status, http.StatusText(status))
	}
	return fmt.Errorf("%s answered %d %s", req.Registry.Host, status, http.StatusText(status))
}

// Relay passes a response's body, and nothing else of it, to the guest.
func (m *Mirror) Relay(w http.ResponseWriter, r *http.Request, pkg string, response *http.Response) {
	defer response.Body.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	if response.ContentLength >= 0 {
		w.Header().Set("Content-Length", fmt.Sprint(response.ContentLength))
	}
	if _, err := io.Copy(w, response.Body); err != nil {
		m.note(r.Context(), pkg, fmt.Errorf("the download was cut short by the registry: %w", discreet(err)))
		panic(http.ErrAbortHandler) // A short body must not look whole.
	}
}

// Fail tells the guest that a download failed, and remembers it unless the
// package simply does not exist. The guest learns nothing of the registry's
// answer. The report quotes err, so it must hold none of that answer either.
func (m *Mirror) Fail(w http.ResponseWriter, r *http.Request, pkg string, err error) {
	switch {
	case errors.Is(err, ErrNotFound):
		http.NotFound(w, r)
		return
	case errors.Is(err, ErrWithheld):
		m.noteAccess(pkg, false)
		err = fmt.Errorf("%w, and %s", err, m.trust.advice())
		http.Error(w, err.Error(), http.StatusForbidden)
	default:
		http.Error(w, "cordon could not fetch this; its report says why", http.StatusBadGateway)
	}
	m.note(r.Context(), pkg, err)
}

func (m *Mirror) note(ctx context.Context, pkg string, err error) {
	if ctx.Err() != nil {
		return // The guest hung up, which is no fault of the registry.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problems = addProblem(m.problems, pkg, err)
}

const maxProblems = 20

// addProblem keeps the first few, each once.
func addProblem(problems []string, pkg string, err error) []string {
	problem := fmt.Sprintf("could not download %s: %v", pkg, err)
	if len(problems) < maxProblems && !slices.Contains(problems, problem) {
		return append(problems, problem)
	}
	return problems
}

// Problems lists the first downloads that failed through no fault of the pull request.
func (m *Mirror) Problems() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.problems)
}

// Unanswered lists the packages for which a registry has kept the mirror waiting
// for longer than a working one does.
func (m *Mirror) Unanswered() (packages []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for req, since := range m.asked {
		if time.Since(since) > 2*time.Second {
			packages = append(packages, req.Package)
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

// Close drops the connections to registries.
func (m *Mirror) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.transports {
		t.CloseIdleConnections()
	}
}

// ReadOnly refuses every method that could publish.
func ReadOnly(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.Error(w, "cordon's mirror is read-only", http.StatusMethodNotAllowed)
			return
		}
		next(w, r)
	})
}
