package node

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"cordon/internal/ecosystem/mirror"
)

// upstream is where the host's configuration says that packages come from.
type upstream struct {
	// registries maps "registry" and "@scope:registry" to addresses with no
	// credential, or to nil where the setting is no address.
	registries map[string]*url.URL
	// withheld holds the keys of the scopes whose registry the base may not choose.
	withheld map[string]bool
	access   *mirror.Access
}

func (rc npmrc) upstream() (*upstream, error) {
	u := &upstream{registries: map[string]*url.URL{}, withheld: map[string]bool{}}
	logins := map[string]string{}
	for key, value := range rc {
		if !isRegistryKey(key) {
			continue
		}
		u.withheld[key] = value == withheldRegistry
		registry, err := url.Parse(strings.TrimSuffix(value, "/") + "/")
		if err != nil || registry.Host == "" || (registry.Scheme != "https" && registry.Scheme != "http") {
			u.registries[key] = nil // An error only if a package needs it.
			continue
		}
		if password, _ := registry.User.Password(); registry.User != nil {
			logins[credentialKey(registry)] = mirror.Basic(registry.User.Username(), password)
		}
		registry.User = nil
		u.registries[key] = registry
	}
	roots, err := rc.roots()
	if err != nil {
		return nil, err
	}
	proxies := httpproxy.FromEnvironment()
	if proxy := cmp.Or(rc["https-proxy"], rc["proxy"]); proxy != "" && proxy != "false" && proxy != "null" {
		proxies.HTTPProxy, proxies.HTTPSProxy = proxy, proxy
	}
	proxies.NoProxy = cmp.Or(strings.ReplaceAll(rc["noproxy"], "\n", ","), proxies.NoProxy)
	u.access = &mirror.Access{Roots: roots, Proxy: proxies.ProxyFunc(), Authorization: func(registry, address *url.URL) string {
		if header := rc.authorization(address); header != "" || hostOf(address) != hostOf(registry) {
			return header
		}
		// As for npm, a registry's credential holds for its whole host.
		return cmp.Or(rc.authorization(registry), logins[credentialKey(registry)])
	}}
	return u, nil
}

// scopeKey is the setting that would name a registry for a package's scope.
func scopeKey(pkg string) string {
	scope, _, _ := strings.Cut(pkg, "/")
	return scope + ":registry"
}

func (u *upstream) registryOf(pkg string) (*url.URL, error) {
	// A scope never falls back to the default registry, where anyone may have taken its name.
	key := scopeKey(pkg)
	if _, set := u.registries[key]; !set {
		key = "registry"
	}
	if u.withheld[key] {
		return nil, errScopeWithheld
	}
	if u.registries[key] == nil {
		return nil, fmt.Errorf("npm's setting %q is not an http or https address", key)
	}
	return u.registries[key], nil
}

// private reports whether a package's scope has a registry of its own.
func (u *upstream) private(pkg string) bool {
	own, set := u.registries[scopeKey(pkg)]
	return set && !reflect.DeepEqual(own, u.registries["registry"])
}

// hostOf spells a host as npm does in the keys of credentials.
func hostOf(address *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(address.Host), map[string]string{"http": ":80", "https": ":443"}[address.Scheme])
}

func credentialKey(address *url.URL) string { return "//" + hostOf(address) + address.EscapedPath() }

// authorization finds the credential with the longest key that covers the address.
func (rc npmrc) authorization(address *url.URL) string {
	for key := credentialKey(address); len(key) > len("//"); {
		password, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(rc[key+":_password"], "="))
		switch {
		case rc[key+":_authToken"] != "":
			return "Bearer " + rc[key+":_authToken"]
		case rc[key+":_auth"] != "":
			return "Basic " + rc[key+":_auth"]
		case rc[key+":username"] != "" && len(password) > 0:
			return mirror.Basic(rc[key+":username"], string(password))
		}
		if shorter, ok := strings.CutSuffix(key, "/"); ok {
			key = shorter
		} else {
			key = key[:strings.LastIndexByte(key, '/')+1]
		}
	}
	return ""
}

// roots adds npm's and Node's certificates to the system's. strict-ssl=false is
// never obeyed.
func (rc npmrc) roots() (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM([]byte(strings.ReplaceAll(rc["ca"], `\n`, "\n")))
	for _, file := range []string{rc.path("cafile"), os.Getenv("NODE_EXTRA_CA_CERTS")} {
		// npm and Node go on without a file that they cannot read.
		certificates, _ := os.ReadFile(file)
		roots.AppendCertsFromPEM(certificates)
	}
	return roots, nil
}
