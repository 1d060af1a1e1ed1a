package source

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/forge"
)

// A location is the address of a repository on a server. It is taken apart and put together again, so that git,
// curl and the Permit cannot disagree about its host.
type location struct {
	scheme, host string
	port         uint16
	path         string // as written; relative only in ssh's short form
	user         *url.Userinfo
}

var (
	defaultPorts = map[string]uint16{"https": 443, "http": 80, "git": 9418, "ssh": 22}

	// Lockfiles also write ssh://git@host:owner/repo, with a path where the port would be.
	locationForm = regexp.MustCompile(`^(?:(?:git\+)?(https?|git|ssh)://)?(?:([\w.~%!$&*+,;=:-]+)@)?` +
		`(\w[\w-]*(?:\.[\w-]+)*|\[[[:xdigit:]:.]+\])([:/][^\x00- \x7f?#\\]*)$`)
	portFirst = regexp.MustCompile(`^:(\d+)(/.*)$`)
	loginName = regexp.MustCompile(`^(?:\w[\w.-]*)?$`)
)

func parseLocation(text string) (location, error) {
	bad := func() (location, error) {
		return location{}, badInput("%.200q is not an https, http, git or ssh address of a repository; change it to one", displayURL(text))
	}
	if len(text) > limits.pathLength {
		return bad()
	}
	m := locationForm.FindStringSubmatch(text)
	if m == nil {
		return bad()
	}
	l := location{scheme: cmp.Or(m[1], "ssh"), host: strings.ToLower(strings.Trim(m[3], "[]")), path: m[4]}
	l.port = defaultPorts[l.scheme]
	switch p := portFirst.FindStringSubmatch(l.path); {
	case p != nil && m[1] != "":
		port, err := strconv.ParseUint(p[1], 10, 16)
		if err != nil || port == 0 {
			return bad()
		}
		l.port, l.path = uint16(port), p[2]
	case l.scheme == "ssh" && l.path[0] == ':':
		l.path = l.path[1:]
	case m[1] == "" || l.path[0] == ':':
		return bad()
	}
	if m[2] != "" {
		u, err := url.Parse("//" + m[2] + "@host")
		if err != nil {
			return bad()
		}
		l.user = u.User
	}
	password, hasPassword := l.user.Password()
	decoded, err := url.PathUnescape(l.path)
	ip, _ := netip.ParseAddr(l.host)
	switch {
	case err != nil || decoded == "" || hasControl(decoded+l.user.Username()+password),
		strings.ContainsAny(decoded[:1], "-:"), strings.HasPrefix(decoded, "//"), // an option, ext::, another scheme
		strings.ContainsAny(decoded, "[]"), // git looks for an IPv6 host in "@[", wherever that stands
		slices.Contains(strings.Split(decoded, "/"), ".."),
		m[3][0] == '[' && !ip.Is6(),
		m[1] == "" && l.host == "file",
		!l.isWeb() && (hasPassword || !loginName.MatchString(l.user.Username())):
		return bad()
	}
	return l, nil
}

func (l location) isWeb() bool { return l.scheme == "https" || l.scheme == "http" }

// web returns where the same server would serve the repository over HTTP.
func (l location) web() location {
	if l.isWeb() {
		return l
	}
	return location{scheme: "https", host: l.host, port: 443, path: "/" + strings.TrimPrefix(l.path, "/")}
}

func (l location) origin() string { return forge.Origin(l.web().String()) }

func bracketed(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// String holds no credential. It is empty for the zero location.
func (l location) String() string {
	server := bracketed(l.host)
	if l.scheme == "ssh" && l.user.Username() != "" {
		server = l.user.Username() + "@" + server
	}
	switch {
	case l.host == "":
		return ""
	case !strings.HasPrefix(l.path, "/"):
		return server + ":" + l.path
	case l.port != defaultPorts[l.scheme]:
		server = fmt.Sprintf("%s:%d", server, l.port)
	}
	return l.scheme + "://" + server + l.path
}

// resolve reads a submodule's URL, which may be relative to l.
func (l location) resolve(text string) (location, error) {
	if !strings.HasPrefix(text, "./") && !strings.HasPrefix(text, "../") {
		return parseLocation(text)
	}
	if l.host == "" {
		return l, fmt.Errorf("its URL %.200q is relative, and the repository around it has no remote on a server; give it one, or check its URL", text)
	}
	// Joined without the root, so that a climb past it stays visible.
	rest, rooted := strings.CutPrefix(l.path, "/")
	l.path = path.Join(rest, text)
	if rooted {
		l.path = "/" + l.path
	}
	return parseLocation(l.String())
}
