package e2e

import (
	"archive/tar"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/testbed"
)

// httpsRegistry starts a registry on port 443 of a name, and returns its certificate too.
func httpsRegistry(t *testing.T, name string) (*testbed.Registry, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	self := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	self.Subject.CommonName = name
	certificate, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	testbed.Must(t, err)
	r := testbed.NewRegistry(t)
	testbed.Must(t, r.Listener.Close())
	r.Listener, err = net.Listen("tcp", name+":443")
	testbed.Must(t, err)
	r.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	r.StartTLS()
	return r, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

// It is not parallel, because it takes port 443.
func TestMicrosandboxRecipe(t *testing.T) {
	registry, authority := httpsRegistry(t, testbed.PublicName)
	registry.Publish("plain", nil, files{"index.js": "module.exports = 42"})
	img := testbed.Image(t, v1.Config{
		Entrypoint: []string{"env", "VIA=entrypoint"}, Cmd: []string{"sh", "-c", "echo $VIA $(id -u)"},
		Env: []string{"PATH=/usr/local/bin:/srv/node/bin:/bin", "NODE_EXTRA_CA_CERTS=/etc/test-ca.pem", "npm_config_registry=https://" + testbed.PublicName},
	}, shellLayer(t), nodeLayer(t), testbed.Layer(t, append(testbed.HostPrograms(t, "/usr/bin", "install", "sleep", "tar"),
		testbed.File("etc/test-ca.pem", 0o644, authority),
		testbed.File("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nnode:x:1234:1234::/home/node:/bin/sh\n"),
		testbed.File("etc/group", 0o644, "root:x:0:\nnode:x:1234:\n"),
		testbed.Special(tar.TypeDir, "home/node", 0o755, "").Of(1234))...))

	testbed.EachUser(t, func(t *testing.T, w *testbed.World) {
		image, _ := imageRegistry(w).Push("node:recipe", img)
		w.Setenv("IMAGE", image)
		w.Setenv("REGISTRY", testbed.PublicName)
		repo := w.Repo(registry.Project("https://"+testbed.PublicName, nodeTest, "plain").With(files{"a.test.js": testFile(`
			assert.deepEqual([require('plain'), process.getuid()], [42, 1234])
			assert.equal(require('child_process').execSync('ulimit -n').toString(), '1024\n')
			await assert.rejects(require('dns/promises').lookup('` + testbed.OtherName + `'))`)}))
		c := newConsole(w)
		c.sh("cd "+repo.Dir+"\n"+documented(t, "Testing a pull request by hand")).Want(0, "added 1 package", "pass 1", "removed pr-check")
		c.prints(`cordon run $IMAGE; cordon run --script 'hi=echo "$VIA" $1' --entrypoint hi $IMAGE -- there; cordon ls -q`, "entrypoint 0\n there\n")
	})
}
