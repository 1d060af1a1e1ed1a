package request

import (
	"context"

	"cordon/internal/check/settings"
	"cordon/internal/check/source"
	"cordon/internal/ecosystem/catalog"
)

// Extras says what some settings add to a commit. Unless they decide on the history, the project's manifest does.
func Extras(s settings.Settings) source.Extras {
	extras := source.Extras{Omit: s.Omits, History: s.WantsHistory()}
	if s.History == nil {
		extras.UsesHistory = func(ctx context.Context, c *source.Commit) bool { return catalog.NeedsHistory(ctx, c, c.Paths()) }
	}
	return extras
}
