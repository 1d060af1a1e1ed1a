package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Lists is what a registry said of versions during an install. While it still says
// the same, a manager would resolve the same manifests to the same tree.
type Lists struct {
	// Asked has the guest's requests: each path with its Accept header.
	Asked [][2]string
	// Answers goes by a digest of the registry's address, which may hold a secret.
	Answers map[string]Answer
}

// Answer stands for one list. Its Sum is empty if the registry had none.
type Answer struct{ ETag, Sum string }

// maxLists bounds the lists of one install that are asked for again.
const maxLists = 10_000

// listing is the value in the context of a request for a list.
type listing struct {
	mu sync.Mutex
	Lists
	// confirmed is nil while the lists are being noted. Later it holds those that are as they were.
	confirmed map[string]bool
}

type listingKey struct{}

// NoteLists wraps a handler to note its answers to the paths that match. noted returns nil if there were too many.
func NoteLists(handler http.Handler, paths *regexp.Regexp) (_ http.Handler, noted func() *Lists) {
	l, asked := &listing{Lists: Lists{Answers: map[string]Answer{}}}, map[[2]string]bool{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if paths.MatchString(r.URL.Path) {
				l.mu.Lock()
				if len(asked) <= maxLists {
					asked[[2]string{r.URL.Path, r.Header.Get("Accept")}] = true
					r = r.WithContext(context.WithValue(r.Context(), listingKey{}, l))
				}
				l.mu.Unlock()
			}
			handler.ServeHTTP(w, r)
		}), func() *Lists {
			l.mu.Lock()
			defer l.mu.Unlock()
			if len(asked) > maxLists {
				return nil
			}
			return &Lists{Asked: slices.Collect(maps.Keys(asked)), Answers: maps.Clone(l.Answers)}
		}
}

// Current asks for the lists again, and reports whether all are as they were. The handler's mirror is of no other use afterwards.
func (lists *Lists) Current(ctx context.Context, handler http.Handler) bool {
	l := &listing{Lists: *lists, confirmed: map[string]bool{}}
	var group errgroup.Group
	group.SetLimit(32)
	for _, asked := range lists.Asked {
		r := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: asked[0]}, Header: http.Header{"Accept": {asked[1]}}}
		group.Go(func() error {
			handler.ServeHTTP(unheard{}, r.WithContext(context.WithValue(ctx, listingKey{}, l)))
			return nil
		})
	}
	_ = group.Wait() // Nothing returns an error.
	return len(l.confirmed) == len(lists.Answers)
}

type unheard struct{}

func (unheard) Header() http.Header         { return http.Header{} }
func (unheard) Write(p []byte) (int, error) { return len(p), nil }
func (unheard) WriteHeader(int)             {}

// errCompared spares a handler the work on a list that nobody will read.
var errCompared = errors.New("the list was only compared")

// get is Mirror.Get for a list.
func (l *listing) get(ctx context.Context, m *Mirror, req Request) (*http.Response, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(req.URL.String()+" "+req.Accept)))
	settle := func(answer Answer) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if was, noted := l.Answers[id]; l.confirmed == nil {
			l.Answers[id] = answer
		} else if noted && was.Sum == answer.Sum {
			l.confirmed[id] = true
		}
	}
	var was Answer
	if l.confirmed != nil {
		was = l.Answers[id]
		req.etag = was.ETag
	}
	response, err := m.get(ctx, req)
	switch {
	case errors.Is(err, errCompared):
		settle(was)
		return nil, err
	case errors.Is(err, ErrNotFound):
		settle(Answer{})
		return nil, err
	case err != nil:
		return nil, err
	}
	sum, body := sha256.New(), response.Body
	read := io.TeeReader(body, sum)
	response.Body = awaited{io.NopCloser(read), func() {
		_, _ = io.CopyN(io.Discard, read, maxArchive) // If it is cut short, the sum differs.
		_ = body.Close()
		settle(Answer{response.Header.Get("ETag"), hex.EncodeToString(sum.Sum(nil))})
	}}
	if l.confirmed != nil {
		_ = response.Body.Close()
		return nil, errCompared
	}
	return response, nil
}
