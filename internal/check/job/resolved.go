package job

import (
	"context"
	"time"

	"cordon/internal/ecosystem/mirror"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/layer"
)

// resolution leads from the key of an install with no lockfile to the layer that it last resolved to.
type resolution struct {
	Key   string
	Lists *mirror.Lists
}

// resolves reports whether the registry chooses the install's versions, in a way that can be asked again.
func (p *Plan) resolves() bool {
	return p.lockfile() == "" && p.Recipe.Mirror != nil && p.Recipe.Mirror.Lists != nil
}

// unpinnedKey is the key of an install with packages that no lockfile pins. Unless the registry
// can be asked whether it would choose the same, it holds for the day. kept is for once the layer is.
func (x keeper) unpinnedKey(key string) (_ string, kept func()) {
	if !x.resolves() {
		return today(key), func() {}
	}
	r := resolution{Lists: x.lists()}
	r.Key = store.Key(key, r.Lists)
	return r.Key, func() { _ = store.KeepValue(x.Store.BaseResult(store.Key("resolution", key)), r) }
}

// findUnpinned returns nil unless such an install would still have the same packages.
func (x keeper) findUnpinned(ctx context.Context, key string) *layer.Layer {
	if !x.resolves() {
		return layer.Find(ctx, x.Store, today(key))
	}
	r := store.FindValue[resolution](x.Store.BaseResult(store.Key("resolution", key)))
	if r == nil || r.Lists == nil {
		return nil
	}
	asking := mirror.New(x.Network, x.packageTrust())
	defer asking.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if !r.Lists.Current(ctx, x.Recipe.Mirror.Handler(ctx, asking)) {
		return nil
	}
	return layer.Find(ctx, x.Store, r.Key)
}
