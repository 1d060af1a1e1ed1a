package clients

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

// agent is the SDK's client, on either transport.
type agent struct {
	*sdk.ClientSession
	t        *testing.T
	progress chan string
}

func connect(t *testing.T, transport sdk.Transport) *agent {
	t.Helper()
	a := &agent{t: t, progress: make(chan string, 1000)}
	var err error
	a.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { a.progress <- r.Params.Message },
	}).Connect(t.Context(), transport, nil)
	testbed.Must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func overStdio(w *testbed.World) *agent {
	return connect(w.T, &sdk.CommandTransport{Command: w.Command(w.Cordon, "mcp")})
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func (a *agent) try(ctx context.Context, tool string, arguments object) (*sdk.CallToolResult, error) {
	return a.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments, Meta: sdk.Meta{"progressToken": "token"}})
}

// result also holds the two forms of every result to each other, and to their bound.
func (a *agent) result(isError bool, tool string, arguments object, parts ...string) (fields object) {
	a.t.Helper()
	result, err := a.try(a.t.Context(), tool, arguments)
	testbed.Must(a.t, err)
	text := result.Content[0].(*sdk.TextContent).Text
	testbed.Must(a.t, json.Unmarshal([]byte(text), &fields))
	if result.IsError != isError || len(text) > 50_000 || fields.String() != object(result.StructuredContent.(map[string]any)).String() {
		a.t.Fatalf("%s: isError is %t, with %d bytes: %.2000s", tool, result.IsError, len(text), text)
	}
	testbed.Contains(a.t, text, parts...)
	return fields
}

func (a *agent) call(tool string, arguments object, parts ...string) object {
	a.t.Helper()
	return a.result(false, tool, arguments, parts...)
}

func (a *agent) refused(tool string, arguments object, parts ...string) {
	a.t.Helper()
	a.result(true, tool, arguments, parts...)
}

// awaitTests returns the check whose progress has come as far as its tests.
func (a *agent) awaitTests() (id string) {
	eventually(a.t, "progress names the test stage", func() bool {
		for len(a.progress) > 0 {
			message := <-a.progress
			if queued, ok := strings.CutPrefix(message, "queued as "); ok {
				id = queued
			} else if message == "test" {
				return true
			}
		}
		return false
	})
	return id
}

