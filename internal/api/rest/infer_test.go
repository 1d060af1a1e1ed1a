package rest_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metrics"

	"cordon/internal/api/rest"
	"cordon/internal/check/audit"
	"cordon/internal/report/note"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

const (
	chatRoute, actionRoute = "/v1/infer/chat/completions", "/v1/actions/call"
	chatQuestion           = `{"model":"b3os/any","messages":[{"role":"user","content":"hi"}]}`
	callersKey             = "the-callers-key"
)

// outsideRoutes serves the two routes that call other servers, which need no sandbox.
type outsideRoutes struct {
	t   *testing.T
	url string
}

func serveOutside(t *testing.T, lookUps audit.Options, model note.Model) outsideRoutes {
	routes := rest.New(rest.Options{Key: callersKey, Log: slog.New(slog.DiscardHandler), Metrics: metrics.NewSet(), Sandboxes: &sandboxes.Sandboxes{}})
	routes.ServeActions(lookUps)
	routes.ServeInfer(model)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return outsideRoutes{t, server.URL}
}

func (o outsideRoutes) post(route, body string) *http.Response {
	req, err := http.NewRequestWithContext(o.t.Context(), http.MethodPost, o.url+route, strings.NewReader(body))
	testbed.Must(o.t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + callersKey}, "X-Api-Key": {callersKey}}
	resp, err := http.DefaultClient.Do(req)
	testbed.Must(o.t, err)
	return resp
}

// want returns the answer's headers and body.
func (o outsideRoutes) want(route, body string, status int, parts ...string) string {
	o.t.Helper()
	resp := o.post(route, body)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		o.t.Errorf("status %d, want %d: %s (%v)", resp.StatusCode, status, text, err)
	}
	answer := fmt.Sprintf("%v\n%s", resp.Header, text)
	testbed.Contains(o.t, answer, parts...)
	return answer
}

func TestChatPassesFieldsThrough(t *testing.T) {
	model := testbed.NewModel(t, "hello there")
	o := serveOutside(t, audit.Options{}, note.Model{URL: model.URL, Name: "real", Key: model.Key})
	const unknown = `"chat_template_kwargs":{"z":"<&>","a":null},"huge":1e999,"messages":[{"content":"hi"}],"model":"%s","seed":12345678901234567890123`
	for i, names := range [][2]string{{"b3os/any", "real"}, {"another", "another"}} {
		o.want(chatRoute, "{"+fmt.Sprintf(unknown, names[0])+"}", 200, "application/json", "hello there")
		testbed.Contains(t, model.Requests()[i], "{"+fmt.Sprintf(unknown, names[1])+"}")
	}
	o.want(chatRoute, `{"stream":true,`+chatQuestion[1:], 200, "text/event-stream", `"there"`, "\n\ndata: [DONE]\n\n")
	o.want(chatRoute, `{}`, 400, "messages is required")
	o.want(chatRoute, `[1]`, 400, `"invalid"`)

	model.Instead(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), callersKey) {
			t.Errorf("the caller's key went upstream: %v", r.Header)
		}
		testbed.Always(200, `{"note":"none"}`)(w, r)
	})
	o.want(chatRoute, chatQuestion, 200)
	serveOutside(t, audit.Options{}, note.Model{URL: model.URL, Name: "real"}).want(chatRoute, chatQuestion, 200)
	serveOutside(t, audit.Options{}, note.Model{URL: model.URL, Name: "real", Key: "none"}).want(chatRoute, chatQuestion, 200, `"none"`)
	serveOutside(t, audit.Options{}, note.Model{URL: model.URL}).want(chatRoute, chatQuestion, 503, "set CORDON_MODEL")
	serveOutside(t, audit.Options{}, note.Model{}).want(chatRoute, chatQuestion, 503, "CORDON_MODEL_URL")
	serveOutside(t, audit.Options{}, note.Model{URL: "http://127.0.0.1:1/v1", Name: "real"}).want(chatRoute, chatQuestion, 502, "did not answer")
}

