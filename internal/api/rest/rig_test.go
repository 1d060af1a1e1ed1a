package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metrics"
	"github.com/danielgtaylor/huma/v2"
	gocmp "github.com/google/go-cmp/cmp"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/service/db"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

const rigKey = "the-key"

// rig is a service with real sandboxes, on every address of the closed network.
// As a transport, it holds each answer to the OpenAPI document.
type rig struct {
	*client.Client
	t         testing.TB
	server    *Server
	transport *http.Transport
	// home holds all that the service stores, and its log.
	home, url string
	port      int
}

func newRig(t testing.TB, adjust ...func(*sandboxes.Options)) *rig {
	r := &rig{t: t, home: t.TempDir(), transport: &http.Transport{}}
	listener, err := net.Listen("tcp", ":0")
	testbed.Must(t, err)
	r.port = listener.Addr().(*net.TCPAddr).Port
	r.url = fmt.Sprint("http://127.0.0.1:", r.port)
	log, err := os.Create(filepath.Join(r.home, "log"))
	testbed.Must(t, err)
	o := sandboxes.Options{
		Engines: engine.Set{gvisor.Engine{Programs: testbed.Programs(t)}}, Network: hostnet.Guarded{Network: hostnet.System{}, Port: uint16(r.port)},
		Log: slog.New(slog.NewJSONHandler(log, nil)), Metrics: metrics.NewSet(), Capacity: sandboxes.DefaultCapacity(),
	}
	o.Store, err = store.Open(r.home)
	testbed.Must(t, err)
	o.DB, err = db.Open(filepath.Join(r.home, "state.db"))
	testbed.Must(t, err)
	for _, change := range adjust {
		change(&o)
	}
	boxes, err := sandboxes.Open(o)
	testbed.Must(t, err)
	r.server = New(Options{
		Key: rigKey, Sandboxes: boxes, Log: o.Log, Metrics: o.Metrics,
		Health: func() api.Health { return api.Health{Status: "ok", Egress: "inconclusive"} },
	})
	web := &http.Server{Handler: r.server}
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() {
		boxes.Close()
		_, _, _ = web.Close(), o.DB.Close(), log.Close()
	})
	plain, err := client.New(r.url, rigKey)
	testbed.Must(t, err)
	r.Client = plain.Through(r)
	return r
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.transport.RoundTrip(req)
	_, route := r.server.mux.Handler(req)
	document := r.server.api.OpenAPI()
	op := operations(document)[route]
	if err != nil || op == nil {
		return resp, err
	}
	promised, kind := op.Responses[strconv.Itoa(resp.StatusCode)], resp.Header.Get("Content-Type")
	if resp.StatusCode >= http.StatusBadRequest {
		promised = cmp.Or(promised, op.Responses["default"])
	}
	if promised == nil || promised.Content[kind] == nil {
		r.t.Errorf("%s answered %d as %q, which the document does not list", route, resp.StatusCode, kind)
	} else if schema := promised.Content[kind].Schema; schema != nil {
		resp.Body = &checkedLines{ReadCloser: resp.Body, check: func(line []byte) {
			var value any
			var found huma.ValidateResult
			err := json.Unmarshal(line, &value)
			if huma.Validate(document.Components.Schemas, schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &found); err != nil || len(found.Errors) > 0 {
				r.t.Errorf("%s answered %.500s against the document: %v %v", route, line, err, found.Errors)
			}
		}}
		if kind != jsonLines { // A decoder may stop short of the line's end.
			defer resp.Body.Close()
			whole, err := io.ReadAll(resp.Body)
			resp.Body = io.NopCloser(bytes.NewReader(whole))
			return resp, err
		}
	}
	return resp, nil
}

// operations are by route, as the mux spells it.
func operations(document *huma.OpenAPI) map[string]*huma.Operation {
	all := map[string]*huma.Operation{}
	for path, item := range document.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Delete, item.Patch} {
			if op != nil {
				all[op.Method+" "+path] = op
			}
		}
	}
	return all
}

type checkedLines struct {
	io.ReadCloser
	begun []byte
	check func(line []byte)
}

func (c *checkedLines) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	for part := range bytes.Lines(p[:n]) {
		if c.begun = append(c.begun, part...); bytes.HasSuffix(part, []byte("\n")) {
			c.check(c.begun)
			c.begun = nil
		}
	}
	return n, err
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request as curl would, of a route such as "GET /healthz".
func (r *rig) send(authorization, route, body string) answer {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body))
	testbed.Must(r.t, err)
	req.Header = http.Header{"Authorization": {authorization}, "Content-Type": {"application/x-www-form-urlencoded"}}
	resp, err := r.RoundTrip(req)
	testbed.Must(r.t, err)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(sure(io.ReadAll(resp.Body)))}
}

func (r *rig) raw(route, body string) answer {
	r.t.Helper()
	return r.send("Bearer "+rigKey, route, body)
}

func (r *rig) create(req api.CreateSandbox) string {
	r.t.Helper()
	made, err := r.Create(r.t.Context(), req)
	testbed.Must(r.t, err)
	return made.ID
}

func (r *rig) exec(id string, req api.Exec) api.Result {
	r.t.Helper()
	result, err := r.Exec(r.t.Context(), id, req)
	testbed.Must(r.t, err)
	return result
}

// sh returns what a shell line printed on standard output.
func (r *rig) sh(id, line string) string {
	r.t.Helper()
	return strings.TrimSpace(r.exec(id, api.Exec{Cmd: line}).Stdout)
}

// sure is for a call that has no reason to fail.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func refused(t testing.TB, err error, code api.Code, text string) {
	t.Helper()
	if !api.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

var eventually = testbed.Eventually
