package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	attempts  = 3
	firstWait = 250 * time.Millisecond
	maxWait   = time.Minute
)

var errPartialID = errors.New("the commit is not given by its whole ID")

// A caller calls a configured forge's API with a token.
type caller struct {
	kind  Kind
	token string
	// once leaves every further try to whoever called.
	once bool
}

func (c caller) notTheAPI() error {
	if c.kind == GitLab {
		return errors.New("the answer is not one of GitLab's API; check CORDON_GITLAB_URL")
	}
	return errors.New("the answer is not one of GitHub's API; check GITHUB_API_URL")
}

// pull reads a pull or merge request that has a head.
func (c caller) pull(ctx context.Context, address string) (Pull, error) {
	var answer json.RawMessage
	if _, err := c.call(ctx, http.MethodGet, address, nil, &answer, true); err != nil {
		return Pull{}, err
	}
	if pull, err := decode(answer); err == nil && (pull.Head != "" || pull.Closed) {
		return pull, nil
	}
	return Pull{}, c.notTheAPI()
}

// write wants an object back, so that a proxy's sign-in page is not taken for success.
func (c caller) write(ctx context.Context, method, address string, content any, repeatable bool) error {
	_, err := c.call(ctx, method, address, content, &struct{}{}, repeatable)
	return err
}

// remove deletes what is at address, if it is still there.
func (c caller) remove(ctx context.Context, address string) error {
	_, err := c.call(ctx, http.MethodDelete, address, nil, nil, true)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code == http.StatusNotFound {
		return nil
	}
	return err
}

// each visits every item of a list.
func each[T any](ctx context.Context, c caller, address string, visit func(T)) error {
	return pages(ctx, c, address, func(items []T) {
		for _, item := range items {
			visit(item)
		}
	})
}

// pages counts the pages itself, so that no Link can lead the token away.
func pages[T any](ctx context.Context, c caller, address string, visit func(T)) error {
	for n := 1; n <= maxPages; n++ {
		var page T
		header, err := c.call(ctx, http.MethodGet, fmt.Sprintf("%sper_page=100&page=%d", address, n), nil, &page, true)
		if err != nil {
			return err
		}
		if visit(page); !strings.Contains(header.Get("Link"), `rel="next"`) {
			return nil
		}
	}
	return fmt.Errorf("the list has over %d pages", maxPages)
}

// call tries again after a rate limit. After a server's error the request may have
// taken effect, so it is sent again only if that is harmless.
func (c caller) call(ctx context.Context, method, address string, content, answer any, repeatable bool) (http.Header, error) {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // It holds only strings and numbers.
	}
	for attempt := 1; ; attempt++ {
		got, err := exchange(ctx, nil, method, address, c.token, body, maxPage)
		if err == nil && answer != nil && json.Unmarshal(got.body, answer) != nil {
			return nil, c.notTheAPI()
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			return got.header, err
		}
		wait := refused.wait(firstWait << (attempt - 1))
		passing := refused.limited() || repeatable && refused.code >= http.StatusInternalServerError
		if c.once || !passing || attempt == attempts || wait > maxWait {
			return nil, withToken{refused, c.kind}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

// wait is how long the forge asks to be left alone.
func (r *refusal) wait(unsaid time.Duration) time.Duration {
	if seconds, err := strconv.ParseUint(r.header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	} else if r.header.Get("X-RateLimit-Remaining") != "0" {
		return unsaid
	} else if reset, err := strconv.ParseInt(r.header.Get("X-RateLimit-Reset"), 10, 40); err == nil {
		return max(time.Until(time.Unix(reset, 0)), time.Second)
	}
	return time.Hour
}

// RateLimit returns how long to leave the forge alone, or 0 if err is no rate limit.
func RateLimit(err error) time.Duration {
	if r, ok := errors.AsType[*refusal](err); ok && r.limited() {
		return min(max(r.wait(time.Minute), time.Second), time.Hour)
	}
	return 0
}

// Refused reports whether the forge turned a request down, so that asking again soon will not help.
func Refused(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && !r.limited() && r.code < http.StatusInternalServerError
}

// withToken words a refusal for someone who has already given a token.
type withToken struct {
	*refusal
	kind Kind
}

func (w withToken) Unwrap() error { return w.refusal }

func (w withToken) Error() string {
	switch {
	case w.limited():
		return fmt.Sprintf("the token's rate limit is used up; try again later (HTTP %d)", w.code)
	case denied(w.refusal) && w.kind == GitLab:
		return fmt.Sprintf("CORDON_GITLAB_TOKEN may not do this, or it does not exist (HTTP %d); it needs the api scope and the Developer role", w.code)
	case denied(w.refusal):
		return fmt.Sprintf("GITHUB_TOKEN may not do this, or it does not exist (HTTP %d); a comment needs pull-requests: write "+
			"and a status statuses: write, which a fork's run never has", w.code)
	}
	return w.refusal.Error()
}
