package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// call runs a command against a service that refuses everything, and reports whether it got that far.
func call(t *testing.T, line string) (code int, stderr string, reached bool) {
	t.Helper()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"code": "internal", "message": "reached the service"}}`, http.StatusInternalServerError)
	}))
	defer service.Close()
	t.Setenv("CORDON_URL", service.URL)
	var out, errs strings.Builder
	code = Main(Process{Args: strings.Fields(line), Stdout: &out, Stderr: &errs})
	return code, errs.String(), strings.Contains(out.String()+errs.String(), "reached the service")
}

func TestFlagsOfMicrosandboxAreHonouredOrRefusedByName(t *testing.T) {
	for _, line := range []string{
		`run -d -n a --replace --replace-with-timeout 0 --label k -q -c 1 -m 512 --root-disk 1.5G --max-duration 1h --idle-timeout 5
			-e A=b -w /w -u 1:1 --shell bash --entrypoint env --pull always --script a=b --script-raw a=b --script-path a:cli.go --security default
			--copy cli.go:/a --copy-file cli.go:/a --copy-dir msb:/a --mkdir /a --rm /a --net public --net-rule deny@meta --no-tty --timeout 1 --rlimit as=1 img -- x`,
		"create img --net-default-egress deny --net-default-ingress deny", "exec a --stream -q -e A=b -w /w -u u -- x", "exec -t a",
		"copy -q a:/x ./a:b", "remove -f -q --label k=v a", "list --running --stopped --label k -q --format json",
		"logs a --tail 1 --since 1d --until 2026-01-01T00:00:00Z -f --timestamps --grep x --json --source stdout,system --color never --no-color --show-id",
		"volume create v --size 2G -q", "vol ls --format json", "volume rm -f v", "create -v a:/a -v b:/b:rw -v d:/d:ro --mount-named c:/c",
		"create -p 80:80 --secret PATH@a.test", "exec -d a -- x", "port a 80",
		"egress --lock a allow a.test", "verify --json", "shutdown",
		"create --from-snapshot s --on-timeout pause", "pause --files-only a", "resume --max-duration 1m --json a", "fork -n b a",
		"snap create s --from a -f --integrity -q", "snapshot ls --format json -q", "snapshot inspect --verify s", "snapshot verify s", "snapshot rm -f -q s",
	} {
		if code, stderr, reached := call(t, line); !reached || code == 0 {
			t.Errorf("%s: exit %d: %s", line, code, stderr)
		}
	}
	for flag := range strings.FieldsSeq(`detach-keys hostname log-level max-cpus max-memory cpu-placement placement-profile thp
		init init-arg init-env deployment-profile mount-dir mount-file mount-disk tmpfs dns-nameserver
		no-dns-rebind-protection max-connections net-egress-bandwidth net-ingress-ops-burst tls-intercept tls-bypass trust-host-cas vsock on-secret-violation`) {
		if code, stderr, _ := call(t, "run --"+flag+" x base -- true"); code != exitCordonFailed || !strings.Contains(stderr, "--"+flag+": not supported: ") {
			t.Errorf("--%s: exit %d: %s", flag, code, stderr)
		}
	}
}

func TestBadCalls(t *testing.T) {
	for line, want := range map[string]string{
		"run -p80:80/udp": "--port", "run --secret A=b@c": "NAME@HOST", "exec -d a": "--detach", "run -m 1GB": "--memory", "run --root-disk tmpfs:2G": "--root-disk", "run --pull never": "--pull",
		"run --rm base": "--rm", "run base true": "must follow --", "run --replace": "--name", "run --name=": "--name", "run -dt": "--tty", "run --script a": "--script",
		"run --net-rule allow@a.test:udp": "only TCP", "run --copy-dir cli.go:/a": "not a folder", "run --bogus": "--bogus",
		"exec": "usage", "exec a -- \xff": "UTF-8", "exec -- true": "usage", "exec -t --stream a": "--stream", "exec --timeout 0 a": "--timeout", "exec -e =secret a": "--env: write",
		"create --entrypoint x": "--entrypoint", "create --net all": "--net all", "cp a:b c": "absolute", "cp a b": "neither", "rm": "name a sandbox", "rm --label=": "--label",
		"logs --color always a": "plain text", "egress a allow": "ENTRY", "egress a deny a.test": "no entries", "egress --lock a": "--lock", "egress a off": "no policy",
		"pause": "usage", "snapshot create s": "--from", "snapshot create s --from a --label k": "--label", "snapshot load x": "not supported", "snapshot bogus": "bogus",
		"run --from-snapshot s base": "not both", "run --on-timeout pause": "--name",
		"volume create": "usage", "volume bogus": "bogus", "volume create v --size 0": "--size", "run -v a": "NAME:PATH", "run -v a:b": "NAME:PATH", "run -v a:/b:z": "no option",
		"run -v ./a:/b": "shares no file", "run -v /a:/b": "shares no file", "run -v a/b:/b": "shares no file", "run -v C:/a:/b": "shares no file", "run -v a:/b -v c:/b": "already",
	} {
		wantCode := exitBadInput
		if strings.HasPrefix(line, "run") || strings.HasPrefix(line, "exec") {
			wantCode = exitCordonFailed
		}
		if code, stderr, reached := call(t, line); code != wantCode || reached || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d: %s", line, code, stderr)
		}
	}
}

func TestOnlyACommandsOwnVariablesApply(t *testing.T) {
	t.Setenv("CORDON_MEMORY", "no size")
	if _, stderr, reached := call(t, "run"); !reached {
		t.Error(stderr)
	}
	t.Setenv("CORDON_RUN_MEMORY", "no size")
	if code, stderr, _ := call(t, "run"); code != exitCordonFailed || !strings.Contains(stderr, "CORDON_RUN_MEMORY") {
		t.Errorf("exit %d: %s", code, stderr)
	}
}
