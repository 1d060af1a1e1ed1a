// Package warm makes a test's world one in which cordon has run before. Only tests import it.
package warm

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/image"
	"cordon/internal/testbed"
)

var base = sync.OnceValues(func() (*image.Image, error) { return image.Base() })

// World marks the host's root as searched for a canary. A user's first check walks
// all of /usr for that, which takes more CPU than most tests do. Set the world's user first.
func World(w *testbed.World) *testbed.World {
	w.T.Helper()
	img, err := base()
	testbed.Must(w.T, err)
	state, err := store.Open(w.State)
	testbed.Must(w.T, err)
	testbed.Must(w.T, state.Once("searched-"+img.Version(), func() error { return nil }))
	if w.UID != 0 {
		testbed.Must(w.T, filepath.WalkDir(w.State, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, w.UID, w.UID) }))
	}
	return w
}
