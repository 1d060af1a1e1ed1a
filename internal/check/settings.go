package check

import (
	"context"
	"slices"
	"strings"

	"cordon/internal/check/settings"
	"cordon/internal/check/source"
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

// baseSettings reads the base's file. The head's is never obeyed, or a pull
// request could choose its own isolation.
func (r *run) baseSettings(ctx context.Context) (*settings.Settings, error) {
	head, base := r.repo.Head, r.repo.Base
	r.report.Settings.From = report.FromNowhere
	if objectOf(head, settings.FileName) != objectOf(base, settings.FileName) && head.Has(settings.FileName) {
		r.warn("The head's %s is not the base's, and was not obeyed. To try it, review it and pass it to --config.", settings.FileName)
	}
	var chosen settings.Settings
	if base == nil {
		return &chosen, nil
	}
	found, err := ecosystem.Read(ctx, base, settings.FileName, settings.MaxFileSize, func(text []byte) (err error) {
		chosen, err = settings.Parse(text)
		return err
	})
	switch {
	case found && base == head:
		r.report.Settings.From = report.FromHead
	case found:
		r.report.Settings.From = report.FromBase
	default:
		for _, f := range base.Files() {
			if strings.EqualFold(f.Path, settings.FileName) || strings.EqualFold(f.Path, "cordon.yml") {
				return nil, badInput("the base has %s, which cordon does not read; rename it to %s", f.Path, settings.FileName)
			}
		}
	}
	return &chosen, err
}

// objectOf identifies a file's content. It is empty if there is no such file or commit.
func objectOf(commit *source.Commit, path string) string {
	if commit == nil {
		return ""
	}
	files := commit.Files()
	if i, ok := slices.BinarySearchFunc(files, path, func(e source.Entry, p string) int { return strings.Compare(e.Path, p) }); ok {
		return files[i].Object
	}
	return ""
}
