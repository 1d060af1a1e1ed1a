package keys

import (
	"context"
	"net/http"
	"time"

	"cordon/internal/api"
)

// pass ties a request to the key that it was admitted with.
type pass struct {
	key *Key
	// cut ends the request, and disarm returns once it no longer can.
	cut, disarm func()
}

type passKey struct{}

// Watch returns a request that ends when the key that it is admitted with is revoked.
// The caller calls done before its handler returns.
func Watch(w http.ResponseWriter, r *http.Request) (_ *http.Request, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	p := &pass{disarm: func() {}, cut: func() {
		// The deadlines free a handler that waits for its client, and keep a stream from ending as if it were whole.
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
		cancel()
	}}
	return r.WithContext(context.WithValue(ctx, passKey{}, p)), func() { p.disarm(); cancel() }
}

// Admit says which key a watched request bears. Its handler calls it, once.
func Admit(ctx context.Context, k *Key) {
	p, watched := ctx.Value(passKey{}).(*pass)
	if !watched || k == nil {
		return
	}
	ended := make(chan struct{})
	stop := context.AfterFunc(k.life, func() { p.cut(); close(ended) })
	p.key, p.disarm = k, func() {
		if !stop() {
			<-ended // Or it might cut the connection's next request.
		}
	}
}

// Of returns the key that a request was admitted with, or nil.
func Of(ctx context.Context) *Key {
	if p, watched := ctx.Value(passKey{}).(*pass); watched {
		return p.key
	}
	return nil
}

// PublicOnly reports whether a request bears a key that may reach only public addresses.
func PublicOnly(ctx context.Context) bool { return Of(ctx).PublicOnly() }

// PublicOnly is false for nil, since the service's own work bears no key.
func (k *Key) PublicOnly() bool { return k != nil && !k.Has(api.ScopePrivateNetwork) }

// Limited reports whether the key has only a share of the service. The service's own work bears no key.
func (k *Key) Limited() bool { return k != nil && k != Main }

// Half is a key's share of a limit, unless it was given another.
func Half[N int | int64](limit N) int64 { return (int64(limit) + 1) / 2 }
