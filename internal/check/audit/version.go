package audit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Every error of Version wraps one of these.
var (
	ErrBadInput = errors.New("bad input")
	ErrNotFound = errors.New("deps.dev does not know this version")
	ErrUpstream = errors.New("the look-up failed")
)

// VersionInfo is what deps.dev knows of one version. Its lists are never nil.
type VersionInfo struct {
	Licenses []string `json:"licenses"`
	// Advisories holds identifiers.
	Advisories []string  `json:"advisories"`
	Deprecated bool      `json:"deprecated"`
	Published  time.Time `json:"published,omitzero"`
	// Provenance says that an attestation tells where it was built.
	Provenance bool `json:"provenance,omitempty"`
}

var systems = []string{"npm", "go", "pypi", "cargo", "maven", "nuget", "rubygems"}

// Version asks deps.dev about one version, with no cache. system may be in either case.
func Version(ctx context.Context, o Options, system, name, version string) (VersionInfo, error) {
	system = strings.ToLower(system)
	if !slices.Contains(systems, system) {
		return VersionInfo{}, fmt.Errorf("%w: system must be one of %s", ErrBadInput, strings.Join(systems, ", "))
	}
	if !isSegment(name) || !isSegment(version) {
		return VersionInfo{}, fmt.Errorf("%w: name and version must each be a word of up to 500 bytes", ErrBadInput)
	}
	ctx, cancel := o.WithTimeout(ctx)
	defer cancel()
	info, err := getVersion(ctx, o.depsDev(), key{system, name, version})
	switch {
	case hasStatus(err, http.StatusNotFound):
		err = ErrNotFound
	case hasStatus(err, http.StatusBadRequest):
		err = fmt.Errorf("%w: %w", ErrBadInput, err)
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrUpstream, err)
	}
	return info, err
}

// WithTimeout starts the time limit.
func (o Options) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, o.timeout(), fmt.Errorf("the time limit of %v ran out (--audit-timeout)", o.timeout()))
}

// isSegment reports whether text, once escaped, stays one segment of a path.
func isSegment(text string) bool {
	return strings.Trim(text, ".") != "" && len(text) <= 500 &&
		!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

// key names a version as deps.dev does, but with the system in lower case.
type key struct {
	System  string `json:"system"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (k key) String() string { return k.System + " " + k.Name + " " + k.Version }

// versionAnswer is deps.dev's Version message.
type versionAnswer struct {
	VersionKey                    *key
	Licenses                      []string
	AdvisoryKeys                  []struct{ ID string }
	IsDeprecated                  bool
	PublishedAt                   string
	SLSAProvenances, Attestations []struct{}
}

// info reports false for an object that is no such message, as {} is not.
func (v versionAnswer) info() (VersionInfo, bool) {
	info := VersionInfo{Licenses: append([]string{}, v.Licenses...), Advisories: []string{}, Deprecated: v.IsDeprecated}
	info.Published, _ = time.Parse(time.RFC3339, v.PublishedAt)
	info.Provenance = len(v.SLSAProvenances)+len(v.Attestations) > 0
	for _, advisory := range v.AdvisoryKeys {
		info.Advisories = append(info.Advisories, advisory.ID)
	}
	return info, (v.VersionKey != nil || v.Licenses != nil || v.AdvisoryKeys != nil) && !slices.Contains(info.Advisories, "")
}

func getVersion(ctx context.Context, s service, k key) (VersionInfo, error) {
	var answer versionAnswer
	route := "/v3/systems/" + k.System + "/packages/" + url.PathEscape(k.Name) + "/versions/" + url.PathEscape(k.Version)
	if err := s.call(ctx, route, nil, &answer); err != nil {
		return VersionInfo{}, err
	}
	if info, ok := answer.info(); ok {
		return info, nil
	}
	return VersionInfo{}, s.malformed()
}
