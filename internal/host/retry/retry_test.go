package retry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type transport func(*http.Request) *http.Response

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r), nil }

// The clock is synctest's, so the pauses are exact and take no time.
func TestHTTP(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		status   int
		header   http.Header
		deadline time.Duration
		want     []time.Duration
	}{
		"success":             {200, nil, time.Hour, []time.Duration{0}},
		"a lasting refusal":   {404, nil, time.Hour, []time.Duration{0}},
		"a server's error":    {502, nil, time.Hour, []time.Duration{0, firstPause, 3 * firstPause}},
		"seconds":             {429, http.Header{"Retry-After": {"7"}}, time.Hour, []time.Duration{0, 7 * s, 14 * s}},
		"a date":              {503, http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:00:09 GMT"}}, time.Hour, []time.Duration{0, 9 * s, 9 * s}},
		"a limit's reset":     {429, http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"946684805"}}, time.Hour, []time.Duration{0, 5 * s, 6 * s}},
		"more than a minute":  {429, http.Header{"Retry-After": {"61"}}, time.Hour, []time.Duration{0}},
		"past the time limit": {429, http.Header{"Retry-After": {"7"}}, 10 * s, []time.Duration{0, 7 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got []time.Duration
			began := time.Now()
			client := &http.Client{Transport: transport(func(r *http.Request) *http.Response {
				got = append(got, time.Since(began))
				return &http.Response{StatusCode: c.status, Header: c.header, Body: r.Body}
			})}
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1:1", strings.NewReader("question"))
			resp, err := HTTP{Client: client, Tries: 3}.Do(req)
			if err != nil {
				t.Fatal(name, err)
			}
			defer resp.Body.Close()
			if body, _ := io.ReadAll(resp.Body); !slices.Equal(got, c.want) || resp.StatusCode != c.status || string(body) != "question" {
				t.Errorf("%s: tried at %v, and got %d %q", name, got, resp.StatusCode, body)
			}
		})
	}
}

func TestBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notified int
		b := Backoff{First: time.Second, Longest: time.Minute, Transient: func(err error) bool { return errors.Is(err, io.EOF) }, Notify: func(error) { notified++ }}
		for _, last := range []error{nil, io.ErrClosedPipe} {
			results := []error{io.EOF, io.EOF, last}
			err := b.Do(t.Context(), func() error { defer func() { results = results[1:] }(); return results[0] })
			if !errors.Is(err, last) || len(results) != 0 {
				t.Errorf("got %v, want %v; %d results are left", err, last, len(results))
			}
		}
		if notified != 4 {
			t.Errorf("told of %d pauses", notified)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		b.For = time.Hour
		if err := b.Do(ctx, func() error { return io.EOF }); !errors.Is(err, io.EOF) {
			t.Errorf("with a limit: got %v", err)
		}
		b.For = 0
		if err := b.Do(ctx, func() error { return io.EOF }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no limit: got %v", err)
		}
	})
}
