package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/sandbox/policy"
)

// Secret is a value that the guest uses, and never has.
type Secret struct {
	Name, Value string
	// Hosts are each a name, *.name or an address, and may end in :PORT.
	Hosts []string
	// Header, if not empty, is set to the value in every request to those hosts.
	Header string
}

// Placeholder is what the guest has in the place of a secret. No name makes one that is a part of another's.
func Placeholder(name string) string { return "cordon-secret-" + name + "-placeholder" }

// Secrets are those of one guest.
type Secrets struct {
	All       []Secret
	Authority *Authority
	// Roots vouch for the hosts. Nil means the system's.
	Roots *x509.CertPool
}

// SetSecrets is for the flows that begin afterwards.
func (g *Gateway) SetSecrets(s Secrets) { g.secrets.Store(&s) }

// SplitHost returns an entry of Hosts without its port, which is empty for any.
func SplitHost(entry string) (host, port string) {
	if host, port, err := net.SplitHostPort(entry); err == nil {
		return host, port
	}
	return entry, ""
}

// at returns the secrets that a host may have.
func (s *Secrets) at(host string, port uint16) []Secret {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.All), func(secret Secret) bool {
		return !slices.ContainsFunc(secret.Hosts, func(entry string) bool {
			name, only := SplitHost(entry)
			suffix, wild := strings.CutPrefix(name, "*")
			return (name == host || wild && net.ParseIP(host) == nil && strings.HasSuffix(host, suffix)) && (only == "" || only == strconv.Itoa(int(port)))
		})
	})
}

// openTLS serves the guest as the host would, and passes its requests on with the secrets put in.
func (g *Gateway) openTLS(f *flow, guest net.Conn, outcome decision, mine []Secret) {
	all := g.secrets.Load()
	opened := tls.Server(guest, &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if f.name != "" && !g.presents(f, hello.ServerName, outcome) {
			return nil, errors.ErrUnsupported
		}
		return all.Authority.certify(outcome.host)
	}})
	ctx, cancel := context.WithTimeout(f.ctx, greetingTimeout)
	defer cancel()
	if opened.HandshakeContext(ctx) != nil {
		g.record(outcome)
		_ = guest.Close()
		return
	}
	transport := g.transport(f)
	transport.DisableCompression = false // It then asks only for what it can unpack, so that the answer can be masked.
	transport.DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := g.dial(f)
		if err != nil {
			return nil, err
		}
		secure := tls.Client(conn, &tls.Config{MinVersion: tls.VersionTLS12, ServerName: outcome.host, InsecureSkipVerify: true, //nolint:gosec // verify does it.
			VerifyConnection: func(state tls.ConnectionState) error { return all.verify(outcome.host, state.PeerCertificates) }})
		if err := secure.HandshakeContext(ctx); err != nil {
			refused := outcome
			refused.reason = "it did not prove its name with a certificate that the host trusts, so it got no secret"
			g.record(refused)
			return nil, errors.Join(err, conn.Close())
		}
		return secure, nil
	}
	defer transport.CloseIdleConnections()
	g.serveRequests(f, opened, outcome, proxy("https", net.JoinHostPort(outcome.host, "443"), injector{transport, f.ctx, mine, func(text []byte) { g.noteStrays(text, outcome) }}))
}

// verify takes a certificate for localhost from the host's loopback, whose servers do not know cordon's name for it.
func (s *Secrets) verify(host string, chain []*x509.Certificate) error {
	options := x509.VerifyOptions{DNSName: host, Roots: s.Roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if host == policy.HostLoopback && chain[0].VerifyHostname(host) != nil {
		options.DNSName = "localhost"
	}
	_, err := chain[0].Verify(options)
	return err
}

// injector puts secrets in a request's headers and query, and masks them in its answer. It puts
// none in a body or a path, which the host might store for the guest to fetch in another form.
type injector struct {
	transport http.RoundTripper
	// ctx has none of the proxy's hooks, which would pass an interim answer on unmasked.
	ctx     context.Context
	secrets []Secret
	stray   func([]byte)
}

func (in injector) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(in.ctx)
	var hide []string
	fill := func(text string, escape func(string) string) string {
		for _, s := range in.secrets {
			if s.Header == "" {
				text = strings.ReplaceAll(text, Placeholder(s.Name), escape(s.Value))
			}
		}
		in.stray([]byte(text))
		return text
	}
	asIs := func(text string) string { return text }
	r.URL.RawQuery = fill(r.URL.RawQuery, url.QueryEscape)
	if user, password, ok := r.BasicAuth(); ok {
		if login := fill(user+":"+password, asIs); login != user+":"+password {
			hide = append(hide, base64.StdEncoding.EncodeToString([]byte(login)))
			r.Header.Set("Authorization", "Basic "+hide[0])
		}
	}
	for _, values := range r.Header {
		for i, value := range values {
			values[i] = fill(value, asIs)
		}
	}
	r.Header.Del("Accept-Encoding")
	r.Header.Del("Sec-Websocket-Extensions")
	for _, s := range in.secrets {
		hide = append(hide, s.Value, url.QueryEscape(s.Value), base64.StdEncoding.EncodeToString([]byte(s.Value)))
		if _, token, _ := strings.Cut(s.Value, " "); s.Header != "" {
			r.Header.Set(s.Header, s.Value)
			hide = append(hide, token) // What follows a scheme such as Bearer.
		}
	}
	answer, err := in.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	m := newMask(hide)
	masked := http.Header{}
	for name, values := range answer.Header {
		for _, value := range values {
			masked.Add(m.cover(name), m.cover(value))
		}
	}
	// A copy, since the transport adds the trailers to the first.
	out := *answer
	out.Header, out.Trailer = masked, nil
	socket, _ := answer.Body.(io.Writer)
	out.Body = struct {
		io.Reader
		io.Writer
		io.Closer
	}{m.over(answer.Body), socket, answer.Body}
	return &out, nil
}
