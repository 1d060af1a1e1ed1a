package gomod

import (
	"errors"
	"net/url"
	"strings"

	"cordon/internal/ecosystem/mirror"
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
	server, ok := mirror.NewServer(entry, "", strings.HasPrefix(entry, "https:") && (h.Auth == "" || strings.Contains(h.Auth, "netrc")))
	return source{address: server.URL, access: server.Access}, ok
}
