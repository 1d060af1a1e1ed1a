package envd

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"hash"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cordon/internal/api"
)

const idHeader = "E2b-Sandbox-Id"

// find takes no name for an ID, since anyone may ask and a name can be guessed.
func (c *call) find(id string) (api.Sandbox, error) {
	info, err := c.Sandboxes.Get(c.ctx, id)
	if err != nil || info.ID != id {
		return api.Sandbox{}, errNotRunning
	}
	return info, nil
}

// admit finds the sandbox and the user, and only then wakes the sandbox.
func (c *call) admit() (err error) {
	query, token := c.r.URL.Query(), c.r.Header.Get("X-Access-Token")
	c.user = query.Get("username")
	if isRPC(c.r) {
		c.user, _, _ = c.r.BasicAuth()
	}
	if c.r.URL.Path == "/files" && token == "" && query.Has("signature") {
		c.sandbox, err = c.signer()
	} else {
		c.sandbox, err = c.find(c.r.Header.Get(idHeader))
		if err == nil && !c.Holds(c.ctx, c.sandbox.ID, func(secret string) bool { return same(token, secret) }) {
			err = failf(unauthenticated, "the sandbox's access token (X-Access-Token) is wrong or missing")
		}
	}
	if err != nil {
		return err
	}
	// A pause that is under way must end before it can be woken from.
	err = c.Sandboxes.Ready(c.ctx, c.sandbox.ID)
	if !api.Is(err, api.Conflict) {
		return err
	}
	err = c.Wake(c.ctx, c.sandbox.ID)
	if err != nil {
		return failf(unavailable, "the sandbox is paused, and could not be resumed: %v", err)
	} else if c.Sandboxes.Ready(c.ctx, c.sandbox.ID) != nil {
		return errNotRunning
	}
	return nil
}

func same(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}

// signer finds the sandbox whose token signed the URL, which does not name it.
func (c *call) signer() (api.Sandbox, error) {
	query, operation := c.r.URL.Query(), "read"
	if c.r.Method != http.MethodGet {
		operation = "write"
	}
	suffix, expiry := "", query.Get("signature_expiration")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	// With a colon in the user, the end of a signed path could pass for another operation and user.
	if (expiry != "" && err != nil) || len(expiry) > 20 || strings.Contains(c.user, ":") {
		return api.Sandbox{}, failf(unauthenticated, "invalid signature")
	} else if expiry != "" {
		suffix = ":" + expiry
	}
	prefix := query.Get("path") + ":" + operation + ":" + c.user + ":"
	all, err := c.Sandboxes.List(c.ctx, "", nil)
	if err != nil {
		return api.Sandbox{}, err
	}
	// Anyone may ask, so the path, which may be long, is hashed once and not for each token.
	begun, given := sha256.New(), []byte(query.Get("signature"))
	begun.Write([]byte(prefix))
	signed := func(token string) bool {
		sum, _ := begun.(hash.Cloner).Clone()
		sum.Write([]byte(token + suffix))
		return subtle.ConstantTimeCompare(given, []byte("v1_"+base64.RawStdEncoding.EncodeToString(sum.Sum(nil)))) == 1
	}
	for _, info := range all.Items {
		if named := c.r.Header.Get(idHeader); (named != "" && named != info.ID) || !c.Holds(c.ctx, info.ID, signed) {
			continue
		}
		// Signed URLs are made for browsers, and one is all the credential there is.
		c.w.Header().Set("Access-Control-Allow-Origin", "*")
		if expiry != "" && seconds < time.Now().Unix() {
			return api.Sandbox{}, failf(unauthenticated, "signature is already expired")
		}
		return info, nil
	}
	return api.Sandbox{}, failf(unauthenticated, "invalid signature")
}
