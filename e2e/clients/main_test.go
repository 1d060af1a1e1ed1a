// Package clients tests the built service as programs use it: the examples under
// examples/service, and the MCP SDK's client. It has a closed network of its own,
// in which the git host and the registry can have port 443.
package clients

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

type (
	files  = testbed.Files
	object = testbed.Object
)

const apiKey = "the-key-of-the-service"

// serve starts `cordon serve`, and sets the world's later commands to use it.
func serve(w *testbed.World) (url, logFile string) {
	t := w.T
	t.Helper()
	log, err := os.Create(filepath.Join(w.Dir, "service.log"))
	testbed.Must(t, err)
	defer log.Close()
	w.Setenv("CORDON_API_KEY", apiKey)
	cmd := w.Command(w.Cordon, "serve", "--listen=127.0.0.1:0", "--log-level=debug")
	cmd.Stderr, cmd.WaitDelay = log, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	testbed.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "the service starts", func() bool {
		for line := range strings.Lines(read(t, log.Name())) {
			var entry struct{ Msg, URL string }
			if strings.HasPrefix(line, "cordon:") {
				t.Fatal(line)
			} else if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "serving" {
				url = entry.URL
			}
		}
		return url != ""
	})
	w.Setenv("CORDON_URL", url)
	return url, log.Name()
}

var eventually = testbed.Eventually

var read = testbed.Text
