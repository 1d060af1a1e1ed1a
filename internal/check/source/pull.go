package source

import (
	"context"

	"cordon/internal/forge"
)

// Pull names the request's pull request on its forge, and reaches no network. For a
// clone URL or a folder's origin, only the configured GitHub is recognised.
func (req Request) Pull(ctx context.Context) (ref forge.Ref, ok bool, _ error) {
	address := req.Target
	if exists(address) {
		f, err := openFolder(ctx, req)
		if err != nil {
			return ref, false, err
		}
		address, _ = f.origin()
	} else if ref, ok = forge.Parse(address); ok {
		return ref, true, nil
	}
	ref, ok = req.Forge.Locate(address, req.PR)
	return ref, ok, nil
}
