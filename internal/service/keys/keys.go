// Package keys knows the service's keys and their scopes, and ends the requests of one
// that is revoked. It trusts the database, and stores nothing that opens the service.
package keys

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/db"
)

// maxKeys bounds the work of finding the key behind one of E2B's tokens, which is to try each.
const maxKeys = 256

// Key is the bearer of a request. A nil one may do nothing.
type Key struct {
	api.Key
	digest string
	// life ends when the key is revoked.
	life context.Context
	end  context.CancelFunc
}

// Main stands for the service's own key, and for the local socket.
var Main = &Key{life: context.Background(), Key: api.Key{
	ID: "main", Name: "main", Scopes: []api.Scope{api.ScopeAdmin, api.ScopeChecks, api.ScopePrivateNetwork, api.ScopeRead, api.ScopeSandboxes, api.ScopeWorker},
}}

// Has reports whether the key is enabled, and has any of the scopes.
func (k *Key) Has(scopes ...api.Scope) bool {
	return k != nil && !k.Disabled && slices.ContainsFunc(scopes, func(scope api.Scope) bool { return slices.Contains(k.Scopes, scope) })
}

// Need says why the key will not do, unless it has one of the scopes.
func (k *Key) Need(scopes ...api.Scope) error {
	switch {
	case k.Has(scopes...):
		return nil
	case k != nil && k.Disabled:
		return api.Errorf(api.Unauthorized, "the key came back with a backup, and may have been revoked since; if it was not, run `cordon key enable %s`", k.Name)
	case slices.Contains(scopes, api.ScopeAdmin):
		return api.Errorf(api.Forbidden, "only the main key may do this")
	}
	wanted := strings.ReplaceAll(strings.Trim(fmt.Sprint(scopes), "[]"), " ", " or ")
	return api.Errorf(api.Forbidden, "this needs a key with the scope %s; `cordon key create` makes one", wanted)
}

// Ring holds the keys of one service. A nil one has none but Main.
type Ring struct {
	db *sql.DB
	// changing is held across a write to the database, which no look-up should wait for.
	changing sync.Mutex
	mu       sync.Mutex
	// all is replaced, never changed.
	all []*Key
}

// Open reads the stored keys.
func Open(ctx context.Context, database *sql.DB) (*Ring, error) {
	stored, err := db.Documents[struct {
		api.Key
		Digest string
	}](ctx, database, `SELECT json_set(document, '$.Digest', digest) FROM keys ORDER BY rowid`)
	if err != nil {
		return nil, fmt.Errorf("reading the keys: %w", err)
	}
	r := &Ring{db: database}
	for _, row := range stored {
		r.all = append(r.all, newKey(row.Key, row.Digest))
	}
	return r, nil
}

func newKey(described api.Key, digest string) *Key {
	k := &Key{Key: described, digest: digest}
	k.life, k.end = context.WithCancel(context.Background())
	return k
}

// NewSecret makes a key's secret, in the only form that some of E2B's SDKs take.
func NewSecret() string {
	random := make([]byte, 24)
	_, _ = rand.Read(random)
	return "e2b_" + hex.EncodeToString(random)
}

func digestOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// All lists the keys but Main, oldest first.
func (r *Ring) All() []*Key {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.all
}

func (r *Ring) replace(all []*Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = slices.Clip(all)
}

func (r *Ring) first(matches func(*Key) bool) *Key {
	for _, k := range r.All() {
		if matches(k) {
			return k
		}
	}
	return nil
}

// Bearer returns the key that has a secret, or nil. main is Main's secret, unless it is empty.
// Only digests are compared, so the time taken tells nothing of a secret.
func (r *Ring) Bearer(secret, main string) *Key {
	digest := digestOf(secret)
	if main != "" && digest == digestOf(main) {
		return Main
	}
	return r.first(func(k *Key) bool { return k.digest == digest })
}

// Named returns the key that has an ID or a name, or nil.
func (r *Ring) Named(ref string) *Key {
	if strings.EqualFold(ref, Main.ID) {
		return Main
	}
	return r.first(func(k *Key) bool { return k.ID == ref || strings.EqualFold(k.Name, ref) })
}

// Create makes a key, whose secret nobody can learn later.
func (r *Ring) Create(req api.CreateKey) (none api.NewKey, _ error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	if r.Named(req.Name) != nil {
		return none, api.Errorf(api.Conflict, "name: there is a key %q already; revoke it, or choose another name", req.Name)
	} else if len(r.All()) >= maxKeys {
		return none, api.Errorf(api.Conflict, "the service has %d keys, which is its limit; revoke one", maxKeys)
	}
	secret := NewSecret()
	k := newKey(api.Key{
		ID: "key_" + strings.ToLower(rand.Text()[:12]), Name: req.Name, Share: req.Share,
		Scopes: slices.Compact(slices.Sorted(slices.Values(req.Scopes))), CreatedAt: time.Now().UTC().Truncate(time.Second),
	}, digestOf(secret))
	if _, err := r.db.Exec(`INSERT INTO keys (id, digest, document) VALUES (?, ?, ?)`, k.ID, k.digest, db.JSON{Of: k.Key}); err != nil {
		return none, fmt.Errorf("storing the key: %w", err)
	}
	r.replace(append(r.All(), k))
	return api.NewKey{Key: k.Key, Secret: secret}, nil
}

// Revoke forgets the key that has an ID or a name, and ends its open requests.
func (r *Ring) Revoke(ref string) (none api.Key, _ error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	k := r.Named(ref)
	switch k {
	case nil:
		return none, errNoKey(ref)
	case Main:
		return none, api.Errorf(api.Conflict, "the main key cannot be revoked; change CORDON_API_KEY, or delete the file api-key, and restart the service")
	}
	// Flushed, or a power cut could bring the key back.
	if _, err := r.db.Exec(`PRAGMA synchronous = full; DELETE FROM keys WHERE id = ?; PRAGMA synchronous = normal`, k.ID); err != nil {
		return none, fmt.Errorf("the key still works, since it could not be removed from the database: %w", err)
	}
	r.replace(slices.DeleteFunc(slices.Clone(r.All()), func(other *Key) bool { return other == k }))
	k.end()
	return k.Key, nil
}

// Enable puts a key that came back with a backup into use.
func (r *Ring) Enable(ref string) (none api.Key, _ error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	k, all := r.Named(ref), slices.Clone(r.All())
	if k == nil {
		return none, errNoKey(ref)
	} else if !k.Disabled {
		return k.Key, nil
	}
	enabled := newKey(k.Key, k.digest)
	enabled.Disabled = false
	if _, err := r.db.Exec(`UPDATE keys SET document = ? WHERE id = ?`, db.JSON{Of: enabled.Key}, k.ID); err != nil {
		return none, fmt.Errorf("storing the key: %w", err)
	}
	all[slices.Index(all, k)] = enabled
	r.replace(all)
	return enabled.Key, nil
}

func errNoKey(ref string) error {
	return api.Errorf(api.NotFound, "there is no key %.80q; `cordon key ls` lists them", ref)
}
