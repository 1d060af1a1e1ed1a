package envd

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestTakes(t *testing.T) {
	for request, taken := range map[[2]string]bool{
		{"/files", ""}: true, {"/files", Port}: true, {"/files", "3000"}: false, {"/health", "8080"}: false,
		{"/process.Process/List", ""}: true, {"/healthz", ""}: false, {"/sandboxes", ""}: false,
	} {
		r := httptest.NewRequest(http.MethodGet, request[0], nil)
		r.Header.Set("E2b-Sandbox-Port", request[1])
		want(t, fmt.Sprint(request), New(Options{}).Takes(r), taken)
	}
}

// sign makes a URL's query as the SDK does.
func sign(token, operation, path, user, expiry string) url.Values {
	sum := sha256.Sum256([]byte(strings.TrimSuffix(strings.Join([]string{path, operation, user, token, expiry}, ":"), ":")))
	return url.Values{"path": {path}, "username": {user}, "signature_expiration": {expiry}, "signature": {"v1_" + base64.RawStdEncoding.EncodeToString(sum[:])}}
}

func TestAdmission(t *testing.T) {
	other := newRig(t, nil)
	r := other.another("named")
	r.sh("echo mine >f")
	r.run("tokens", func(r rig) {
		for token, status := range map[string]int{tokenOf(r.id): 200, "": 401, "wrong": 401, tokenOf(other.id): 401} {
			want(r, "a file with "+token, r.fetch("GET /files?path=f", "", "X-Access-Token", token).status, status)
			want(r, "an RPC with "+token, r.fetch(pathOf("List"), "{}", "X-Access-Token", token, "Content-Type", "application/json").status, status)
		}
		want(r, "a name for an ID", r.fetch("GET /health", "", idHeader, "named").status, 502)
		want(r, "another's file", other.fetch("GET /files?path=f", "").status, 404)
	})
	r.run("signatures", func(r rig) {
		bare := func(method string, query url.Values) answer {
			return r.fetch(method+" /files?"+query.Encode(), "new", idHeader, "", "X-Access-Token", "", "Content-Type", "application/octet-stream")
		}
		with := func(query url.Values, name, value string) url.Values {
			query.Set(name, value)
			return query
		}
		token, soon, past := tokenOf(r.id), fmt.Sprint(time.Now().Unix()+1000), fmt.Sprint(time.Now().Unix()-10)
		want(r, "the SDK's own example", sign("0tQG31xiMp0IOQfaz9dcwi72L1CPo8e0", "read", "hello.txt", "user", "").Get("signature"), "v1_gUtH/s9YCJWgCizjfUxuWfhFE4QSydOWEIIvfLwDr6E")
		want(r, "with no expiry", bare("GET", sign(token, "read", "f", "", "")).body, "mine\n")
		want(r, "in time", bare("GET", sign(token, "read", "f", "user", soon)).body, "mine\n")
		want(r, "too late", bare("GET", sign(token, "read", "f", "", past)).body, `{"code":401,"message":"signature is already expired"}`+"\n")
		want(r, "the other sandbox's", bare("GET", sign(tokenOf(other.id), "read", "f", "", "")).status, 404)
		for what, query := range map[string]url.Values{
			"a wrong token":  sign("wrong", "write", "f", "", ""),
			"for reading":    sign(token, "read", "f", "", ""),
			"another path":   with(sign(token, "write", "g", "", ""), "path", "f"),
			"another user":   with(sign(token, "write", "f", "", ""), "username", "root"),
			"a later expiry": with(sign(token, "write", "f", "", past), "signature_expiration", soon),
			"no expiry":      with(sign(token, "write", "f", "", past), "signature_expiration", ""),
			"shifted fields": with(with(sign(token, "read", "f:write:root:root", "", ""), "path", "f"), "username", "root:root:read:"),
		} {
			want(r, what, bare("POST", query).status, 401)
		}
		want(r, "an RPC", r.fetch(pathOf("List")+"?"+sign(token, "write", "", "", "").Encode(), "{}", "X-Access-Token", "").status, 401)
		want(r, "the file so far", r.sh("cat f"), "mine")
		want(r, "a signed upload", bare("POST", sign(token, "write", "f", "", soon)).status, 200)
		want(r, "the file now", r.sh("cat f"), "new")
	})
	r.run("messages", func(r rig) {
		want(r, "a large one", r.rpc("List", object{"x": strings.Repeat("x", maxMessage-100)}).Code, nil)
		want(r, "one too large", r.rpc("List", object{"x": strings.Repeat("x", maxMessage)}).Code, "invalid_argument")
		want(r, "another codec", r.fetch(pathOf("List"), "", "Content-Type", "application/proto").status, 415)
		want(r, "another method", r.rpc("StreamInput", nil).Code, "unimplemented")
		for frame, code := range map[string]string{
			"\x00\x00\x00\x00\x02{}": "not_found", "\x00\xff\xff\xff\xff{}": "invalid_argument", "\x01\x00\x00\x00\x02{}": "invalid_argument",
			"\x00\x00": "invalid_argument", "\x00\x00\x01\x00\x00" + strings.Repeat("[", 1<<16): "invalid_argument",
		} {
			want(r, fmt.Sprintf("the frame %.10q", frame), r.openRaw("Connect", []byte(frame)).rest().Code, code)
		}
	})
}