func (a *agent) useTools() {
	t := a.t
	id := a.call("sandbox_create", object{"labels": object{"by": "agent"}}, `"status":"running"`)["id"]
	a.call("sandbox_list", object{"label": []string{"by=agent"}}, id.(string))
	a.call("sandbox_list", object{"label": []string{"by=other"}}, `"items":[]`)
	a.call("sandbox_keepalive", object{"id": id, "timeout_s": 900}, `"expires_at"`)
	a.call("sandbox_verify", object{"id": id}, `"state":"open"`)
	a.call("sandbox_egress", object{"id": id, "mode": "deny", "lock": true}, `"egress_locked":true`)
	a.call("sandbox_verify", object{"sandbox_id": id}, `"state":"filtered"`, id.(string))
	a.refused("sandbox_egress", object{"id": id, "mode": "public"}, `"code":"conflict"`, "locked")

	a.call("sandbox_exec", object{"sandbox_id": id, "cmd": "cat; echo $A >&2; getent hosts public.test; exit 3", "stdin": "<in>", "env": object{"A": "b"}},
		`"exit_code":3`, `"stdout":"<in>"`, `"stderr":"b\n"`, `"truncated":false`)
	a.call("sandbox_requests", object{"id": id}, testbed.PublicName, `"allowed":false`)
	a.call("sandbox_exec", object{"id": id, "cmd": "seq 300000"}, `"1\n2\n`, `300000\n"`, `"truncated":true`, "stdout: the middle is left out")

	binary := base64.StdEncoding.EncodeToString([]byte("\x00\xff\r\n"))
	a.call("sandbox_write_file", object{"id": id, "path": "a/b", "content": binary, "encoding": "base64"}, `"size":4`)
	a.call("sandbox_read_file", object{"id": id, "path": "/workspace/a/b"}, `"encoding":"base64"`, binary)
	long, got := strings.Repeat("€\r\n", 15_000), ""
	a.call("sandbox_write_file", object{"id": id, "path": "long", "content": long})
	for offset := any(0); offset != nil; {
		page := a.call("sandbox_read_file", object{"id": id, "path": "long", "offset": offset}, `"encoding":"utf-8"`, `"size":75000`)
		got, offset = got+page["content"].(string), page["next_offset"]
	}
	if got != long {
		t.Errorf("the pages add up to %d bytes that are not the file's", len(got))
	}

	a.call("sandbox_pause", object{"id": id}, `"status":"paused"`)
	a.call("sandbox_snapshot", object{"id": id, "name": "kept"}, `"has_memory":true`)
	a.call("snapshot_list", nil, `"name":"kept"`)
	a.call("snapshot_delete", object{"name": "kept"})
	a.call("sandbox_delete", object{"id": a.call("sandbox_fork", object{"id": id}, `"egress_locked":true`)["id"]})
	a.call("sandbox_resume", object{"id": id}, `"processes_preserved":true`)

	a.refused("sandbox_read_file", object{"id": id, "path": "missing"}, `"code":"not_found"`)
	a.refused("sandbox_write_file", object{"id": id, "path": "long"}, "content")
	a.refused("sandbox_write_file", object{"id": id, "path": "long", "content": "!", "encoding": "base64"}, "content: illegal base64")
	a.refused("sandbox_exec", object{"id": id, "command": "true"}, "command: unexpected property")
	a.refused("sandbox_exec", object{"id": id, "sandbox_id": "another", "cmd": "true"}, "sandbox_id")
	a.refused("sandbox_create", object{"egress": object{"mode": "open"}}, "egress.mode")
	a.refused("sandbox_delete", nil, "id")
	a.call("sandbox_delete", object{"id": id}, `"status":"deleted"`)
	a.refused("sandbox_exec", object{"id": id, "cmd": "true"}, `"error"`)

	lookUp := func(name string) object {
		return object{"ref": api.GetVersion, "input": object{"system": "npm", "name": name, "version": "1.0.0"}}
	}
	a.call("actions_call", lookUp("known"), `{"output":{"licenses":["MIT"],"advisories":[],"deprecated":false}}`)
	a.refused("actions_call", lookUp("unknown"), `"code":"not_found"`)
}

// abandonCheck starts a check that would never end, and has leave end it.
func (a *agent) abandonCheck(rest *client.Client, target string, leave func(cancel func())) {
	ctx, cancel := context.WithCancel(a.t.Context())
	defer cancel()
	go func() {
		_, _ = a.try(ctx, "check_pr", object{"target": target, "test": "sleep 3600", "no_audit": true})
	}()
	id := a.awaitTests()
	leave(cancel)
	wantCanceled(a.t, rest, id)
}

func wantCanceled(t *testing.T, rest *client.Client, id string) {
	eventually(t, "the check is canceled", func() bool {
		check, err := rest.Check(t.Context(), id)
		testbed.Must(t, err)
		return check.Error != nil && check.Error.Code == api.Canceled
	})
}

