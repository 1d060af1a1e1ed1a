package webhook

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/forge"
	"cordon/internal/testbed"
)

func (r *rig) signed(kind, body string) testbed.Delivery {
	if r.kind == forge.GitLab {
		return testbed.GitLabDelivery(r.url, kind, body, time.Now())
	}
	return testbed.GitHubDelivery(r.url, kind, body)
}

func TestBadEventsQueueNothing(t *testing.T) {
	onBoth(t, func(r *rig) {
		good, kind := r.move(7, pullAt{Head: headA}).Body, r.word("pull_request", "Merge Request Hook")
		with := func(old, text string) testbed.Delivery { return r.signed(kind, strings.ReplaceAll(good, old, text)) }
		forged := func(body, proof string) testbed.Delivery {
			d := r.signed(kind, body)
			d.Header[r.word("X-Hub-Signature-256", "X-Gitlab-Token")] = proof
			return d
		}
		for name, c := range map[string]struct {
			testbed.Delivery
			want int
		}{
			"no signature":           {forged(good, ""), 401},
			"a wrong one":            {forged(good, "sha256="+strings.Repeat("0", 64)), 401},
			"a wrong one, not JSON":  {forged("{", testbed.HookSecret+"x"), 401},
			"too large":              {r.signed(kind, good+strings.Repeat(" ", maxEvent)), 413},
			"empty":                  {r.signed(kind, ""), 400},
			"cut short":              {r.signed(kind, good[:len(good)-1]), 400},
			"deep":                   {r.signed(kind, strings.Repeat("[", 1<<20)), 400},
			"an empty object":        {r.signed(kind, "{}"), 400},
			"no kind":                {r.signed("", good), 400},
			"a number in quotes":     {with(":7", `:"7"`), 400},
			"a negative number":      {with(":7", ":-7"), 400},
			"a branch as the head":   {with(headA, "main"), 400},
			"a name that climbs":     {with("acme/widget", "acme/../other"), 400},
			"a name with a query":    {with("acme/widget", "acme/a/pull/1?"), 400},
			"a name with an escape":  {with("acme/widget", "acme/%2e%2e"), 400},
			"a name with a request":  {with("acme/widget", "acme/a/-/merge_requests/7/b"), 400},
			"another owner":          {with("acme/widget", "acme-evil/widget"), 200},
			"a listed name's prefix": {with("acme/widget", "solo/one-more"), 200},
			"a ping":                 {r.signed(r.word("ping", "System Hook"), `{"zen": "Hi"}`), 200},
			"a push":                 {r.signed(r.word("push", "Push Hook"), good), 200},
			"another action":         {with(r.word("synchronize", "update"), r.word("edited", "approved")), 200},
		} {
			if got := testbed.Deliver(r, c.Delivery); got != c.want {
				r.Errorf("%s: got %d, want %d", name, got, c.want)
			}
		}
		endless := httptest.NewRequest(http.MethodPost, "/", io.MultiReader(strings.NewReader(good), strings.NewReader(strings.Repeat(" ", maxEvent))))
		for name, value := range r.signed(kind, good).Header {
			endless.Header.Set(name, value)
		}
		answer := httptest.NewRecorder()
		r.hooks.Load().Handler(r.config.Sites[0]).ServeHTTP(answer, endless)
		r.equal("with no length given", answer.Code, 413)
		r.equal("rows", r.number(`SELECT (SELECT count(*) FROM hook_pulls) + (SELECT count(*) FROM hook_deliveries)`), 0)

		r.send(r.signed(kind, r.word("payload="+url.QueryEscape(good), good)), 202)
		r.push(8, pullAt{Head: headB, Project: r.word("Solo/ONE", "Acme/sub/group/deep")})
		r.equal("checks", len(r.checks.list()), 2)

		testbed.Must(r, r.config.DB.Close())
		r.send(r.signed(kind, good), 503)
	})
}

func TestFewLargeEventsAreHeldAtOnce(t *testing.T) {
	r := newRig(t, forge.GitHub)
	small := r.move(7, pullAt{Head: headA})
	large := r.signed("pull_request", small.Body+strings.Repeat(" ", smallEvent))
	var stalled []*io.PipeWriter
	var served sync.WaitGroup
	for range largeAtOnce {
		body, sender := io.Pipe()
		req := httptest.NewRequest(http.MethodPost, "/", body)
		req.Header.Set("X-Hub-Signature-256", "sha256=wrong")
		served.Go(func() { r.hooks.Load().Handler(r.config.Sites[0]).ServeHTTP(httptest.NewRecorder(), req) })
		_, err := sender.Write(make([]byte, 2*smallEvent))
		testbed.Must(t, err)
		stalled = append(stalled, sender)
	}
	r.send(large, http.StatusServiceUnavailable)
	r.send(small, http.StatusAccepted)
	for _, sender := range stalled {
		testbed.Must(t, sender.Close())
	}
	served.Wait()
	r.send(large, http.StatusAccepted)
}

func TestSignatures(t *testing.T) {
	// The example in GitHub's documentation.
	github := Site{Kind: forge.GitHub, Secret: "It's a Secret to Everybody"}.
		verifier(http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}})
	if !github([]byte("Hello, World!")) || github([]byte("Hello, World?")) {
		t.Error("GitHub's example is misjudged")
	}

	r := newRig(t, forge.GitLab, func(r *rig) { r.config.Sites[0].SigningKey, _ = SigningKey(testbed.GitLabSigningToken + "\r\n") })
	good := r.move(7, pullAt{Head: headA})
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		r.send(testbed.GitLabDelivery(r.url, "Merge Request Hook", good.Body, time.Now().Add(skew)), 401)
	}
	r.send(testbed.Delivery{URL: good.URL, Body: good.Body + " ", Header: good.Header}, 401)
	signature := good.Header["webhook-signature"]
	good.Header["webhook-signature"] = "" // The secret token will not do in its place.
	r.send(good, 401)
	good.Header["webhook-signature"] = "v1,b2xk " + signature
	r.send(good, 202)
}

func TestRepository(t *testing.T) {
	for entry, want := range map[string]string{
		"Acme/Widget.git": "acme/widget", "acme/*": "acme/*", "a/b/c": "a/b/c", "a/b/*": "a/b/*",
		"*": "", "*/*": "", "acme": "", "acme/w*": "", "a/*/c": "", "https://git.example/a/b": "",
	} {
		if got, err := Repository(forge.GitLab, entry); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q, %v", entry, got, err)
		}
	}
	if _, err := Repository(forge.GitHub, "a/b/c"); err == nil {
		t.Error("GitHub has no subgroups")
	}
}
