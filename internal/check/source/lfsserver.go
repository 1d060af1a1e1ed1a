package source

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	lfsBatch    = 100 // objects in one request, which is what servers accept
	lfsParallel = 8
	lfsType     = "application/vnd.git-lfs+json"
)

// An lfsServer speaks Git LFS's batch API. Its own words are never repeated, since they could echo a credential.
type lfsServer struct {
	*web
	whyAnonymous error
	login        http.Header // nil until the server has refused a request without one
}

// An lfsObject is the server's answer about one object.
type lfsObject struct {
	pointer
	Error   struct{ Code int }
	Actions struct {
		Download struct {
			Href   string
			Header map[string]string
		}
	}
}

var errLFSRefused = errors.New("refused the request")

// download saves the objects in dir, and returns each one's failure.
func (s *lfsServer) download(ctx context.Context, batch []pointer, dir string) ([]error, error) {
	objects, err := s.ask(ctx, batch)
	if errors.Is(err, errLFSRefused) && s.login == nil {
		s.login, err = s.credentials(ctx)
		if err == nil {
			objects, err = s.ask(ctx, batch)
		}
	}
	switch {
	case errors.Is(err, errLFSRefused) && !s.authorized:
		return nil, fmt.Errorf("%s refused an anonymous request: %w", s.location, s.whyAnonymous)
	case errors.Is(err, errLFSRefused):
		return nil, fmt.Errorf("%s %w; set CORDON_GIT_TOKEN to a token that can read it, or run git lfs fetch in a clone and check that", s.location, err)
	case err != nil:
		return nil, fmt.Errorf("asking %s failed; check that git lfs can reach it from this machine (%w)", s.location, err)
	}
	failures := make([]error, len(batch))
	var g errgroup.Group
	g.SetLimit(lfsParallel)
	for i, p := range batch {
		g.Go(func() error { failures[i] = s.get(ctx, p, objects[p.OID], dir); return nil })
	}
	return failures, g.Wait()
}

func (s *lfsServer) ask(ctx context.Context, batch []pointer) (map[string]lfsObject, error) {
	body, err := json.Marshal(map[string]any{"operation": "download", "transfers": []string{"basic"}, "objects": batch})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.String()+"/objects/batch", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if s.login != nil {
		request.Header = s.login.Clone()
	}
	request.Header.Set("Accept", lfsType)
	request.Header.Set("Content-Type", lfsType)
	answer, err := s.do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	switch answer.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return nil, fmt.Errorf("%w (status %d)", errLFSRefused, answer.StatusCode)
	default:
		return nil, fmt.Errorf("status %d", answer.StatusCode)
	}
	var list struct{ Objects []lfsObject }
	if json.NewDecoder(io.LimitReader(answer.Body, 4<<20)).Decode(&list) != nil {
		return nil, errors.New("the answer is not that of an LFS server")
	}
	objects := map[string]lfsObject{}
	for _, o := range list.Objects {
		objects[o.OID] = o
	}
	return objects, nil
}

// credentials asks git for what it would send to the server. On a route that is not authorized, git is sealed, and
// knows only what the URL itself holds.
func (s *lfsServer) credentials(ctx context.Context) (http.Header, error) {
	logins, err := logins(ctx, s.git, s.String(), s.credential(), s.req)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if s.req.Canary != "" {
		header.Set("X-Cordon-Canary", s.req.Canary)
	}
	if name, value, ok := strings.Cut(s.config["http.extraheader"], ":"); ok {
		header.Set(name, strings.TrimSpace(value))
	}
	if header.Get("Authorization") != "" {
		return header, nil
	}
	for i := len(logins) - 1; i >= 0; i-- {
		out, err := logins[i].output(ctx, "url="+s.String()+"\n\n", "credential", "fill")
		if err != nil {
			continue
		}
		fields := map[string]string{}
		for line := range strings.SplitSeq(out, "\n") {
			key, value, _ := strings.Cut(line, "=")
			fields[key] = value
		}
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(fields["username"]+":"+fields["password"])))
		break
	}
	return header, nil
}

// get sends the link only the headers that the server gave for it.
func (s *lfsServer) get(ctx context.Context, p pointer, o lfsObject, dir string) error {
	link := o.Actions.Download
	if link.Href == "" {
		return fmt.Errorf("%s does not offer it (code %d); push it with git lfs push", s.location, o.Error.Code)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.Href, nil)
	if err != nil {
		return fmt.Errorf("%s gave a malformed link; check that git lfs can fetch it", s.location)
	}
	for name, value := range link.Header {
		request.Header.Set(name, value)
	}
	answer, err := s.do(request)
	if err == nil {
		defer answer.Body.Close()
		if answer.StatusCode == http.StatusOK {
			return p.save(answer.Body, p.fileIn(dir))
		}
		err = fmt.Errorf("status %d", answer.StatusCode)
	}
	return fmt.Errorf("its download failed; run git lfs fetch in a clone and check that (%w)", err)
}
