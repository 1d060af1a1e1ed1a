package agent

import (
	"io/fs"
	"path/filepath"
	"strings"

	"cordon/internal/sandbox/wire"
)

// search returns the first file that the guest has written and that holds the
// value. A file that cannot be read is an error, never a miss.
func (l layers) search(req *wire.Search) (found string, err error) {
	buf := make([]byte, 256<<10)
	upper := strings.TrimSuffix(l.upper, ".")
	for _, root := range []string{upper, "/dev"} {
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			holds, err := req.Needle.InFile(path, entry.Type(), buf)
			if holds {
				found = filepath.Join("/", strings.TrimPrefix(path, upper))
				return fs.SkipAll
			}
			return err
		})
		if found != "" || err != nil {
			break
		}
	}
	return found, err
}
