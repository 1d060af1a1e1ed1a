package check

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"cordon/internal/check/source"
	"cordon/internal/sandbox/layer"
)

// keyVersion rises with the rules for keeping an install, so that none kept under older ones is used.
const keyVersion = 3

// keyed is an install that can be kept, with the key of all that goes into it.
type keyed struct {
	*plan
	commit *source.Commit
	// committed has the inputs that the install gets as they are.
	inputs, committed map[string]bool
	key               string
}

// keyOf returns nil if the commit's install cannot be kept.
func keyOf(ctx context.Context, p *plan, commit *source.Commit) *keyed {
	reuse, install := p.recipe.Reuse, p.steps[0]
	// A custom command may read any file, and a git dependency's scripts may run in the install.
	if reuse == nil || p.settings.Install != nil || install.Command == "" || len(p.recipe.Git) > 0 {
		return nil
	}
	named, err := reuse.Inputs(ctx)
	if err != nil {
		return nil
	}
	k := &keyed{plan: p, commit: commit, inputs: map[string]bool{}}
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
	origin, err := p.recipe.Mirror.Origin()
	if err != nil {
		return nil
	}
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode([]any{
		keyVersion, p.image.Version(), p.image.Env, p.image.User, origin, p.settings.Workdir, int64(p.settings.DiskMiB),
		install.lines, install.env, install.Egress, p.recipe.Files, reuse.Update, reuse.Prepare, reuse.Discard,
		slices.Sorted(maps.Keys(reuse.Instead)),
		p.steps[2].env, // Prepare runs with these.
	})
	// The bytes that the install gets, and not git's names for them, which a local repository can fake.
	if commit.WritePart(ctx, sum, k.inputs) != nil {
		return nil
	}
	k.key = hex.EncodeToString(sum.Sum(nil))
	return k
}

// over is the key of the install when it is made by updating another. That other
// may be a stranger's, so the result must never pass for one made afresh.
func (k *keyed) over(parent *layer.Layer) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(k.key+parent.Key+parent.Sum)))
}

// find returns a kept layer, unless it holds a private package that this check could not have fetched.
func (x *execution) find(ctx context.Context, key string) *layer.Layer {
	found := layer.Find(ctx, x.Store, key)
	if found == nil {
		return nil
	}
	x.held = append(x.held, found)
	if slices.ContainsFunc(found.Private, func(pkg string) bool { return !x.trusts(pkg) }) {
		return nil
	}
	return found
}

// keptBase returns the base's install and its layer, if that is kept and can be updated to the head's.
func (x *execution) keptBase(ctx context.Context, head *keyed) (*keyed, *layer.Layer) {
	if head.recipe.Reuse.Update == "" || x.repo.Base == nil || x.repo.Base.ID == x.commit.ID || x.trial != nil && x.trial.afresh {
		return nil, nil
	}
	p := &plan{settings: x.settings, image: x.image}
	var err error
	if p.recipe, err = p.detect(ctx, x.repo.Base, x.repo.Base); err != nil || p.makeSteps() != nil {
		return nil, nil
	}
	base := keyOf(ctx, p, x.repo.Base)
	// A workspace that has gone would leave its folders behind.
	if base == nil || base.key == head.key || p.recipe.Reuse.Update != head.recipe.Reuse.Update || p.recipe.Reuse.Basis != head.recipe.Reuse.Basis ||
		slices.ContainsFunc(slices.Collect(maps.Keys(base.inputs)), func(file string) bool { return !head.inputs[file] }) {
		return nil, nil
	}
	// The update would leave such a file out, and the base's would show through.
	for file := range head.recipe.Reuse.Instead {
		if base.committed[file] {
			return nil, nil
		}
	}
	return base, x.find(ctx, base.key)
}
