package sandboxes

import (
	"context"
	"maps"
	"strings"

	"cordon/internal/api"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/plain"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/keys"
)

// egress is a policy as it was written and as it is enforced.
type egress struct {
	api.Egress
	rules policy.Rules
	// env and files tell package managers where the policy's presets lead.
	env, files map[string]string
}

// compile names the policy's fields after a prefix.
func (r *registries) compile(ctx context.Context, prefix string, asked api.Egress) (e egress, err error) {
	e = egress{Egress: asked, env: map[string]string{}, files: map[string]string{}}
	presets := policy.Presets{}
	for _, known := range catalog.All {
		presets[known.Preset()] = nil // For an error to list.
	}
	for _, entry := range asked.Allow {
		if len(entry) > 300 {
			return e, api.Errorf(api.Invalid, "%sallow: %.40q… is too long for an entry", prefix, entry)
		}
		name := strings.ToLower(strings.TrimSpace(entry))
		found, err := r.find(ctx, name)
		if err != nil {
			return e, api.Errorf(api.Invalid, "%sallow: cannot tell where %s leads on the service's host: %v", prefix, name, err)
		} else if found != nil {
			presets[name] = found.entries
			maps.Copy(e.env, found.env)
			maps.Copy(e.files, found.files)
		}
	}
	_, err = (policy.Policy{Mode: asked.Mode, Deny: asked.Deny}).Compile(nil)
	if err != nil && len(asked.Deny) > 0 {
		return e, api.Errorf(api.Invalid, "%sdeny: %v", prefix, err)
	}
	e.rules, err = asked.Policy().Compile(presets)
	if err != nil {
		return e, api.Errorf(api.Invalid, "%sallow: %v", prefix, err)
	}
	return e.forCaller(ctx)
}

// forCaller cuts a policy down to what the request's key may reach. Every policy
// that a request puts in force passes through it, whoever wrote that policy.
func (e egress) forCaller(ctx context.Context) (egress, error) {
	if !keys.PublicOnly(ctx) {
		return e, nil
	}
	if entry := e.rules.PrivateEntry(); entry != "" {
		return e, api.Errorf(api.Forbidden, "egress: %s leads to the service's host or to a private network, so the key needs the scope %s", entry, api.ScopePrivateNetwork)
	}
	e.rules = e.rules.PublicOnly()
	return e, nil
}

// checkAccess keeps a key from acting in a sandbox that can reach more than the key may. The caller holds b.mu.
func (b *box) checkAccess(ctx context.Context) error {
	if entry := b.egress.rules.MayReachPrivate(); entry != "" && keys.PublicOnly(ctx) {
		return api.Errorf(api.Forbidden, "through %s, the sandbox %s may reach the service's host or a private network; use a key with the scope %s, or set the sandbox's egress with this key",
			entry, b.id, api.ScopePrivateNetwork)
	}
	return nil
}

// SetEgress returns once the flows that the policy forbids are closed.
func (s *Sandboxes) SetEgress(ctx context.Context, ref string, asked api.Egress) (api.Sandbox, error) {
	next, err := s.registries.compile(ctx, "", asked)
	if err != nil {
		return api.Sandbox{}, err
	}
	if b, err := s.index.find(ctx, ref); err == nil && !b.adopted {
		s.warnIf(b.writePresetFiles(ctx, next.files), "could not point a package manager at its registry", "sandbox", b.id)
	}
	return s.index.change(ctx, ref, func(b *box) (err error) {
		if b.egress.Lock {
			next.rules, err = b.egress.rules.Narrow(next.rules)
			if err != nil {
				return api.Errorf(api.Conflict, "the sandbox's egress is locked and can only be narrowed, but %v", err)
			}
			next.Lock = true
		}
		b.enforce(next)
		s.Log.Info("egress changed", "sandbox", b.id, "mode", next.Mode, "allow", next.Allow, "locked", next.Lock)
		return nil
	})
}

// enforce needs b.mu.
func (b *box) enforce(e egress) {
	b.sandbox.SetRules(e.rules)
	b.egress, b.info.Egress, b.info.EgressLocked = e, e.Policy(), e.Lock
	b.info.Egress.Deny, b.info.Egress.PublicOnly = e.rules.Denied(), e.rules.IsPublicOnly()
}

// Requests returns the network log, of a deleted sandbox too.
func (s *Sandboxes) Requests(ctx context.Context, ref string) (api.List[api.Request], error) {
	b, id, err := s.index.recall(ctx, ref)
	if err != nil {
		return api.List[api.Request]{}, err
	} else if b != nil {
		return b.requests(), nil
	}
	return s.index.records.requests(ctx, id)
}

// maxEarlier bounds the decisions that are kept from before a pause.
const maxEarlier = 1000

func (b *box) requests() api.List[api.Request] {
	decisions, dropped := b.sandbox.Network()
	list := api.List[api.Request]{Items: append([]api.Request{}, b.earlier.Items...), Dropped: b.earlier.Dropped + dropped}
	if extra := len(list.Items) - maxEarlier; extra > 0 {
		list.Items, list.Dropped = list.Items[extra:], list.Dropped+extra
	}
	for _, d := range decisions {
		list.Items = append(list.Items, api.Request{
			Host: plain.Line(d.Host, 255), Port: d.Port, Protocol: d.Protocol, Allowed: d.Allowed, Reason: d.Reason, Unreachable: d.Unreachable, Count: d.Count,
		})
	}
	return list
}
