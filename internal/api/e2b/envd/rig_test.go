package envd

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/google/go-cmp/cmp"

	"cordon/internal/api"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/service/db"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

// rig is envd over a real service, and a client of one sandbox there.
type rig struct {
	*testing.T
	Sandboxes *sandboxes.Sandboxes
	url, id   string
	// wakes says whether Wake resumes.
	wakes *atomic.Bool
}

func tokenOf(id string) string { return "token-of-" + id }

func newRig(t *testing.T, adjust func(*Server)) rig {
	home := t.TempDir()
	o := sandboxes.Options{
		Engines: engine.Set{gvisor.Engine{Programs: testbed.Programs(t)}}, Network: hostnet.System{}, Store: sure(store.Open(home)),
		DB: sure(db.Open(filepath.Join(home, "state.db"))), Log: slog.New(slog.DiscardHandler), Metrics: metrics.NewSet(), Capacity: sandboxes.DefaultCapacity(),
	}
	boxes := sure(sandboxes.Open(o))
	r := rig{T: t, Sandboxes: boxes, wakes: &atomic.Bool{}}
	holds := func(_ context.Context, id string, proves func(string) bool) bool { return proves(tokenOf(id)) }
	server := New(Options{Sandboxes: boxes, Holds: holds, Log: o.Log, Wake: func(ctx context.Context, id string) (err error) {
		if r.wakes.Load() {
			_, err = boxes.Resume(ctx, id, api.Resume{})
		}
		return err
	}})
	if adjust != nil {
		adjust(server)
	}
	web := httptest.NewServer(server)
	t.Cleanup(func() {
		boxes.Close()
		web.Close()
		_ = o.DB.Close()
	})
	r.url = web.URL
	return r.another("")
}

func (r rig) another(name string) rig {
	r.id = sure(r.Sandboxes.Create(r.Context(), api.CreateSandbox{Name: name, MemoryMiB: 256, DiskMiB: 32})).ID
	return r
}

func (r rig) run(name string, test func(rig)) {
	r.Run(name, func(t *testing.T) {
		r.T = t
		test(r)
	})
}

// send makes a request as the SDK does. headers are names and values in turn; an empty value takes one away.
func (r rig) send(route string, body io.Reader, headers ...string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	r.Cleanup(cancel)
	req := sure(http.NewRequestWithContext(ctx, method, r.url+path, body))
	req.Header = http.Header{idHeader: {r.id}, "X-Access-Token": {tokenOf(r.id)}}
	for ; len(headers) > 0; headers = headers[2:] {
		if req.Header.Set(headers[0], headers[1]); headers[1] == "" {
			req.Header.Del(headers[0])
		}
	}
	return sure(http.DefaultClient.Do(req))
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (r rig) fetch(route, body string, headers ...string) answer {
	resp := r.send(route, strings.NewReader(body), headers...)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(sure(io.ReadAll(resp.Body)))}
}

func pathOf(method string) string {
	if slices.Contains(strings.Fields("Stat MakeDir Move ListDir Remove WatchDir"), method) {
		return "POST /filesystem.Filesystem/" + method
	}
	return "POST /process.Process/" + method
}

// message is any answer or frame.
type message struct {
	Code    any
	Error   struct{ Code string }
	Entry   entry
	Entries []entry

	Processes []struct {
		PID    int
		Tag    string
		Config processConfig
	}
	Event struct {
		Start     struct{ PID int }
		Data      struct{ Stdout, Stderr, PTY []byte }
		End       *end
		Keepalive *struct{}
	}
	Start      *struct{}
	Filesystem struct {
		Name, Type string
		Entry      entry
	}
	last bool
}

type end struct {
	ExitCode      int
	Exited        bool
	Status, Error string
}

func (r rig) rpc(method string, req object, headers ...string) (m message) {
	got := r.fetch(pathOf(method), string(sure(json.Marshal(req))), append([]string{"Content-Type", "application/json"}, headers...)...)
	testbed.Must(r, json.Unmarshal([]byte(got.body), &m))
	return m
}

// ok is rpc for a call that must succeed.
func (r rig) ok(method string, req object) message {
	r.Helper()
	m := r.rpc(method, req)
	if m.Code != nil {
		r.Fatalf("%s %.200v: %v", method, req, m.Code)
	}
	return m
}

type frames struct{ io.ReadCloser }

func (r rig) open(method string, req object, headers ...string) frames {
	body := sure(json.Marshal(req))
	return r.openRaw(method, append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...), headers...)
}

func (r rig) openRaw(method string, body []byte, headers ...string) frames {
	return frames{r.send(pathOf(method), bytes.NewReader(body), append([]string{"Content-Type", "application/connect+json"}, headers...)...).Body} //nolint:bodyclose // It ends with the test.
}

func (f frames) read() (m message, err error) {
	var header [headerSize]byte
	if _, err = io.ReadFull(f, header[:]); err != nil {
		return m, err
	}
	body := make([]byte, binary.BigEndian.Uint32(header[1:]))
	if _, err = io.ReadFull(f, body); err != nil {
		return m, err
	}
	m.last = header[0] == flagEnd
	return m, json.Unmarshal(body, &m)
}

func (f frames) next() message { return sure(f.read()) }

// outcome is the rest of a command's stream.
type outcome struct {
	Stdout, Stderr, PTY, Code string
	End                       end
}

func (f frames) rest() (o outcome) {
	defer f.Close()
	for m := (message{}); !m.last; o.Code = m.Error.Code {
		if m = f.next(); m.Event.End != nil {
			o.End = *m.Event.End
		}
		o.Stdout, o.Stderr, o.PTY = o.Stdout+string(m.Event.Data.Stdout), o.Stderr+string(m.Event.Data.Stderr), o.PTY+string(m.Event.Data.PTY)
	}
	return o
}

func bash(line string) object {
	return object{"process": object{"cmd": "/bin/bash", "args": []string{"-c", line}}, "stdin": false}
}

// begin starts a command, and returns its stream and what selects it.
func (r rig) begin(req object, headers ...string) (frames, object) {
	f := r.open("Start", req, headers...)
	return f, object{"pid": f.next().Event.Start.PID}
}

func (r rig) sh(line string, headers ...string) string {
	r.Helper()
	o := r.open("Start", bash(line), headers...).rest()
	if o.End.Status != "exit status 0" {
		r.Fatalf("%s: %+v", line, o)
	}
	return strings.TrimSpace(o.Stdout)
}

// sure is for a call that has no reason to fail.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

var eventually = testbed.Eventually
