package forge

import "context"

// A Thread is a pull or merge request on a configured forge, with the statuses of its project's commits.
type Thread interface {
	// Pull says where it points now.
	Pull(ctx context.Context) (Pull, error)
	// OwnComments returns, oldest first, the comments that start with marker and that the token's owner wrote.
	OwnComments(ctx context.Context, marker string) ([]Comment, error)
	AddComment(ctx context.Context, body string) error
	EditComment(ctx context.Context, id int64, body string) error
	DeleteComment(ctx context.Context, id int64) error
	// HasStatus reports whether the commit's latest status of that name is this one.
	HasStatus(ctx context.Context, commit string, status Status) (bool, error)
	SetStatus(ctx context.Context, commit string, status Status) error
}

// Thread returns the thread of a ref that s Hosts. With once, no call is repeated or waits for a rate limit.
func (s Settings) Thread(ref Ref, once bool) Thread {
	if ref.Kind == GitLab {
		m := s.mergeRequest(ref)
		m.once = once
		return m
	}
	p := s.pullRequest(ref)
	p.once = once
	return p
}
