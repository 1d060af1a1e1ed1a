package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// expect downloads, and checks the status and the one problem, if any. Whatever
// must stay on the host holds the word SECRET.
func (w *world) expect(req Request, wantStatus int, wantProblem string) {
	w.t.Helper()
	status, header, body := w.download(req)
	problems := strings.Join(w.mirror.Problems(), "\n")
	if status != wantStatus || (status == http.StatusOK && body != "content") {
		w.t.Errorf("got %d %q, want %d; problems: %s", status, body, wantStatus, problems)
	}
	if (problems == "") != (wantProblem == "") || !strings.Contains(problems, wantProblem) {
		w.t.Errorf("the problems are %q, want %q", problems, wantProblem)
	}
	if shown := fmt.Sprint(header, body, problems); strings.Contains(strings.ToUpper(shown), "SECRET") {
		w.t.Errorf("a secret got out: %s", shown)
	}
}

func TestTheCredentialIsSentOnlyForTrustedPackages(t *testing.T) {
	for _, hidden := range []int{401, 403, 404} {
		t.Run(fmt.Sprint(hidden), func(t *testing.T) {
			w := newWorld(t)
			w.serve(registryAddr+":443", func(rw http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/public" || r.Header.Get("Authorization") == token {
					rw.Header().Set("Set-Cookie", "SECRET")
					content(rw, r)
				} else {
					answer(hidden)(rw, r)
				}
			})
			w.expect(w.request("https", "trusted"), 200, "")
			w.expect(w.request("https", "public"), 200, "")
			w.expect(w.request("https", "private"), 403, "trust_packages")
			for _, r := range w.requests(registryAddr + ":443") {
				if sent := r.Header.Get("Authorization") != ""; sent != (r.URL.Path == "/trusted") {
					t.Errorf("%s: sent is %v", r.URL, sent)
				}
			}
		})
	}
}

func TestTheZeroTrustSendsNoCredential(t *testing.T) {
	w := newWorld(t)
	w.serve(registryAddr+":443", func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/trusted" && r.Header.Get("Authorization") != token {
			answer(401)(rw, r)
		} else {
			content(rw, r)
		}
	})
	inside := w.request("https", "inside")
	inside.Private = true
	w.expect(w.request("https", "trusted"), 200, "")

	w.mirror = New(w, nil)
	defer w.mirror.Close()
	w.expect(w.request("https", "public"), 200, "")
	w.expect(w.request("https", "trusted"), 403, "--trust")
	w.expect(inside, 403, "--trust")
	if got := fmt.Sprint(w.mirror.Withheld(), w.mirror.Private()); got != "[inside trusted] []" {
		t.Errorf("withheld and private: %s", got)
	}
	for _, r := range w.requests(registryAddr + ":443")[1:] {
		if r.Header.Get("Authorization") != "" || r.URL.Path == "/inside" {
			t.Errorf("the registry saw %s with %q", r.URL, r.Header.Get("Authorization"))
		}
	}
}

func TestWithNoCredentialNothingIsWithheld(t *testing.T) {
	w := newWorld(t)
	w.access.Authorization = func(_, _ *url.URL) string { return "" }
	w.serve(registryAddr+":80", answer(404))
	w.expect(w.request("http", "other"), 404, "")
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		registry      http.HandlerFunc
		status, asked int
		problem       string
	}{
		"fine":          {content, 200, 1, ""},
		"404":           {answer(404), 404, 1, ""},
		"410":           {answer(410), 404, 1, ""},
		"401":           {answer(401), 502, 1, "check the host's credential"},
		"400":           {answer(400), 502, 1, "400 Bad Request"},
		"429":           {busy(429), 502, 7, "429"},
		"503":           {busy(503), 502, 7, "could not download trusted: " + registryHost + " answered 503"},
		"reason phrase": {raw("HTTP/1.1 400 SECRET\r\n\r\n"), 502, 1, "400"},
		"cut body":      {raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncont"), 0, 1, "cut short"},
		"cut chunks":    {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ncont\r\n"), 0, 1, "cut short"},
		"bad trailer":   {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nSECRET\r\n\r\n"), 0, 1, "cut short"},
		"hang-up":       {raw(""), 502, 3, "closed early"},
		"not HTTP":      {raw("SECRET\r\n\r\n"), 502, 3, "no valid HTTP"},
		"bad location":  {redirect("http://a b/?sig=SECRET"), 502, 3, "no valid HTTP"},
		"unknown host":  {redirect("http://SECRET.example.com/"), 502, 3, "did not resolve"},
		"closed port":   {redirect("http://" + publicAddr + "/SECRET"), 502, 3, "connection refused"},
		"loop":          {redirect("/SECRET"), 502, 33, "too many times"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.serve(registryAddr+":80", c.registry)
			w.expect(w.request("http", "trusted"), c.status, c.problem)
			if got := len(w.requests(registryAddr + ":80")); got != c.asked {
				t.Errorf("the registry was asked %d times, want %d", got, c.asked)
			}
		})
	}
}

func busy(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
	}
}

func TestPatienceRunsOutOnce(t *testing.T) {
	w := newWorld(t)
	w.serve(registryAddr+":80", busy(429))
	for _, want := range []int{7, 7 + 3} {
		if status, _, _ := w.download(w.request("http", "trusted")); status != 502 || len(w.requests(registryAddr+":80")) != want {
			t.Errorf("got %d after %d requests, want %d", status, len(w.requests(registryAddr+":80")), want)
		}
	}
}

func TestAPassingFailureIsNoProblem(t *testing.T) {
	w := newWorld(t)
	var recovered atomic.Bool
	w.serve(registryAddr+":80", func(rw http.ResponseWriter, r *http.Request) {
		if !recovered.Swap(true) {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
		content(rw, r)
	})
	w.expect(w.request("http", "trusted"), 200, "")
}

func TestProblemsAreFewAndNeverTheGuestsDoing(t *testing.T) {
	m := newWorld(t).mirror
	fail := func(ctx context.Context, pkg string) int {
		m.Fail(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), pkg, errors.New("failed"))
		return len(m.Problems())
	}
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	if fail(gone, "a") != 0 || fail(t.Context(), "a") != 1 || fail(t.Context(), "a") != 1 {
		t.Errorf("got %q", m.Problems())
	}
	for i := range 100 {
		fail(t.Context(), fmt.Sprint(i))
	}
	if got := len(m.Problems()); got != 20 {
		t.Errorf("%d problems were kept", got)
	}
}

func TestReadOnly(t *testing.T) {
	for method, want := range map[string]int{"GET": 200, "HEAD": 200, "PUT": 405, "POST": 405, "PATCH": 405, "DELETE": 405, "OPTIONS": 405, "get": 405} {
		reached, got := false, httptest.NewRecorder()
		ReadOnly(func(http.ResponseWriter, *http.Request) { reached = true }).ServeHTTP(got, httptest.NewRequest(method, "/a", nil))
		if got.Code != want || reached != (want == 200) {
			t.Errorf("%s: status %d, reached %v", method, got.Code, reached)
		}
	}
}
