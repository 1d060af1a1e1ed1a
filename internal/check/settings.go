package check

import (
	"context"
	"strings"

	"cordon/internal/check/job"
	"cordon/internal/check/settings"
	"cordon/internal/ecosystem"
	"cordon/internal/report"
)

// readConfig returns nil if text is.
func readConfig(text *string) (*settings.Settings, error) {
	if text == nil {
		return nil, nil
	}
	chosen, err := settings.Parse([]byte(*text))
	if err != nil {
		return nil, badInput("--config: %w", err)
	}
	return &chosen, nil
}

// chooseSettings takes the given file, or else the base's. The head's is never obeyed, or a pull
// request could choose its own isolation.
func (c *checker) chooseSettings(ctx context.Context, given *settings.Settings) error {
	if given != nil {
		c.file, c.origin = *given, report.FromFile
		return nil
	}
	head, base := c.repo.Head, c.repo.Base
	if job.ObjectOf(head, settings.FileName) != job.ObjectOf(base, settings.FileName) && head.Has(settings.FileName) {
		c.warn("The head's %s is not the base's, and was not obeyed. To try it, review it and pass it to --config.", settings.FileName)
	}
	if base == nil {
		return nil
	}
	found, err := ecosystem.Read(ctx, base, settings.FileName, settings.MaxFileSize, func(text []byte) (err error) {
		c.file, err = settings.Parse(text)
		return err
	})
	switch {
	case found && base == head:
		c.origin = report.FromHead
	case found:
		c.origin = report.FromBase
	default:
		for _, f := range base.Files() {
			if strings.EqualFold(f.Path, settings.FileName) || strings.EqualFold(f.Path, "cordon.yml") {
				return badInput("the base has %s, which cordon does not read; rename it to %s", f.Path, settings.FileName)
			}
		}
	}
	return err
}