func TestChatFaultsNeverShowTheKey(t *testing.T) {
	const key = "sk/secret+key"
	model := testbed.NewModel(t, "")
	o := serveOutside(t, audit.Options{}, note.Model{URL: model.URL, Name: "real", Key: key})
	for _, c := range []struct {
		upstream   int
		kind, body string
		status     int
		says       string
	}{
		{401, "", `{"error":{"message":"Incorrect key: sk/secret***"}}`, 502, "CORDON_MODEL_KEY"},
		{404, "", `{"error":{"code":"model_not_found","message":"for sk/secret+key"}}`, 404, `"model_not_found","message":"for ***"`},
		{404, "", "404 page not found", 502, "ends in /v1"},
		{429, "", `{"error":{"message":"sk\/secret\u002Bkey"}}`, 429, "Retry-After:[7]"},
		{429, "", "", 429, `"full"`},
		{500, "", `{"error":{"message":"sk%2Fsecret%2Bkey"}}`, 500, `"***"`},
		{500, "text/html", "<html>" + key, 502, "HTTP 500"},
		{307, "", "", 502, "no redirect"},
		{200, "text/html", "<html>" + key, 502, `"upstream"`},
		{200, "", "", 502, `"upstream"`},
		{200, "", `{"choices":[`, 502, `"upstream"`},
		{200, "", `{"echo":"` + key + `"}`, 200, `"***"`},
		{200, "text/event-stream", "", 502, "empty"},
		{200, "text/event-stream", "data: " + key + "\r\n\r\n", 200, "data: ***\n\n"},
	} {
		model.Instead(func(w http.ResponseWriter, r *http.Request) {
			for name, value := range map[string]string{"Content-Type": c.kind, "Retry-After": "7", "X-Echo": key, "Location": r.URL.Path} {
				w.Header().Set(name, value)
			}
			testbed.Always(c.upstream, c.body)(w, r)
		})
		if answer := o.want(chatRoute, chatQuestion, c.status, c.says); strings.Contains(answer, "secret") {
			t.Errorf("%v: the key came back in %s", c, answer)
		}
	}
}

func TestChatStreamsAsItComes(t *testing.T) {
	model := testbed.NewModel(t, "")
	o := serveOutside(t, audit.Options{}, note.Model{URL: model.URL, Name: "real", Key: model.Key})
	pieces, left := make(chan string, 1), make(chan struct{})
	model.Instead(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for {
			select {
			case <-r.Context().Done():
				close(left)
				return
			case piece := <-pieces:
				if piece == "" {
					panic(http.ErrAbortHandler)
				}
				fmt.Fprint(w, piece)
				_ = http.NewResponseController(w).Flush()
			}
		}
	})
	pieces <- "data: one\ndata: " + model.Key[:5]
	broken := o.post(chatRoute, chatQuestion)
	defer broken.Body.Close()
	lines := bufio.NewReader(broken.Body)
	for _, step := range [][2]string{{"data: one\n", model.Key[5:] + "\n"}, {"data: ***\n", ""}} {
		if line, err := lines.ReadString('\n'); line != step[0] {
			t.Fatalf("got %q (%v), want %q", line, err, step[0])
		}
		pieces <- step[1]
	}
	if _, err := io.ReadAll(lines); err == nil {
		t.Error("a stream that broke off passed for a whole one")
	}

	pieces <- "data: one\n"
	_ = o.post(chatRoute, chatQuestion).Body.Close()
	<-left
}

func TestActionsCall(t *testing.T) {
	depsDev := testbed.NewAdvisories(t)
	depsDev.Add("@a/b@1.0.0", testbed.Advisory{ID: "GHSA-1"})
	depsDev.Deprecate("@a/b@1.0.0")
	o := serveOutside(t, audit.Options{DepsDevURL: depsDev.URL}, note.Model{})
	const call = `{"ref":"io.b3os/deps-dev/get-version@1","input":{"system":"NPM","name":"@a/b","version":"1.0.0"}}`
	const found = `{"output":{"licenses":["MIT"],"advisories":["GHSA-1"],"deprecated":true}}`
	o.want(actionRoute, call, 200, found)
	o.want(actionRoute, strings.Replace(call, "@1", "@2", 1), 400, "ref: ")
	o.want(actionRoute, strings.Replace(call, "NPM", "apt", 1), 400, "system")
	o.want(actionRoute, strings.Replace(call, `,"version":"1.0.0"`, "", 1), 400, "version")
	for fault, status := range map[testbed.Fault]int{
		{Status: 404, Times: 1}: 404, {Status: 429, Times: 1}: 200, {Status: 429, RetryAfter: "3600", Times: 1}: 502, {Status: 500, Times: 4}: 502,
		{Body: "<html>", Times: 1}: 502, {Body: "{}", Times: 1}: 502, {Times: 1}: 502,
	} {
		depsDev.Fail(testbed.DepsDev, fault)
		o.want(actionRoute, call, status, map[int]string{200: found, 404: `"not_found"`, 502: `"upstream"`}[status])
	}
	serveOutside(t, audit.Options{DepsDevURL: depsDev.URL, OfflineDir: t.TempDir()}, note.Model{}).want(actionRoute, call, 503, "CORDON_OSV_OFFLINE")
}
