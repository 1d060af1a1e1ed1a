package retry

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const firstPause, longestPause = 150 * time.Millisecond, time.Minute

// HTTP sends a request up to Tries times.
type HTTP struct {
	// Client makes each try. Nil means http.DefaultClient.
	Client *http.Client
	Tries  int
	// Transient reports whether a try is worth another. Nil means a 429, a 5xx or a broken connection.
	Transient func(*http.Response, error) bool
}

// Do returns the last try's result, as http.Client would. It starts no pause that would outlast the request's deadline.
func (h HTTP) Do(req *http.Request) (*http.Response, error) {
	repeatable, err := retryablehttp.FromRequest(req)
	if err != nil {
		return nil, err
	}
	if h.Client == nil {
		h.Client = http.DefaultClient
	}
	client := retryablehttp.Client{
		HTTPClient: h.Client, RetryMax: h.Tries - 1, RetryWaitMin: firstPause, RetryWaitMax: longestPause,
		CheckRetry: h.again, Backoff: pause, ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	return client.Do(repeatable)
}

func (h HTTP) again(ctx context.Context, resp *http.Response, err error) (bool, error) {
	asked := pause(0, 0, 0, resp)
	if end, ok := ctx.Deadline(); ctx.Err() != nil || asked > longestPause || ok && asked > time.Until(end) {
		return false, nil
	} else if h.Transient != nil {
		return h.Transient(resp, err), nil
	}
	return retryablehttp.DefaultRetryPolicy(context.WithoutCancel(ctx), resp, err)
}

func pause(first, longest time.Duration, try int, resp *http.Response) time.Duration {
	if resp != nil {
		if asked, ok := After(resp.Header); ok {
			return asked
		}
	}
	return retryablehttp.DefaultBackoff(first, longest, try, nil)
}

// After returns the pause that an answer asks for, by Retry-After or by a rate limit that is used up.
// The library reads only the first, and not with the 403 that GitHub sends.
func After(header http.Header) (_ time.Duration, asked bool) {
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0), true
	} else if header.Get("X-RateLimit-Remaining") != "0" {
		return 0, false
	} else if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 40); err == nil {
		return max(time.Until(time.Unix(reset, 0)), time.Second), true
	}
	return time.Hour, true
}
