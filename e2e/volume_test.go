package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testbed"
)

func TestVolumesSurviveSIGKILL(t *testing.T) {
	testbed.EachUser(t, func(t *testing.T, w *testbed.World) {
		c := newConsole(w)
		first := startDaemon(w, &http.Transport{})
		_, example, _ := strings.Cut(textOf(t, filepath.Join(testbed.Root(t), "docs/volumes.md")), "```sh\n")
		example, _, _ = strings.Cut(example, "```")
		c.sh(example).Want(0, "hello", "notes 4KiB 100MiB", "removed notes")

		c.sh(`cordon volume create data; cordon create --name box -v data:/data
			cordon exec box -- sh -c 'mkdir /data/d; echo kept >/data/d/f; ln -s "$0" /data/home' "$HOME"`).Want(0)
		c.sh("cordon volume rm data").Want(1, "in use")
		testbed.Must(t, first.cmd.Process.Kill())
		_, _ = first.cmd.Process.Wait()

		c.prints("cordon volume ls -q; cordon run -v data:/mnt/again -- sh -c 'cd /mnt/again; cat d/f; echo more >>d/f; readlink home'", "data\nkept\n"+w.Dir+"\n")
		c.prints("cordon gc >&2; cordon run -v data:/data -- cat /data/d/f; cordon volume rm data; cordon volume ls -q", "kept\nmore\n")
	})
}
