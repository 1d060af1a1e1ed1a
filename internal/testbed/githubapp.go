package testbed

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// GitHubAppID is the ID of a GitHub's app, which is installed wherever there is a pull request.
const GitHubAppID = "4711"

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

// AppKeyFile writes the app's private key, as GitHub hands one out.
func (*GitHub) AppKeyFile(t testing.TB) string {
	dir := t.TempDir()
	Files{"app.pem": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))}.Write(t, dir)
	return filepath.Join(dir, "app.pem")
}

// GitHubToken is what an installation token may do.
type GitHubToken struct {
	Repositories []string
	Permissions  map[string]string
}

// Minted returns the installation tokens that are valid.
func (g *GitHub) Minted() map[string]GitHubToken {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.minted)
}

// Revoke ends every installation token, and sets the life of later ones.
func (g *GitHub) Revoke(life time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.minted, g.tokenLife = map[string]GitHubToken{}, life
}

// login takes the app's JWT only on the app's own routes, and an installation token only for what it was minted for.
func (g *GitHub) login(c forgeCall) string {
	if _, minted := g.minted[c.token()]; minted && strings.HasSuffix(c.Pattern, "/installation/repositories") {
		return g.AppLogin
	} else if strings.Contains(c.Pattern, "/installation") {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(c.token(), &claims, func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(GitHubAppID), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
		if err != nil || claims.IssuedAt == nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
			return ""
		}
		return g.AppLogin
	}
	needs := "pull_requests"
	if strings.Contains(c.Pattern, "/status") {
		needs = "statuses"
	}
	token, repo := g.minted[c.token()], c.PathValue("repo")
	if token.Permissions[needs] == "write" && (repo == "" || slices.Contains(token.Repositories, repo)) {
		return g.AppLogin
	}
	return map[string]string{g.AppToken: g.AppLogin, g.UserToken: g.UserLogin}[c.token()]
}

func (g *GitHub) installation(c forgeCall) (int, any) {
	for _, p := range g.pulls {
		if strings.EqualFold(p.Project, c.repository()) {
			return http.StatusOK, Object{"id": 1}
		}
	}
	return forgeError(http.StatusNotFound)
}

func (g *GitHub) mint(c forgeCall) (int, any) {
	var scope GitHubToken
	if json.NewDecoder(c.Body).Decode(&scope) != nil {
		return forgeError(http.StatusUnprocessableEntity)
	}
	token := "ghs_" + rand.Text()
	g.minted[token] = scope
	return http.StatusCreated, Object{"token": token, "expires_at": time.Now().Add(g.tokenLife).UTC().Format(time.RFC3339)}
}
