package ecosystem

import "context"

// Reuse says that what an install leaves behind is determined by a few files, and
// can be kept for later checks. The install is then given those files alone, so
// leaving one out can make it go wrong, but can never let one check affect another.
type Reuse struct {
	// Inputs lists the committed files that the install reads. One that is not
	// there still has its folder made, and is removed before an Update.
	Inputs func(ctx context.Context) ([]string, error)
	// Update, if not empty, takes the place of Install over the base's kept install.
	// It must leave what Install would.
	Update string
	// Basis is what Update cannot change. The base's must be the same as the head's.
	Basis string
	// Instead gives other content for some inputs, by which the install does less
	// work for the same result. It depends on the inputs alone, and is not kept.
	Instead map[string]func(ctx context.Context) ([]byte, error)
	// Prepare, if not empty, runs after either with no network. It fills caches for
	// the later stages, runs no code of any package, and may fail.
	Prepare string
	// Discard lists folders not worth keeping, within the user's home.
	Discard []string
}
