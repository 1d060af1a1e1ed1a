package job

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cordon/internal/plain"
	"cordon/internal/sandbox"
)

// Bounds on what one job may put on the host's disk.
const (
	maxArtifacts     = 10_000
	maxArtifactBytes = 1 << 30
	maxArtifactDepth = 32
)

// collectArtifacts copies files out however the stages ended.
func (x *run) collectArtifacts(ctx context.Context) {
	if len(x.Settings.Artifacts) == 0 {
		return
	} else if x.Keep == nil {
		x.warn("No artifacts were copied, because there is no --out.")
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, x.Settings.StageTime(), errTooLong)
	defer cancel()
	var files, refused int
	var bytes int64
	dir := path.Join(sandbox.Workspace, x.Settings.Workdir)
	err := x.sandbox.Collect(ctx, dir, x.Settings.Artifacts, func(name string, size int64, content io.Reader) error {
		files++
		if files > maxArtifacts || size > maxArtifactBytes-bytes {
			return fmt.Errorf("they are past the limit of %d files and %d MiB", maxArtifacts, maxArtifactBytes>>20)
		}
		bytes += size
		if !safeName(name) {
			refused++
			return nil
		}
		kept, err := x.Keep(x.Name, name, content)
		if err == nil {
			x.result.Artifacts = append(x.result.Artifacts, kept)
		}
		return err
	})
	switch {
	case err != nil:
		x.warn("Not all artifacts were copied: %v.", err)
	case refused > 0:
		x.warn("%d artifacts were left out for their names.", refused)
	case files == 0:
		x.warn("No file matches artifacts: %s.", strings.Join(x.Settings.Artifacts, ", "))
	}
}

// safeName accepts a path that stays in its folder, is only text when listed, and
// gives git no repository to obey there.
func safeName(name string) bool {
	parts := strings.Split(strings.ToLower(name), "/")
	return fs.ValidPath(name) && name != "." && len(parts) <= maxArtifactDepth &&
		plain.Text(name) == name && !strings.ContainsAny(name, "\n\t\\") && !slices.Contains(parts, ".git")
}
