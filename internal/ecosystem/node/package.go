package node

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

// Package is one version of a package.
type Package struct{ Name, Version string }

func (p Package) String() string { return p.Name + "@" + p.Version }

// Neither pattern lets a path segment be "..", or hold an escape or a query.
var (
	namePattern    = regexp.MustCompile(`^(@[\w~-][\w.~-]*/)?[\w~-][\w.~!*'()-]*$`)
	versionPattern = regexp.MustCompile(`^\d[\w.+-]*$`)
)

// These are npm's own limits.
const maxName, maxVersion = 214, 256

func validName(name string) bool { return len(name) <= maxName && namePattern.MatchString(name) }

// Valid reports whether a registry could have the package.
func (p Package) Valid() bool {
	return validName(p.Name) && len(p.Version) <= maxVersion && versionPattern.MatchString(p.Version)
}

func (p Package) tarballPath() string {
	return p.Name + "/-/" + path.Base(p.Name) + "-" + p.Version + ".tgz"
}

// InMirror is where the guest finds a valid package's tarball.
func (p Package) InMirror() string { return MirrorURL + p.tarballPath() }

// afterName matches what follows a package's name in the layouts of registries:
// nothing, a file under "-" or "download", or a version and perhaps a digest.
var afterName = regexp.MustCompile(`^$|^/(-|download)/(@[^/]+/|\d[^/]*/)?[^/]+$|^/\d+\.\d+\.[^/]+(/[^/]+)?$`)

// cutName reports whether a decoded path is where a registry keeps something of
// the named package and of no other, and returns what follows the name.
func cutName(p, name string) (rest string, ok bool) {
	// Servers differ in how they resolve these.
	if len(p) > 2048 || p != path.Clean(p) || strings.ContainsAny(p, `%\;`) {
		return "", false
	}
	for i := range len(p) {
		rest, ok := strings.CutPrefix(p[i:], "/"+name)
		if !ok || !afterName.MatchString(rest) {
			continue
		}
		// In both of these, the name is only a part of another package's path.
		if !strings.HasPrefix(path.Base(p[:i]), "@") && !strings.Contains(p[:i+1], "/-/") {
			return rest, true
		}
	}
	return "", false
}

// prefixOddities drops a doubled slash, and the "-" in a GitLab group's registry.
var prefixOddities = strings.NewReplacer("//", "/", "/-/packages/npm/", "/")

// FromRegistry reports whether a lockfile's download address looks like a
// registry's copy of the package, and if so returns it parsed.
func FromRegistry(pkg Package, address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || !pkg.Valid() {
		return nil, false
	}
	rest, _ := cutName(prefixOddities.Replace(u.Path), pkg.Name)
	return u, rest != ""
}
