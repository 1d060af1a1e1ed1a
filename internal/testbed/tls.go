package testbed

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"
)

// TLSServer serves on the loopback with a certificate for localhost, and returns its host and port as a guest knows them.
// With trusted, the world's later commands trust it.
func (w *World) TLSServer(handler http.Handler, trusted bool) string {
	public, private, err := ed25519.GenerateKey(nil)
	Must(w.T, err)
	own := &x509.Certificate{DNSNames: []string{"localhost"}, Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, own, own, public, private)
	Must(w.T, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, MinVersion: tls.VersionTLS12}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.T.Cleanup(server.Close)
	if file := filepath.Join(w.Dir, "trusted.pem"); trusted {
		earlier, _ := os.ReadFile(file)
		Must(w.T, os.WriteFile(file, append(earlier, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...), 0o644))
		w.Setenv("SSL_CERT_FILE", file)
	}
	return fmt.Sprint("host.cordon.internal:", server.Listener.Addr().(*net.TCPAddr).Port)
}
