package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

// callTool starts `cordon mcp` with one more variable, and returns its answer to one call.
func callTool(w *testbed.World, variable, tool, arguments string) string {
	cmd := w.Command(w.Cordon, "mcp")
	cmd.Env = append(cmd.Environ(), variable)
	in, err := cmd.StdinPipe()
	testbed.Must(w.T, err)
	out, err := cmd.StdoutPipe()
	testbed.Must(w.T, err)
	testbed.Must(w.T, cmd.Start())
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	lines := bufio.NewReader(out)
	fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	_, err = lines.ReadString('\n')
	testbed.Must(w.T, err)
	fmt.Fprintf(in, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", tool, arguments)
	answer, err := lines.ReadString('\n')
	testbed.Must(w.T, err)
	return answer
}

func TestOnDemandServiceHasTheCallersSettings(t *testing.T) {
	w := world(t)
	cordon := func(args ...string) testbed.Result { return w.Output(w.Command(w.Cordon, args...)) }
	defer cordon("shutdown")
	files{"osv/empty": ""}.Write(t, w.Dir)
	w.Setenv("CORDON_OSV_OFFLINE", "osv")
	cordon("create", "--name", "box", "--no-net", "--cpus", "1000").Want(0, "--cpus 1000 is cut to")

	forge := httptest.NewServer(http.NotFoundHandler())
	defer forge.Close()
	other, request := "GITHUB_SERVER_URL="+forge.URL, `{"target":"owner/repo","pr":289,"fail_on":"advisory","job":"one"}`
	testbed.Contains(t, callTool(w, other, "check_pr", request), "started with another GITHUB_SERVER_URL;")
	testbed.Contains(t, callTool(w, other, "actions_call", `{"ref":"io.b3os/deps-dev/get-version@1","input":{"system":"npm","name":"a","version":"1"}}`), "started with another")
	testbed.Contains(t, callTool(w, other, "sandbox_delete", `{"id":"box"}`), `"name":"box"`)
	testbed.Contains(t, callTool(w, other, "check_pr", request), strings.TrimPrefix(forge.URL, "http://"))
}

func TestChecksAsPeopleAskForThem(t *testing.T) {
	w := world(t)
	d := startDaemon(w, http.DefaultTransport, "--spares", "0")
	for body, want := range map[string]bool{
		`{"target":"owner/repo","pr":289,"fail_on":"advisory","omit":"docs"}`: true,
		`{"target":"owner/repo"}`:                     false,
		`{"target":"owner/repo#1","fail_on":"typos"}`: false,
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.url+"/v1/checks", strings.NewReader(body))
		testbed.Must(t, err)
		req.Header.Set("Authorization", "Bearer "+d.key)
		resp, err := d.transport.RoundTrip(req)
		testbed.Must(t, err)
		testbed.Must(t, resp.Body.Close())
		equal(t, body+" is taken", resp.StatusCode < http.StatusBadRequest, want)
	}
	testbed.Contains(t, w.Run("owner/repo", "--pr", "289").Want(3).Stdout, "owner/repo#289")

	gc := func() string { return w.Output(w.Command(w.Cordon, "gc", "--dry-run")).Want(0).Stderr }
	equal(t, "with no service named", gc(), "")
	w.Setenv("CORDON_URL", d.url)
	testbed.Contains(t, gc(), "gc acts on this machine")
}