func TestMCPOverStdio(t *testing.T) {
	t.Parallel()
	w := testbed.NewWorld(t)
	w.Advisories().Forget("unknown@1.0.0")
	folder := sandboxes.Folder(filepath.Join(w.State, "service-v1"))
	shutDown := func() {
		cmd := w.Command(w.Cordon, "shutdown")
		testbed.Must(t, cmd.Run())
	}
	defer shutDown()
	a := overStdio(w)

	listed, err := a.ListTools(t.Context(), nil)
	testbed.Must(t, err)
	var readOnly []string
	for _, tool := range listed.Tools {
		if schema := object(tool.InputSchema.(map[string]any)).String(); strings.Contains(schema, "$ref") || strings.Contains(schema, `"shell"`) {
			t.Errorf("%s has the schema %s", tool.Name, schema)
		} else if tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
		testbed.Contains(t, read(t, testbed.Root(t), "docs/mcp.md"), "`"+tool.Name+"`")
	}
	if want := []string{"actions_call", "check_get", "sandbox_list", "sandbox_read_file", "sandbox_requests", "sandbox_verify", "snapshot_list"}; !slices.Equal(readOnly, want) {
		t.Errorf("the read-only tools are %v, want %v", readOnly, want)
	}
	if _, err := os.Stat(folder.Database()); err == nil {
		t.Error("the service started before a tool needed it")
	}
	a.useTools()
	_, err = os.Stat(folder.Database())
	testbed.Must(t, err)

	shutDown()
	repo := filepath.Base(w.Repo(files{"README": "nothing\n"}).Dir)
	a.abandonCheck(client.Local(folder.Dial), repo, func(cancel func()) { cancel() })
	a.call("check_pr", object{"target": repo, "test": "echo broken; exit 1"}, `"verdict":"failed"`, "broken", `"by":"template"`)
	slow := a.call("check_start", object{"target": repo, "test": "sleep 3600"})["id"]
	if status := a.call("check_get", object{"id": slow, "wait_s": 1})["status"]; status == "done" {
		t.Error("a check that sleeps is done")
	}
	a.call("check_cancel", object{"id": slow}, `"status":"done"`, "canceled")
	a.call("check_get", object{"id": a.call("check_start", object{"target": repo, "test": "exit 1"})["id"]}, `"verdict":"failed"`)
	a.refused("check_get", object{"id": "chk_none"}, `"code":"not_found"`)
	a.refused("check_pr", object{"target": repo, "head": "no-such-branch"}, `"code":"invalid"`, "no-such-branch")
}

func TestMCPOverHTTP(t *testing.T) {
	t.Parallel()
	w := testbed.NewWorld(t)
	w.Advisories().Forget("unknown@1.0.0")
	url, _ := serve(w)
	rest, err := client.New(url, apiKey)
	testbed.Must(t, err)
	a := connect(t, &sdk.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: bearer(apiKey)}})
	a.useTools()
	repo := w.Repo(files{"README": "nothing\n"}).Dir
	a.abandonCheck(rest, repo, func(cancel func()) { cancel() })

	// These are of an earlier protocol, which has sessions, and they need none.
	post := func(key bearer, status int, params object) io.ReadCloser {
		body := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}.String()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/mcp", strings.NewReader(body))
		testbed.Must(t, err)
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-06-18"}}
		resp, err := key.RoundTrip(req)
		testbed.Must(t, err)
		if resp.StatusCode != status {
			t.Fatalf("status %d, want %d", resp.StatusCode, status)
		}
		return resp.Body
	}
	_ = post("wrong", http.StatusUnauthorized, object{"name": "sandbox_list"}).Close()
	_ = post(apiKey, http.StatusRequestEntityTooLarge, object{"name": strings.Repeat("x", 4<<20)}).Close()
	waiting := post(apiKey, http.StatusOK, object{
		"name": "check_pr", "arguments": object{"target": repo, "test": "sleep 3600"}, "_meta": object{"progressToken": 1},
	})
	page, err := rest.Checks(t.Context(), "")
	testbed.Must(t, err)
	_ = waiting.Close()
	wantCanceled(t, rest, page.Items[0].ID)

	// With CORDON_URL, a path that the service could not resolve is uploaded.
	cmd := w.Command(w.Cordon, "mcp")
	input, err := cmd.StdinPipe()
	testbed.Must(t, err)
	output, err := cmd.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, cmd.Start())
	remote := connect(t, &sdk.IOTransport{Reader: output, Writer: input})
	remote.refused("check_pr", object{"target": "./missing"}, `"code":"invalid"`)
	remote.abandonCheck(rest, filepath.Base(repo), func(func()) { _ = input.Close() })
	_ = cmd.Wait() // It returns only if the end of its input has ended the program.

	w.Setenv("CORDON_API_KEY", "wrong")
	overStdio(w).refused("sandbox_list", nil, `"code":"unauthorized"`)
}
