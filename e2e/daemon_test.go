package e2e

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

var updateOpenAPI = flag.Bool("update", false, "write docs/openapi.json from what the service serves")

// daemon is a running `cordon serve`.
type daemon struct {
	*client.Client
	t         *testing.T
	cmd       *exec.Cmd
	url, key  string
	transport http.RoundTripper
}

var waitUntil = testbed.Eventually

func startDaemon(w *testbed.World, transport http.RoundTripper, args ...string) *daemon {
	return startDaemonAs(w, transport, w.Command(w.Cordon, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...))
}

func startDaemonAs(w *testbed.World, transport http.RoundTripper, serve *exec.Cmd) *daemon {
	t := w.T
	log, err := os.CreateTemp(w.Dir, "log-")
	testbed.Must(t, err)
	defer log.Close()
	d := &daemon{t: t, transport: transport, cmd: serve}
	d.cmd.Stderr, d.cmd.Cancel = log, func() error { return d.cmd.Process.Signal(syscall.SIGTERM) }
	testbed.Must(t, d.cmd.Start())
	t.Cleanup(func() { _ = d.cmd.Wait() })
	waitUntil(t, "it serves", func() bool {
		said := textOf(t, log.Name())
		if found := regexp.MustCompile(`"serving","url":"(.*?)"`).FindStringSubmatch(said); found != nil {
			d.url = found[1]
		} else if strings.Contains(said, "cordon: ") {
			t.Fatal(said)
		}
		return d.url != ""
	})
	// Through its own mounts, which may not be the test's.
	d.key = strings.TrimSpace(textOf(t, fmt.Sprint("/proc/", serve.Process.Pid, "/root"), w.State, "service-v1/api-key"))
	d.Client, err = client.New(d.url, d.key)
	testbed.Must(t, err)
	d.Client = d.Through(transport)
	return d
}

func (d *daemon) page(path string) []byte {
	req, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, d.url+path, nil)
	testbed.Must(d.t, err)
	req.Header.Set("Authorization", "Bearer "+d.key)
	resp, err := d.transport.RoundTrip(req)
	testbed.Must(d.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	testbed.Must(d.t, err)
	return body
}

// occupy starts a sandbox with a command running in it, and returns the host's processes for it.
func (d *daemon) occupy(name string) []string {
	_, err := d.Create(d.t.Context(), api.CreateSandbox{Name: name})
	testbed.Must(d.t, err)
	_, err = d.Start(d.t.Context(), name, api.Exec{Cmd: "sleep 600"})
	testbed.Must(d.t, err)
	return descendants(d.t, d.cmd.Process.Pid)
}

func awaitGone(t *testing.T, pids []string) {
	equal(t, "there were processes", len(pids) > 0, true)
	for _, pid := range pids {
		waitUntil(t, "process "+pid+" ends", func() bool {
			state := status(pid, "State")
			return state == "" || state[0] == 'Z'
		})
	}
}

