package source

import (
	"context"
	"errors"
	"net/netip"
)

// Permit decides whether the host may connect to a source that a commit names, and returns the addresses to use,
// or an error that names the setting.
type Permit func(ctx context.Context, host string, port uint16) ([]netip.Addr, error)

// Extras says how to complete a commit.
type Extras struct {
	Permit  Permit
	Omit    func(path string) bool
	History bool
}

// Missing is something that a developer's checkout would have, and cordon could not get.
type Missing struct{ Path, Reason string }

// Pinned fetches one commit of another repository.
func (r *Repo) Pinned(_ context.Context, _, _ string, _ bool, _ Permit) (*Commit, error) {
	return nil, errors.ErrUnsupported
}

// Merge returns the merge of the head into the base.
func (r *Repo) Merge(context.Context) (*Commit, error) { return nil, errors.ErrUnsupported }

// Complete lists what c lacks.
func (r *Repo) Complete(_ context.Context, c *Commit, extras Extras) (missing []Missing, _ error) {
	for _, path := range c.Submodules() {
		if extras.Omit == nil || !extras.Omit(path) {
			missing = append(missing, Missing{path, "a submodule, which cordon does not fetch"})
		}
	}
	return missing, nil
}
