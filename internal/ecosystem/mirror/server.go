package mirror

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"cordon/internal/plain"
)

// Server is a registry's address, apart from the credential that goes to no other host.
type Server struct {
	URL    *url.URL
	Access *Access
}

// NewServer takes an http or https address. The credential is the header if that is not empty,
// or else the address's own, or else, if netrc says so, the user's login for that host.
func NewServer(address, header string, netrc bool) (Server, bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return Server{}, false
	}
	user := u.User
	u.User = nil
	if user == nil && netrc {
		user = netrcUser(readNetrc(), u)
	}
	if password, _ := user.Password(); user != nil && header == "" {
		header = Basic(user.Username(), password)
	}
	return Server{u, &Access{
		Proxy: httpproxy.FromEnvironment().ProxyFunc(),
		Authorization: func(_, to *url.URL) string {
			if to.Host != u.Host {
				return ""
			}
			return header
		},
	}}, true
}

// Basic is the header for a name and a password.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Request asks for an address, which may be relative to the server's folder.
func (s Server) Request(pkg string, address *url.URL) Request {
	return Request{Package: pkg, Registry: s.URL, URL: s.URL.JoinPath("/").ResolveReference(address), Access: s.Access}
}

// readNetrc goes on without a file that it cannot read, as package managers do.
func readNetrc() string {
	name := os.Getenv("NETRC")
	if home, err := os.UserHomeDir(); name == "" && err == nil {
		name = filepath.Join(home, ".netrc")
	}
	text, _ := os.ReadFile(name)
	return string(plain.Decode(text))
}

// netrcUser finds the first login for an address. Like the go command, it never
// takes the default one.
func netrcUser(netrc string, address *url.URL) *url.Userinfo {
	var words []string
	inMacro := false
	for line := range strings.Lines(netrc) {
		fields := strings.Fields(line)
		inMacro = len(fields) > 0 && (inMacro || fields[0] == "macdef")
		if !inMacro && len(fields) > 0 && fields[0][0] != '#' {
			words = append(words, fields...)
		}
	}
	entry := map[string]string{}
	for ; len(words) >= 2 && words[0] != "default"; words = words[2:] {
		if words[0] == "machine" {
			clear(entry)
		}
		entry[words[0]] = words[1]
		machine := strings.TrimSuffix(strings.TrimPrefix(entry["machine"], "https://"), "/")
		matches := machine == address.Hostname() || strings.HasPrefix(address.Host+address.Path+"/", machine+"/")
		if matches && machine != "" && entry["login"] != "" && entry["password"] != "" {
			return url.UserPassword(entry["login"], entry["password"])
		}
	}
	return nil
}
