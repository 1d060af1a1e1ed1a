package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

// The server says whether it got the value, and echoes what it got.
func TestSecrets(t *testing.T) {
	w := world(t)
	const value = "hush-4f1d-hush"
	var mu sync.Mutex
	heard := map[string]string{}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		got := password + r.Header.Get("Token") + r.URL.Query().Get("token")
		mu.Lock()
		defer mu.Unlock()
		if name := strings.Split(r.URL.Path, "/")[1]; got != "" {
			heard[name] = got
		} else {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		}
		w.Header().Set("Echo", got)
		fmt.Fprint(w, "echo:", got)
	})
	trusted, other, unencrypted := w.TLSServer(handler, true), w.TLSServer(handler, true), httptest.NewServer(handler)
	untrusted, plain := w.TLSServer(handler, false), fmt.Sprint(policy.HostLoopback, ":", unencrypted.Listener.Addr().(*net.TCPAddr).Port)
	defer unencrypted.Close()
	d := startDaemon(w, http.DefaultTransport)
	w.Setenv("TOKEN", value)
	w.Call("create", "-n", "a", "--net", "host", "--on-timeout", "pause", "-e", "API=https://"+trusted,
		"--secret", "TOKEN@"+trusted+","+plain, "--secret", "TOKEN@"+untrusted).Want(0)
	in := func(name, script string) testbed.Result { return w.Call("exec", name, "--", "sh", "-c", script) }

	in("a", `set -e; curl -sSi -H "Token: $TOKEN" $API/curl; curl -sS "$API/query?token=$TOKEN"
node -e 'fetch(process.env.API + "/node", {headers: {Token: process.env.TOKEN}})'
python3 -c 'import os, urllib.request as u; u.urlopen(u.Request(os.environ["API"] + "/python", headers={"Token": os.environ["TOKEN"]}))'
git ls-remote "https://me:$TOKEN@${API#https://}/git" || true
echo 'class A { public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream(); } }' > A.java; java A.java "$API/java?token=$TOKEN"
GOFLAGS=-mod=mod GOPROXY="https://me:$TOKEN@${API#https://}/go" GONOSUMDB=* go list -m a.test/b@v1.0.0 || true
env`).Want(0, "Echo: **************", "echo:**************", "TOKEN=cordon-secret-TOKEN-placeholder")
	in("a", `curl -sSk -H "Token: $TOKEN" https://`+other+`/other; curl -sS -H "Token: $TOKEN" http://`+plain+`/plain; curl -fsS -H "Token: $TOKEN" https://`+untrusted+"/untrusted").Want(22, "502")
	w.Call("egress", "a").Want(0, "it was sent the placeholder of TOKEN", "did not prove its name")

	w.Call("fork", "a", "-n", "b").Want(0)
	in("b", `curl -sS -H "Token: $TOKEN" $API/fork`).Want(0)
	w.Call("snapshot", "create", "kept", "--from", "a").Want(0)
	w.Call("run", "-e", "API=https://"+trusted, "kept", "--", "sh", "-c", `curl -sSk -H "Token: cordon-secret-TOKEN-placeholder" $API/snapshot`).Want(0)
	w.Call("pause", "a").Want(0)
	w.Call("resume", "a").Want(0)
	in("a", `curl -sS -H "Token: $TOKEN" $API/resumed`).Want(0)
	testbed.Contains(t, string(d.page("/v1/sandboxes/a")), trusted)
	equal(t, "the value is in an answer", strings.Contains(string(d.page("/v1/sandboxes")), value), false)

	w.Call("shutdown").Want(0)
	_ = d.cmd.Wait()
	w.Output(w.Command("grep", "-rlD", "skip", value, w.State, w.Dir)).Want(1)
	w.Output(w.Command("grep", "-rlD", "skip", "cordon-secret-TOKEN", w.State)).Want(0)
	startDaemon(w, http.DefaultTransport)
	w.Call("resume", "b").Want(0, "forgotten the secret TOKEN")
	w.Call("resume", "a", "--secret", "TOKEN").Want(0)
	in("a", `curl -sS -H "Token: $TOKEN" $API/restarted`).Want(0)

	want := map[string]string{}
	for name := range strings.FieldsSeq("curl query node python git java go fork resumed restarted") {
		want[name] = value
	}
	for name := range strings.FieldsSeq("other plain snapshot") {
		want[name] = "cordon-secret-TOKEN-placeholder"
	}
	mu.Lock()
	defer mu.Unlock()
	equal(t, "what the servers got", heard, want)
	w.Call("create", "--secret", "UNSET@a.test").Want(2, "empty, or not exported")
	equal(t, "an inline value is shown", strings.Contains(w.Call("create", "--secret", "A="+value+"@a.test").Want(2, "NAME@HOST").Stderr, value), false)
}
