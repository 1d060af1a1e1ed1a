package gomod

import (
	"encoding/base64"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/plain"
)

// source is one entry of GOPROXY.
type source struct {
	// local is "direct", "off" or a file URL: what only the host's go command can read.
	local string
	// address has no credential. It is nil if local is set.
	address *url.URL
	access  *mirror.Access
	// lenient says that any failure leads on to the next, and not only "not found".
	lenient bool
}

// sources reads GOPROXY as the go command does.
func (h *host) sources() (list []source, err error) {
	for rest := h.Proxy; rest != ""; {
		entry, lenient := rest, false
		if i := strings.IndexAny(rest, ",|"); i >= 0 {
			entry, lenient, rest = rest[:i], rest[i] == '|', rest[i+1:]
		} else {
			rest = ""
		}
		entry = strings.TrimSpace(entry)
		switch {
		case entry == "":
		case entry == "direct", entry == "off":
			return append(list, source{local: entry}), nil
		case strings.HasPrefix(entry, "file:"):
			list = append(list, source{local: entry, lenient: lenient})
		default:
			s, ok := h.server(entry)
			if !ok {
				return nil, errors.New("GOPROXY on this machine has an entry that is not an http, https or file address")
			}
			s.lenient = lenient
			list = append(list, s)
		}
	}
	if len(list) == 0 {
		return nil, errors.New("GOPROXY on this machine names no proxy")
	}
	return list, nil
}

// server separates an address from its credential, which goes to no other host.
func (h *host) server(entry string) (source, bool) {
	if strings.ContainsAny(entry, ".:") && !strings.Contains(entry, ":/") {
		entry = "https://" + entry
	}
	address, err := url.Parse(entry)
	if err != nil || address.Host == "" || (address.Scheme != "https" && address.Scheme != "http") {
		return source{}, false
	}
	user, header := address.User, ""
	address.User = nil
	if user == nil && address.Scheme == "https" && (h.Auth == "" || strings.Contains(h.Auth, "netrc")) {
		user = netrcUser(readNetrc(), address)
	}
	if password, _ := user.Password(); user != nil {
		header = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	return source{address: address, access: &mirror.Access{
		Proxy: httpproxy.FromEnvironment().ProxyFunc(),
		Authorization: func(_, to *url.URL) string {
			if to.Host != address.Host {
				return ""
			}
			return header
		},
	}}, true
}

// readNetrc goes on without a file that it cannot read, as the go command does.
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
