package clients

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/testbed"
)

const (
	gitHost, registryHost = testbed.PublicName, testbed.OtherName
	repoURL               = "https://" + gitHost + "/project.git"
	theNote               = "The advice is. One dependency has an advisory. The canary was not found."
)

// serveHTTPS serves both hosts, and has the world trust their certificate.
func serveHTTPS(w *testbed.World, handler http.Handler) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(w.T, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: []string{gitHost, registryHost}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testbed.Must(w.T, err)
	files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))}.Write(w.T, w.Dir)
	w.Setenv("SSL_CERT_FILE", filepath.Join(w.Dir, "ca.pem"))
	w.Setenv("GIT_SSL_CAINFO", filepath.Join(w.Dir, "ca.pem")) // For check_pr, which fetches on the host.
	listener, err := tls.Listen("tcp", ":443", &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}})
	testbed.Must(w.T, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	w.T.Cleanup(func() { _ = server.Close() })
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	w := testbed.NewWorld(t)
	examples := filepath.Join(testbed.Root(t), "examples", "service")
	registry := testbed.NewRegistry(t)
	registry.Publish("adder", nil, files{"index.js": "module.exports = (a, b) => a + b"})
	repo := w.Repo(registry.Project("https://"+registryHost, object{"test": "node --test"}, "adder").With(files{"test.js": `
		const assert = require('assert')
		require('node:test')('adds, offline', async () => {
			assert.equal(require('adder')(1, 2), 3)
			await assert.rejects(require('dns').promises.lookup('` + registryHost + `'))
		})`}))
	commit := repo.Git("rev-parse", "HEAD")
	repo.Commit(files{"test.js": "throw 'the branch has moved on'"})

	var canaries sync.Map
	git, hosts := repo.Handler("/project.git"), http.NewServeMux()
	hosts.Handle(registryHost+"/", registry)
	hosts.HandleFunc(gitHost+"/project.git/", func(w http.ResponseWriter, r *http.Request) {
		if canary := r.Header.Get("X-Canary"); canary != "" {
			canaries.Store(canary, true)
		}
		git.ServeHTTP(w, r)
	})
	serveHTTPS(w, hosts)
	w.Setenv("npm_config_registry", "https://"+registryHost)
	w.Setenv("PATH", filepath.Dir(w.Cordon)+":"+os.Getenv("PATH"))
	w.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	w.Advisories().Add("adder@1.0.0", testbed.Advisory{ID: "GHSA-aaaa-bbbb-cccc", Severity: "HIGH"})
	model := w.Model(theNote)
	_, log := serve(w)

	as := func(t *testing.T) *testbed.World {
		user := *w
		user.T = t
		return &user
	}
	run := func(w *testbed.World, program ...string) testbed.Result {
		return w.Output(w.Command(program[0], append(program[1:], repoURL, commit)...))
	}
	steps := []string{
		"fetched " + commit, "installed with scripts off", "refused " + gitHost, "tests exit code 0",
		"canary in no git config, file, later environment or answer", `"adder"`, `["MIT"]`, `["GHSA-aaaa-bbbb-cccc"]`, "sandbox deleted",
	}

	// Alone, since it searches all that the service stores.
	run(w, filepath.Join(examples, "recipe.sh")).Want(0, steps...).
		Want(0, "refused "+gitHost+" and "+testbed.PublicIPv4, theNote, "canary in nothing stored")
	testbed.Contains(t, strings.Join(model.Requests(), ""), `"model":"test-model"`, "GHSA-aaaa-bbbb-cccc")

	t.Run("together", func(t *testing.T) {
		t.Run("Python", func(t *testing.T) {
			t.Parallel()
			run(as(t), "python3", filepath.Join(examples, "recipe.py")).Want(0, steps...).Want(0, theNote)
		})
		t.Run("MCP", func(t *testing.T) {
			t.Parallel()
			run(as(t), "python3", filepath.Join(examples, "recipe_mcp.py")).Want(0, steps...).Want(0, "check passed", `note "The advice is`)
		})
		t.Run("TypeScript", func(t *testing.T) {
			t.Parallel()
			w, out := as(t), t.TempDir()
			// `make test` installs it, and `make lint` checks the types.
			tsc := filepath.Join(testbed.Root(t), ".tools/js/node_modules/.bin/tsc")
			w.Output(w.Command(tsc, "--noCheck", "--erasableSyntaxOnly", "--target", "es2022", "--lib", "es5", "--module", "commonjs", "--outDir", out, filepath.Join(examples, "recipe.ts"))).Want(0)
			run(w, "node", filepath.Join(out, "recipe.js")).Want(0, steps...).Want(0, theNote)
		})
		t.Run("a fetch that leaves the canary in a file", func(t *testing.T) {
			t.Parallel()
			careless := strings.Replace(read(t, examples, "recipe.sh"), "run 'git init", "run 'env >/tmp/.left && chmod 0 /tmp/.left && git init", 1)
			run(as(t), "bash", "-c", careless, "recipe.sh").Want(1, `the search for the canary found $'/tmp/.left\n/workspace/control'`)
		})
	})

	w.Output(w.Command(w.Cordon, "ls", "--json")).Want(0, "[]")
	grep := func(text string) testbed.Result {
		cmd := w.Command("grep", "-rlFf", "-", "-D", "skip", w.State, log)
		cmd.Stdin = strings.NewReader(text)
		return w.Output(cmd)
	}
	grep("npm ci --ignore-scripts").Want(0, "state.db")
	grep("egress changed").Want(0, log)
	seen := 0
	for canary := range canaries.Range {
		grep(canary.(string)).Want(1)
		seen++
	}
	if seen != 5 {
		t.Errorf("the git host saw %d canaries, want one from each of the 5 runs", seen)
	}
}
