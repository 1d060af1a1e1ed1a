package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/forge"
)

// A Site is a forge that may send events.
type Site struct {
	Kind forge.Kind
	// Repositories come from Repository.
	Repositories []string
	// Secret is GitHub's or Gitea's key, or GitLab's secret token.
	Secret string
	// SigningKey comes from SigningKey. With it, GitLab must sign.
	SigningKey []byte
}

var listEntry = map[forge.Kind]*regexp.Regexp{
	forge.GitHub: regexp.MustCompile(`^\w[\w.-]*/(?:[\w.-]+|\*)$`),
	forge.Gitea:  regexp.MustCompile(`^\w[\w.-]*/(?:[\w.-]+|\*)$`),
	forge.GitLab: regexp.MustCompile(`^\w[\w.-]*/(?:[\w.+-]+/)*(?:[\w.+-]+|\*)$`),
}

// Repository reads an entry of the list: a repository's name, or all that are beneath an owner or a group.
func Repository(kind forge.Kind, entry string) (string, error) {
	entry = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(entry)), ".git")
	if !listEntry[kind].MatchString(entry) {
		return "", fmt.Errorf("%q is neither OWNER/REPO nor OWNER/*", entry)
	}
	return entry, nil
}

func (s Site) lists(project string) bool {
	project = strings.ToLower(project)
	return slices.ContainsFunc(s.Repositories, func(entry string) bool {
		group, whole := strings.CutSuffix(entry, "*")
		return entry == project || whole && strings.HasPrefix(project, group)
	})
}

// SigningKey reads GitLab's signing token.
func SigningKey(token string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(token), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(key) == 0 {
		return nil, errors.New("give it as GitLab shows it: whsec_ and then Base64")
	}
	return key, nil
}

// tolerance is how far a signed time may be from this machine's.
const tolerance = 5 * time.Minute

// verifier returns what judges the body, or nil if the headers alone condemn it.
func (s Site) verifier(header http.Header) func(body []byte) bool {
	switch {
	case s.Kind == forge.GitLab && len(s.SigningKey) > 0:
		id, stamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
		if at, err := strconv.ParseInt(stamp, 10, 40); err != nil || time.Since(time.Unix(at, 0)).Abs() > tolerance {
			return nil
		}
		return func(body []byte) bool {
			want := "v1," + base64.StdEncoding.EncodeToString(mac(s.SigningKey, []byte(id+"."+stamp+"."), body))
			given := strings.Fields(strings.Join(header.Values("Webhook-Signature"), " "))
			return slices.ContainsFunc(given, func(signature string) bool { return same(signature, want) })
		}
	case s.Secret == "":
	case s.Kind == forge.GitLab && same(header.Get("X-Gitlab-Token"), s.Secret):
		return func([]byte) bool { return true }
	case s.Kind != forge.GitLab && header.Get("X-Hub-Signature-256") != "":
		return func(body []byte) bool {
			return same(strings.ToLower(header.Get("X-Hub-Signature-256")), "sha256="+hex.EncodeToString(mac([]byte(s.Secret), body)))
		}
	}
	return nil
}

func mac(key []byte, parts ...[]byte) []byte {
	m := hmac.New(sha256.New, key)
	for _, part := range parts {
		m.Write(part)
	}
	return m.Sum(nil)
}

// same compares digests, so that its time tells nothing of a secret, not even its length.
func same(given, want string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}