func TestDaemonOverTLS(t *testing.T) {
	w := world(t)
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	private, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	testbed.Must(t, err)
	files{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}.Write(t, w.Dir)
	w.Output(w.Command(w.Cordon, "serve", "--tls-cert", "cert.pem")).Want(2, "--tls-key")
	d := startDaemon(w, donor.Client().Transport, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	equal(t, "the scheme", d.url[:6], "https:")
	for name, want := range map[string]fs.FileMode{"": 0o700, "api-key": 0o600, "state.db": 0o600} {
		info, err := os.Stat(filepath.Join(w.State, "service-v1", name))
		testbed.Must(t, err)
		equal(t, "the mode of "+name, info.Mode().Perm(), want)
	}
	w.Output(w.Command(w.Cordon, "serve", "--listen", "127.0.0.1:0")).Want(2, "already runs")

	processes := d.occupy("a")
	own := policy.HostLoopback + d.url[strings.LastIndex(d.url, ":"):]
	_, err = d.SetEgress(t.Context(), "a", api.Egress{Mode: policy.Allowlist, Allow: []string{policy.HostLoopback + ":*"}})
	testbed.Must(t, err)
	for target, code := range map[string]int{own: 1, strings.Replace(donor.Listener.Addr().String(), "127.0.0.1", policy.HostLoopback, 1): 0} {
		result, err := d.Exec(t.Context(), "a", api.Exec{Cmd: "true <>/dev/tcp/" + strings.Replace(target, ":", "/", 1)})
		testbed.Must(t, err)
		equal(t, "connecting to "+target, result.ExitCode, code)
	}
	testbed.Contains(t, string(d.page("/healthz")), `"egress":"filtered"`)
	testbed.Contains(t, string(d.page("/metrics")), "\ncordon_sandboxes 1\n", "\ncordon_commands_total 3\n", `cordon_proofs_total{state="filtered"} 1`,
		`cordon_http_requests_total{route="POST /v1/sandboxes",status="201"} 1`, "cordon_sandbox_create_seconds_bucket", "process_open_fds")

	testbed.Must(t, d.cmd.Process.Signal(syscall.SIGTERM))
	testbed.Must(t, d.cmd.Wait())
	awaitGone(t, processes)
	equal(t, "folders left", len(w.Scratch()), 0)
}

func TestDaemonRestartsAfterSIGKILL(t *testing.T) {
	w := world(t)
	first := startDaemon(w, &http.Transport{})
	processes := first.occupy("victim")
	testbed.Must(t, first.cmd.Process.Kill())
	awaitGone(t, processes)
	left := w.Scratch()
	equal(t, "folders to sweep", len(left), 1)
	cgroups, _ := os.ReadFile(filepath.Join(left[0], "cgroups")) // A host may give it none.

	d := startDaemon(w, &http.Transport{})
	equal(t, "the key", d.key, first.key)
	for _, path := range append(strings.Fields(string(cgroups)), left...) {
		if _, err := os.Stat(path); err == nil {
			t.Error(path, "is still there")
		}
	}
	equal(t, "the living", string(d.page("/v1/sandboxes")), `{"items":[]}`+"\n")
	testbed.Contains(t, string(d.page("/v1/sandboxes?status=deleted")), `"name":"victim","status":"deleted","reason":"the service was killed"`)
	testbed.Contains(t, string(d.page("/v1/sandboxes/victim/logs")), `"cmd":"sleep 600"`, `"running":false,"exit_code":null`)
	testbed.Contains(t, string(d.page("/v1/sandboxes/victim/requests")), "was lost")
	d.occupy("victim")
}

func TestOpenAPIDocument(t *testing.T) {
	w := world(t)
	var served bytes.Buffer
	testbed.Must(t, json.Indent(&served, startDaemon(w, &http.Transport{}).page("/openapi.json"), "", "  "))
	served.WriteByte('\n')
	path := filepath.Join(testbed.Root(t), "docs/openapi.json")
	if *updateOpenAPI {
		testbed.Must(t, os.WriteFile(path, served.Bytes(), 0o644))
	}
	equal(t, "docs/openapi.json, which `go test ./e2e -run TestOpenAPIDocument -update` writes", served.String(), textOf(t, path))
}

func TestDaemonOnDemand(t *testing.T) {
	w := world(t)
	cordon := func(args ...string) testbed.Result { return w.Output(w.Command(w.Cordon, args...)) }
	defer cordon("shutdown")
	names := []string{"one", "two", "three"}
	var callers []*exec.Cmd
	for _, name := range names {
		caller := w.Command(w.Cordon, "run", "-d", "--name", name, "base")
		caller.Stderr = t.Output()
		testbed.Must(t, caller.Start())
		callers = append(callers, caller)
	}
	for _, caller := range callers {
		testbed.Must(t, caller.Wait())
	}
	cordon("ls").Want(0, names...)
	cordon("serve", "--listen", "127.0.0.1:0").Want(2, "already runs")
	cordon(append([]string{"rm", "-f"}, names...)...).Want(0)

	startDaemon(w, &http.Transport{}).occupy("successor")
	cordon("ls").Want(0, "successor")
}
