package forge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"

	"cordon/internal/host/retry"
)

// A reply is a successful answer.
type reply struct {
	header http.Header
	body   []byte
}

// exchange tries again after a rate limit. After a server's error the request may have taken effect, so it is sent
// again only if it is repeatable. An error holds no token and no text of the forge's.
func (c caller) exchange(ctx context.Context, method, address string, content []byte, limit int, repeatable bool) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content))
	if err != nil {
		return reply{}, errors.New("the API's address is not a URL; check " + dialects[c.kind].apiVariable)
	}
	req.Close = true // few requests for each check: leave no idle connection behind
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "cordon")
	if content != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if token := strings.TrimSpace(c.token); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	client := &http.Client{Transport: secondaryLimits{cmp.Or(c.via, http.DefaultTransport)}, Timeout: timeLimit, CheckRedirect: keepTokenHome}
	resp, err := retry.HTTP{Client: client, Tries: 3, Transient: func(resp *http.Response, err error) bool {
		if c.once || err != nil || resp.StatusCode < http.StatusBadRequest {
			return false
		}
		r := &refusal{resp.StatusCode, resp.Header}
		return r.limited() || repeatable && r.passing()
	}}.Do(req)
	if err != nil {
		return reply{}, unanswered(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 != 2 {
		return reply{}, &refusal{resp.StatusCode, resp.Header}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
	if err != nil {
		return reply{}, unanswered(err)
	}
	if len(body) > limit {
		return reply{}, fmt.Errorf("the answer is over %d MiB", limit>>20)
	}
	return reply{resp.Header, body}, nil
}

// secondaryLimits gives a Retry-After to a limit of GitHub's that only the message tells from a lack of rights. GitHub asks for a minute then.
type secondaryLimits struct{ http.RoundTripper }

var secondaryLimit = regexp.MustCompile(`(?i)secondary rate limit|abuse detection`)

func (s secondaryLimits) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.RoundTripper.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusForbidden {
		message, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // Nothing else reads a refusal's body.
		if _, asked := retry.After(resp.Header); !asked && secondaryLimit.Match(message) {
			resp.Header.Set("Retry-After", "60")
		}
	}
	return resp, err
}

// keepTokenHome is stricter than net/http, which lets a token follow a redirect to a subdomain or another port.
func keepTokenHome(req *http.Request, via []*http.Request) error {
	away := Origin(req.URL.String()) != Origin(via[0].URL.String())
	switch {
	case len(via) > 5:
		return errors.New("too many redirects")
	case req.Method != via[0].Method, away && req.Method != http.MethodGet:
		return http.ErrUseLastResponse // A write must not turn into a read, nor take a report elsewhere.
	case away:
		req.Header.Del("Authorization")
	}
	return nil
}

// unanswered keeps only causes that this machine words: net/http's own errors quote what the server sent.
func unanswered(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not trusted; name the CA in SSL_CERT_FILE")
	}
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %v", timeLimit)
	}
	return errors.New("no valid HTTP answer")
}

// A refusal is an answer other than success.
type refusal struct {
	code   int
	header http.Header
}

// limited includes GitHub's limits, which are a 403 that asks for a pause.
func (r *refusal) limited() bool {
	_, asked := retry.After(r.header)
	return r.code == http.StatusTooManyRequests || r.code == http.StatusForbidden && asked
}

// passing includes the 409 that GitLab gives while another status of the commit is being set.
func (r *refusal) passing() bool {
	return r.code >= http.StatusInternalServerError || r.code == http.StatusConflict
}

func (r *refusal) Error() string {
	cause := "the forge failed"
	switch {
	case r.limited():
		cause = "the rate limit is used up; a token raises it"
	case r.code == http.StatusUnauthorized, r.code == http.StatusForbidden:
		cause = "access was refused; check the token"
	case r.code == http.StatusNotFound:
		cause = "it was not found; a private repository needs a token"
	}
	return fmt.Sprintf("%s (HTTP %d)", cause, r.code)
}
