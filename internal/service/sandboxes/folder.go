package sandboxes

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"cordon/internal/plain"
	"cordon/internal/service/keys"
)

// Folder holds a service's own files. Only its user can enter it, which is what
// lets the socket there go without a key.
type Folder string

func (f Folder) file(name string) string { return filepath.Join(string(f), name) }

// Database holds the records.
func (f Folder) Database() string { return f.file("state.db") }

// KeyFile holds the key, unless the user gives one.
func (f Folder) KeyFile() string { return f.file("api-key") }

// LogFile is where a service that was started on demand writes.
func (f Folder) LogFile() string { return f.file("service.log") }

// Make creates the folder, and closes it to other users.
func (f Folder) Make() error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	return os.Chmod(string(f), 0o700)
}

// Claim takes the lock that a service holds for as long as it lives. It returns nil if another has it.
func (f Folder) Claim() (*flock.Flock, error) {
	lock := flock.New(f.file("lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	return lock, nil
}

// Key returns the stored key, and makes one the first time.
func (f Folder) Key() (string, error) { return storedSecret(f.KeyFile()) }

// Secret returns what tokens are derived from, and makes it the first time.
func (f Folder) Secret() (string, error) { return storedSecret(f.file("token-secret")) }

func storedSecret(path string) (string, error) {
	text, err := os.ReadFile(path)
	if key := strings.TrimSpace(string(plain.Decode(text))); key != "" || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return key, err
	}
	key := keys.NewSecret()
	return key, os.WriteFile(path, []byte(key+"\n"), 0o600)
}

// Listen opens the socket. The caller has claimed the folder.
func (f Folder) Listen() (net.Listener, error) {
	_ = os.Remove(f.file("socket"))
	listener, err := atSocket(f, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// Dial connects to the socket.
func (f Folder) Dial() (net.Conn, error) {
	return atSocket(f, func(addr *net.UnixAddr) (net.Conn, error) { return net.Dial("unix", addr.Name) })
}

// atSocket goes by the folder's descriptor, because a socket's path may have only 107 bytes.
func atSocket[T any](f Folder, use func(*net.UnixAddr) (T, error)) (none T, _ error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd())})
}
