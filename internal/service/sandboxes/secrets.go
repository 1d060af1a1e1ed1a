package sandboxes

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
	"software.sslmate.com/src/go-pkcs12"

	"cordon/internal/api"
	"cordon/internal/plain"
	"cordon/internal/sandbox/gateway"
	"cordon/internal/sandbox/policy"
)

// secrets go by name. Their values are only ever in the service's memory.
type secrets map[string]api.Secret

var secretName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)

// vetSecrets returns them with their hosts in one spelling.
func vetSecrets(asked secrets, env map[string]string) (secrets, error) {
	if len(asked) == 0 {
		return nil, nil
	}
	all := secrets{}
	for name, s := range asked {
		_, twice := env[name]
		s.Value, s.Hosts = strings.TrimSpace(s.Value), slices.Clone(s.Hosts)
		switch {
		case !secretName.MatchString(name) || twice:
			return nil, api.Errorf(api.Invalid, "secrets: %.40q must be the name of a variable that env does not have", name)
		case s.Value == "" || !httpguts.ValidHeaderFieldValue(s.Value):
			return nil, api.Errorf(api.Invalid, "secrets: the value of %s must be one line that is not empty", name)
		case s.Header != "" && !httpguts.ValidHeaderFieldName(s.Header):
			return nil, api.Errorf(api.Invalid, "secrets: %.40q is not the name of a header", s.Header)
		}
		for i, entry := range s.Hosts {
			host, port := gateway.SplitHost(strings.TrimSpace(entry))
			parent, wild := strings.CutPrefix(host, "*.")
			normal, err := policy.Normalize(parent)
			if address := net.ParseIP(host); address != nil {
				normal, err = address.String(), nil
			}
			if n, _ := strconv.ParseUint(port, 10, 16); err != nil || wild && !strings.Contains(normal, ".") || port != "" && port != strconv.FormatUint(max(n, 1), 10) {
				return nil, api.Errorf(api.Invalid, "secrets: %.200q is not a host such as api.example.com, *.example.com or example.com:8443", entry)
			} else if wild {
				normal = "*." + normal
			}
			s.Hosts[i] = strings.TrimSuffix(net.JoinHostPort(normal, port), ":")
			if port == "" {
				s.Hosts[i] = normal
			}
		}
		all[name] = s
	}
	return all, nil
}

// described leaves the values out.
func (all secrets) described() map[string]api.SecretUse {
	uses := map[string]api.SecretUse{}
	for name, s := range all {
		uses[name] = s.SecretUse
	}
	return uses
}

// recall gives a twin the secrets of the sandbox that was saved. The service has forgotten them if it has stopped since.
func (b *box) recall(grants *sync.Map, from string, given map[string]string) (err error) {
	kept, _ := grants.Load(from)
	known, _ := kept.(grant)
	asked, lost := secrets{}, []string{}
	for name, use := range b.info.Secrets {
		if value, ok := given[name]; ok {
			asked[name] = api.Secret{Value: value, SecretUse: use}
		} else if secret, ok := known.secrets[name]; ok {
			asked[name] = secret
		} else {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	b.info.LostSecrets, b.owner = lost, known.owner
	b.secrets, err = vetSecrets(asked, nil)
	return err
}

// guard gives the gateway a box's secrets, before any of its processes runs.
func (m *machines) guard(b *box) {
	if len(b.info.Secrets) == 0 && b.secrets == nil {
		return
	}
	all := gateway.Secrets{Authority: m.Authority}
	for name, s := range b.secrets {
		all.All = append(all.All, gateway.Secret{Name: name, Value: s.Value, Hosts: s.Hosts, Header: s.Header})
	}
	b.sandbox.SetSecrets(all)
}

// The guest's own certificates, with the gateway's.
const (
	trustBundle = "/etc/cordon/ca-certificates.crt"
	trustStore  = "/etc/cordon/cacerts.p12"
)

// trustGateway writes the files that offerSecrets names.
func (b *box) trustGateway(ctx context.Context, authority *gateway.Authority) error {
	bundle := bytes.NewBuffer(b.image.Certificates())
	_ = pem.Encode(bundle, &pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate.Raw})
	var entries []pkcs12.TrustStoreEntry
	for block, rest := pem.Decode(bundle.Bytes()); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			entries = append(entries, pkcs12.TrustStoreEntry{Cert: certificate, FriendlyName: strconv.Itoa(len(entries))})
		}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	for file, content := range map[string][]byte{trustBundle: bundle.Bytes(), trustStore: store} {
		_, unwritten := b.sandbox.At(file, "0:0").Write(ctx, bytes.NewReader(content))
		err = errors.Join(err, unwritten)
	}
	return b.explain(err)
}

// offerSecrets gives new commands the placeholders, and has their programs trust the gateway. It needs b.mu.
func (b *box) offerSecrets() {
	b.env, b.defaults, b.info.Secrets = maps.Clone(b.env), maps.Clone(b.defaults), b.secrets.described()
	for name := range strings.FieldsSeq("SSL_CERT_FILE NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO") {
		b.defaults[name] = trustBundle
	}
	b.defaults["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(fmt.Sprint(b.image.Env["JAVA_TOOL_OPTIONS"], " -Djavax.net.ssl.trustStore=", trustStore))
	for name, s := range b.secrets {
		if s.Header == "" {
			b.defaults[name] = gateway.Placeholder(name)
			delete(b.env, name) // A snapshot's.
		}
	}
}

// SetHeaders replaces those of a sandbox's secrets that are headers.
func (s *Sandboxes) SetHeaders(ctx context.Context, ref string, asked map[string]api.Secret) error {
	headers, err := vetSecrets(asked, nil)
	if err != nil {
		return err
	}
	b, done, err := s.index.use(ctx, ref)
	if err != nil {
		return err
	}
	defer done()
	if len(headers) == 0 && len(b.describe().Secrets) == 0 {
		return nil
	} else if err := b.trustGateway(ctx, s.Authority); err != nil {
		return err
	}
	_, err = s.index.change(ctx, b.id, func(b *box) error {
		others := plain.Merge(b.secrets)
		maps.DeleteFunc(others, func(_ string, secret api.Secret) bool { return secret.Header != "" })
		b.secrets = plain.Merge(others, headers)
		b.offerSecrets()
		s.machines.guard(b)
		s.grants.Store(b.id, b.grant)
		return nil
	})
	return err
}
