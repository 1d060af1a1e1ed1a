package forge

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"cordon/internal/plain"
)

// Access is what an App's token may do in its one repository.
type Access int

// A token to Fetch cannot write. One to Publish cannot read the code.
const (
	Fetch Access = iota
	Publish
)

var grants = map[Access]struct {
	permissions map[string]string
	// margin is the least life that a token has when it is handed out. GitHub gives it an hour.
	margin time.Duration
}{
	Fetch:   {map[string]string{"contents": "read"}, 30 * time.Minute},
	Publish: {map[string]string{"pull_requests": "write", "statuses": "write"}, 5 * time.Minute},
}

// An App is a GitHub App on the configured GitHub. Its methods may be called concurrently.
type App struct {
	api, id string
	key     *rsa.PrivateKey

	mu     sync.Mutex
	tokens map[grant]appToken
}

type grant struct {
	project string
	access  Access
}

type appToken struct {
	Token   string
	Expires time.Time `json:"expires_at"`
}

// App takes an app's ID or client ID, and its private key in PEM.
func (s Settings) App(id string, pem []byte) (*App, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(strings.TrimSpace(string(plain.Decode(pem)))))
	if err != nil {
		return nil, errors.New("it is not an RSA private key in PEM; give the file from the app's settings on GitHub")
	}
	return &App{api: s.api(), id: strings.TrimSpace(id), key: key, tokens: map[grant]appToken{}}, nil
}

// Token returns an installation token for one repository.
func (a *App) Token(ctx context.Context, project string, access Access) (string, error) {
	wanted := grant{strings.ToLower(project), access}
	stale := func(g grant, t appToken) bool { return time.Until(t.Expires) < grants[g.access].margin }
	a.mu.Lock()
	token := a.tokens[wanted]
	a.mu.Unlock()
	if !stale(wanted, token) {
		return token.Token, nil
	}
	token, err := a.mint(ctx, project, access)
	if w, ok := errors.AsType[withToken](err); ok && Refused(w) {
		return "", appRefused{w.refusal, project}
	} else if err != nil {
		return "", fmt.Errorf("getting the GitHub App's token for %s: %w", project, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.tokens, stale)
	a.tokens[wanted] = token
	return token.Token, nil
}

// Forget drops a repository's tokens, which GitHub may have revoked.
func (a *App) Forget(project string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.tokens, func(g grant, _ appToken) bool { return strings.EqualFold(g.project, project) })
}

// caller speaks as the app itself.
func (a *App) caller() (caller, error) {
	// GitHub takes ten minutes at most, by a clock that may differ from this one.
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: a.id, IssuedAt: jwt.NewNumericDate(time.Now().Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(time.Now().Add(5 * time.Minute)),
	}).SignedString(a.key)
	return caller{kind: GitHub, token: signed, once: true}, err
}

func (a *App) mint(ctx context.Context, project string, access Access) (token appToken, _ error) {
	app, err := a.caller()
	if err != nil {
		return token, err
	}
	var installation struct{ ID int64 }
	if _, err := app.call(ctx, http.MethodGet, a.api+"/repos/"+project+"/installation", nil, &installation, true); err != nil {
		return token, err
	}
	_, err = app.call(ctx, http.MethodPost, fmt.Sprintf("%s/app/installations/%d/access_tokens", a.api, installation.ID),
		map[string]any{"repositories": []string{path.Base(project)}, "permissions": grants[access].permissions}, &token, true)
	if err == nil && token.Token == "" {
		err = app.notTheAPI()
	}
	return token, err
}

type appRefused struct {
	*refusal
	project string
}

func (a appRefused) Unwrap() error { return a.refusal }

func (a appRefused) Error() string {
	return fmt.Sprintf("GitHub gave the app no token for %s (HTTP %d); check its ID and key, and that it is installed there "+
		"and may read contents and write pull requests and commit statuses", a.project, a.code)
}
