package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"cordon/internal/plain"
	"cordon/internal/sandbox"
)

// Bounds on what one job may put on the host's disk.
const (
	maxArtifacts     = 10_000
	maxArtifactBytes = 1 << 30
	maxArtifactDepth = 32
)

// collectArtifacts copies files out whatever the verdict, which it does not change.
func (x *execution) collectArtifacts(ctx context.Context) {
	if len(x.settings.Artifacts) == 0 {
		return
	} else if x.Keep == nil {
		x.warn("No artifacts were copied, because there is no --out.")
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(x.settings.Timeout), errors.New("it took longer than a stage may"))
	defer cancel()
	var files, refused int
	var bytes int64
	dir := path.Join(sandbox.Workspace, x.settings.Workdir)
	err := x.sandbox.Collect(ctx, dir, x.settings.Artifacts, func(name string, size int64, content io.Reader) error {
		if files++; files > maxArtifacts || size > maxArtifactBytes-bytes {
			return fmt.Errorf("they are past the limit of %d files and %d MiB", maxArtifacts, maxArtifactBytes>>20)
		}
		if bytes += size; !safeName(name) {
			refused++
			return nil
		}
		kept, err := x.Keep(x.job, name, content)
		if err == nil {
			x.report.Artifacts = append(x.report.Artifacts, kept)
		}
		return err
	})
	switch {
	case err != nil:
		x.warn("Not all artifacts were copied: %v.", err)
	case refused > 0:
		x.warn("%d artifacts were left out for their names.", refused)
	case files == 0:
		x.warn("No file matches artifacts: %s.", strings.Join(x.settings.Artifacts, ", "))
	}
}

// safeName accepts a path that stays in its folder, is only text when listed, and
// gives git no repository to obey there.
func safeName(name string) bool {
	parts := strings.Split(strings.ToLower(name), "/")
	return fs.ValidPath(name) && name != "." && len(parts) <= maxArtifactDepth &&
		plain.Text(name) == name && !strings.ContainsAny(name, "\n\t\\") && !slices.Contains(parts, ".git")
}
