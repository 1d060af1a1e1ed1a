package check

import (
	"context"

	"cordon/internal/check/settings"
	"cordon/internal/plain"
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

// chooseSettings takes the given file, or else the repository's.
func (c *checker) chooseSettings(ctx context.Context, given *settings.Settings) (err error) {
	if given != nil {
		c.file = settings.File{Settings: *given, Origin: report.FromFile}
		return nil
	}
	c.file, err = settings.OfRepo(ctx, c.repo)
	c.warnings = plain.Union(c.warnings, sentences(c.file.Warnings))
	return err
}

// sharedSettings are those that no job has changed.
func (c *checker) sharedSettings() settings.Settings {
	file, _ := c.trust().obeyed(c.file.Settings)
	return settings.Defaults().Override(file).Override(c.Settings)
}
