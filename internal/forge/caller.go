package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"cordon/internal/host/retry"
)

var errPartialID = errors.New("the commit is not given by its whole ID")

// A caller calls a forge's API with a token.
type caller struct {
	kind  Kind
	token string
	// once leaves every further try to whoever called.
	once bool
	via  http.RoundTripper // nil is the default
}

func (c caller) notTheAPI() error {
	return fmt.Errorf("the answer is not one of %s's API; check %s", dialects[c.kind].title, dialects[c.kind].apiVariable)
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
	if c.kind == Gitea {
		address += "limit=50&"
	}
	for n := 1; n <= maxPages; n++ {
		var page T
		header, err := c.call(ctx, http.MethodGet, fmt.Sprintf("%sper_page=100&page=%d", address, n), nil, &page, true)
		if err != nil {
			return err
		}
		visit(page)
		if !strings.Contains(header.Get("Link"), `rel="next"`) {
			return nil
		}
	}
	return fmt.Errorf("the list has over %d pages", maxPages)
}

// call sends content as JSON, and reads the answer into answer unless that is nil.
func (c caller) call(ctx context.Context, method, address string, content, answer any, repeatable bool) (http.Header, error) {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // It holds only strings and numbers.
	}
	got, err := c.exchange(ctx, method, address, body, maxPage, repeatable)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return nil, withToken{refused, c.kind}
	} else if err == nil && answer != nil && json.Unmarshal(got.body, answer) != nil {
		return nil, c.notTheAPI()
	}
	return got.header, err
}

// RateLimit returns how long to leave the forge alone, or 0 if err is no rate limit.
func RateLimit(err error) time.Duration {
	r, ok := errors.AsType[*refusal](err)
	if !ok || !r.limited() {
		return 0
	} else if wait, asked := retry.After(r.header); asked {
		return min(max(wait, time.Second), time.Hour)
	}
	return time.Minute
}

// Refused reports whether the forge turned a request down, so that asking again soon will not help.
func Refused(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && !r.limited() && !r.passing()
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
	case denied(w.refusal):
		return fmt.Sprintf("%s may not do this, or it does not exist (HTTP %d); %s", w.kind.TokenVariable(), w.code, dialects[w.kind].needs)
	}
	return w.refusal.Error()
}
