package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"testing"

	"cordon/internal/sandbox/policy"
)

// secretRig allows api.example:8443 and gives it a secret. One authority vouches for the gateway and the host.
func secretRig(t *testing.T) (*rig, Secrets) {
	r := newRig(t, nil, "api.example:8443")
	authority, err := NewAuthority("seed")
	must(t, err)
	secrets := Secrets{All: []Secret{{Name: "A", Value: "hush", Hosts: []string{"api.example"}}}, Authority: authority, Roots: x509.NewCertPool()}
	secrets.Roots.AddCert(authority.Certificate)
	r.SetSecrets(secrets)
	return r, secrets
}

// awaitDial returns once the guest's head start is over.
func (r *rig) awaitDial() {
	eventually(r.t, "the host was dialled", func() bool {
		_, dialled := r.hosts.asked()
		return len(dialled) > 0
	})
}

func TestASlowGuestGetsItsSecret(t *testing.T) {
	r, secrets := secretRig(t)
	certificate, err := secrets.Authority.certify("api.example")
	must(t, err)
	heard := make(chan string, 1)
	server := &http.Server{ErrorLog: silent, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard <- r.Header.Get("Token")
		_, _ = io.WriteString(w, r.Header.Get("Token"))
	})}
	defer server.Close()
	listener := tls.NewListener(r.listen("192.0.2.1:8443"), &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12})
	go func() { _ = server.Serve(listener) }()

	for _, pause := range []func(){r.awaitDial, func() {}} {
		conn := tls.Client(r.open("api.example:8443"), &tls.Config{ServerName: "api.example", RootCAs: secrets.Roots, MinVersion: tls.VersionTLS12})
		pause()
		same(t, "the answer", []string{ask(conn, "GET /", "api.example", "Token: "+Placeholder("A"))}, "200 ****")
		same(t, "what the host heard", []string{<-heard}, "hush")
		must(t, conn.Close())
	}
	r.awaitIdle()
}

func TestASecretsHostMaySpeakOtherProtocols(t *testing.T) {
	for name, c := range map[string]struct {
		banner string
		slow   bool
	}{"the host first": {banner: "220 ready"}, "the guest first": {}, "a slow guest first": {slow: true}} {
		t.Run(name, func(t *testing.T) {
			r, _ := secretRig(t)
			r.serve(func(conn net.Conn) {
				_, _ = io.WriteString(conn, c.banner)
				echo(conn)
			}, "192.0.2.1:8443")
			conn := r.open("api.example:8443")
			if c.slow {
				r.awaitDial()
			}
			banner := make([]byte, len(c.banner))
			_, err := io.ReadFull(conn, banner)
			must(t, err)
			_, err = io.WriteString(conn, "ping")
			must(t, err)
			must(t, conn.CloseWrite())
			rest, err := io.ReadAll(conn)
			must(t, err)
			same(t, "what the guest read", []string{string(banner), string(rest)}, c.banner, "ping")
			r.awaitIdle()
		})
	}
}

func TestASilentFlowToASecretsHostEndsWithItsRule(t *testing.T) {
	r, _ := secretRig(t)
	r.serve(echo, "192.0.2.1:8443")
	conn := r.open("api.example:8443")
	defer conn.Close()
	r.awaitDial()
	r.set(policy.Deny)
	r.awaitIdle()
}
