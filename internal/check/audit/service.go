package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"cordon/internal/host/retry"

	"golang.org/x/sync/errgroup"
)

const (
	// maxAnswer is OSV's own limit.
	maxAnswer = 32 << 20
	// maxPages ends a service's paging that would not end by itself.
	maxPages = 500
	// parallel bounds the requests to one service that are under way at once.
	parallel = 8
)

// service is a source of answers, by its name in a report and its base address.
type service struct{ name, base string }

// statusError is an answer other than 200.
type statusError struct {
	service string
	code    int
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.service, e.code, http.StatusText(e.code))
}

func hasStatus(err error, codes ...int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(codes, status.code)
}

// open posts question, or gets if that is nil. Its error quotes neither the
// address, which may hold a password, nor the answer.
func (s service) open(ctx context.Context, route string, question any) (io.ReadCloser, error) {
	method, body := http.MethodGet, []byte(nil)
	if question != nil {
		text, err := json.Marshal(question)
		if err != nil {
			return nil, err
		}
		method, body = http.MethodPost, text
	}
	request, err := http.NewRequestWithContext(ctx, method, s.base+route, bytes.NewReader(body))
	if err != nil {
		return nil, s.unreached(ctx, err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "cordon")
	response, err := retry.HTTP{Tries: 4}.Do(request)
	if err != nil {
		return nil, s.unreached(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, &statusError{s.name, response.StatusCode}
	}
	return response.Body, nil
}

// call is open for an answer in JSON.
func (s service) call(ctx context.Context, route string, question, answer any) error {
	body, err := s.open(ctx, route, question)
	if err != nil {
		return err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxAnswer))
	if err != nil {
		return s.unreached(ctx, err)
	}
	if json.Unmarshal(text, answer) != nil {
		return s.malformed()
	}
	return nil
}

func (s service) unreached(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s had not answered when %w", s.name, context.Cause(ctx))
	}
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return fmt.Errorf("%s could not be reached (%w)", s.name, err)
}

func (s service) malformed() error {
	return fmt.Errorf("%s's answer is not what its API describes", s.name)
}

// each calls do for the items, a few at a time and in their order. After an
// error it starts no more, so a dead service costs one round of retries.
func each[T any](items []T, do func(T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallel)
	for _, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return do(item)
		})
	}
	return group.Wait()
}
