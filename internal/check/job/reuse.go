package job

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cordon/internal/ecosystem/testout"
	"cordon/internal/sandbox/layer"
)

// keyVersion rises with the rules for keeping an install, so that none kept under older ones is used.
const keyVersion = 5

// keyed is an install that can be kept, with the key of all that goes into it.
type keyed struct {
	*Plan
	// committed has the inputs that the install gets as they are.
	inputs, committed map[string]bool
	key               string
}

// keyOf returns nil if the commit's install cannot be kept.
func keyOf(ctx context.Context, p *Plan) *keyed {
	reuse, install, commit := p.Recipe.Reuse, p.steps[0], p.Commit
	// A custom command may read any file, and a git dependency's scripts may run in the install.
	if reuse == nil || p.Settings.Install != nil || install.Command == "" || len(p.Recipe.Install.Git) > 0 {
		return nil
	}
	named, err := reuse.Inputs(ctx)
	if err != nil {
		return nil
	}
	k := &keyed{Plan: p, inputs: map[string]bool{}}
	for _, file := range named {
		k.inputs[file] = true
	}
	for _, f := range commit.Files() {
		if f.IsSymlink() && k.inputs[f.Path] {
			return nil // It may lead to any file.
		} else if f.IsSymlink() {
			k.inputs[f.Path] = true // It may lead to a workspace.
		}
	}
	k.committed = maps.Clone(k.inputs)
	maps.DeleteFunc(k.committed, func(file string, _ bool) bool { return reuse.Instead[file] != nil })
	origin, err := p.Recipe.Mirror.Origin()
	if err != nil {
		return nil
	}
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode([]any{
		keyVersion, p.Image.Version(), p.Image.Env, p.Image.User, origin, p.Settings.Workdir, p.Settings.DiskMiB,
		install.lines, install.env, install.Egress, p.Recipe.Guest.Files, reuse.Update, reuse.Prepare, reuse.Discard,
		slices.Sorted(maps.Keys(reuse.Instead)),
		p.test().env, // Prepare runs with these.
	})
	// The bytes that the install gets, and not git's names for them, which a local repository can fake.
	if commit.WritePart(ctx, sum, k.inputs) != nil {
		return nil
	}
	k.key = hex.EncodeToString(sum.Sum(nil))
	return k
}

// InstallsAlike reports whether two plans give their installs the very same files and settings.
func (p *Plan) InstallsAlike(ctx context.Context, other *Plan) bool {
	a, b := keyOf(ctx, p), keyOf(ctx, other)
	return a != nil && b != nil && a.key == b.key
}

// over is the key of the install when it is made by updating another. That other
// may be a stranger's, so the result must never pass for one made afresh.
func (k *keyed) over(parent *layer.Layer) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(k.key+parent.Key+parent.Sum)))
}

// today is the key of an install with packages that no lockfile pins, which may be others tomorrow.
func today(key string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key+time.Now().UTC().Format(time.DateOnly))))
}

// keeper finds and keeps the layers of a run.
type keeper struct{ *run }

// find returns the kept install that has a key, or nil.
func (x keeper) find(ctx context.Context, key string) *layer.Layer {
	found := layer.Find(ctx, x.Store, key)
	if found == nil {
		found = x.findUnpinned(ctx, key)
	}
	return x.hold(found)
}

// hold returns nil for a layer with a private package that this check could not have fetched.
func (x keeper) hold(found *layer.Layer) *layer.Layer {
	if found == nil {
		return nil
	}
	x.held = append(x.held, found)
	if slices.ContainsFunc(found.Private, func(pkg string) bool { return !x.packageTrust().Covers(pkg) }) {
		return nil
	}
	return found
}

// keptBase returns the base's install and its layer, if that is kept and can be updated to the head's.
func (x keeper) keptBase(ctx context.Context, head *keyed) (*keyed, *layer.Layer) {
	if head.Recipe.Reuse.Update == "" || x.Repo.Base == nil || x.Repo.Base.ID == x.Commit.ID || x.Afresh {
		return nil, nil
	}
	p, err := x.Job.Plan(ctx, x.Repo.Base, x.Repo.Base)
	if err != nil {
		return nil, nil
	}
	base := keyOf(ctx, p)
	// A workspace that has gone would leave its folders behind.
	if base == nil || base.key == head.key || p.Recipe.Reuse.Update != head.Recipe.Reuse.Update || p.Recipe.Reuse.Basis != head.Recipe.Reuse.Basis ||
		slices.ContainsFunc(slices.Collect(maps.Keys(base.inputs)), func(file string) bool { return !head.inputs[file] }) {
		return nil, nil
	}
	// The update would leave such a file out, and the base's would show through.
	for file := range head.Recipe.Reuse.Instead {
		if base.committed[file] {
			return nil, nil
		}
	}
	kept := x.find(ctx, base.key)
	if kept != nil && len(kept.Served) > 0 {
		return nil, nil
	} // An update would keep those packages, and not download them again for the audit.
	return base, kept
}

// resultVersion rises with the rules for reading and keeping a result.
const resultVersion = 2

// ResultKey is the digest of all that a run of the plan is given, so whoever chooses
// a commit can fill only that commit's entry in a cache.
func (r *Runner) ResultKey(ctx context.Context, p *Plan) (string, error) {
	build, err := r.Engine.Build()
	origin := ""
	if m := p.Recipe.Mirror; err == nil && m != nil && m.Origin != nil {
		origin, err = m.Origin()
	}
	chosen := p.Settings
	chosen.Jobs, chosen.FailOn, chosen.Compare, chosen.Artifacts, chosen.Accept = nil, nil, nil, nil, nil
	facts := []any{
		resultVersion, testout.HookFiles(), r.Engine.Name(), r.Engine.Acceleration().Name, build, r.NoDecoys,
		p.Image.Version(), p.Image.Env, p.Image.User, origin, chosen, chosen.Services, chosen.Limits(), p.Recipe.Guest.Files,
	}
	for _, step := range p.steps {
		facts = append(facts, step.lines, step.env, step.Egress)
	}
	sum := sha256.New()
	err = errors.Join(err, json.NewEncoder(sum).Encode(facts), p.Commit.Fingerprint(ctx, sum))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// findOrTakeTurn looks once more if it had to wait for another run that makes the same install.
func (x keeper) findOrTakeTurn(ctx context.Context, key string) (_ *layer.Layer, endTurn func()) {
	if kept := x.find(ctx, key); kept != nil {
		return kept, func() {}
	}
	end, waited := x.Store.Turn(ctx, key)
	if !waited || ctx.Err() != nil {
		return nil, end
	} else if kept := x.find(ctx, key); kept != nil {
		end()
		return kept, end
	}
	return nil, end
}
