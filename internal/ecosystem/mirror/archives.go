package mirror

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// A lockfile is a stranger's, so both an archive and all that one check adds to the cache are bounded.
const (
	maxArchive = 512 << 20
	maxStored  = 4 << 30
)

// Archive is a package's file as a lockfile pins it. Its registry, name and version
// are part of its name in the cache, so a digest alone draws nothing out.
type Archive struct {
	Registry string
	Download
	// Digest holds the bytes of a SHA-256 or a SHA-512.
	Digest string
	// Private is as in Request.
	Private bool
}

func (a Archive) hash() hash.Hash {
	if len(a.Digest) == sha256.Size {
		return sha256.New()
	}
	return sha512.New()
}

// Fetch downloads an archive by way of Get.
type Fetch func(context.Context) (*http.Response, error)

// CacheIn names the folder for archives, before any is asked for. Without one, none is kept.
func (m *Mirror) CacheIn(dir string) { m.dir = dir }

// Archive returns the cache's copy, or else fetches one, which is kept if it is
// read to its end and has the digest. Refusing any other is left to the guest.
func (m *Mirror) Archive(ctx context.Context, a Archive, fetch Fetch) (*http.Response, error) {
	if m.dir == "" {
		return fetch(ctx)
	}
	release, err := m.claim(ctx, a)
	if err != nil {
		return nil, err
	}
	for _, private := range m.visible(a) {
		if response := openArchive(m.file(a, private), a); response != nil {
			release()
			if private {
				m.noteAccess(a.Name, true)
			}
			return response, nil
		}
	}
	response, err := fetch(ctx)
	if err != nil {
		release()
		return nil, err
	}
	response.Body = m.keep(a, response.Body, func(sound bool) {
		release()
		if !sound {
			m.Miss()
		}
	})
	return response, nil
}

// Prefetch brings an archive into the cache. If that fails, Archive tries again and says why.
func (m *Mirror) Prefetch(ctx context.Context, a Archive, fetch Fetch) {
	if m.dir == "" || m.stored.Load() > maxStored {
		return
	}
	release, err := m.claim(ctx, a)
	if err != nil {
		return
	}
	defer release()
	for _, private := range m.visible(a) {
		if _, err := os.Stat(m.file(a, private)); err == nil {
			return
		}
	}
	response, err := fetch(ctx)
	if err != nil {
		return
	}
	defer response.Body.Close()
	body := m.keep(a, response.Body, func(bool) {})
	defer body.Close()
	for buffer := make([]byte, 32<<10); err == nil && body.copy != nil; {
		_, err = body.Read(buffer)
	}
}

// claim waits until no one else in this check is fetching the archive.
func (m *Mirror) claim(ctx context.Context, a Archive) (release func(), err error) {
	entry, _ := m.claims.LoadOrStore(a, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// visible lists the copies that this check may have: the one that anybody could
// fetch (false), and the one that took the host's own access (true).
func (m *Mirror) visible(a Archive) (copies []bool) {
	if !a.Private {
		copies = append(copies, false)
	}
	if m.trust.Covers(a.Name) {
		copies = append(copies, true)
	}
	return copies
}

func (m *Mirror) file(a Archive, private bool) string {
	name := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x %t", a.Registry, a.Name, a.Version, a.Digest, private))
	return filepath.Join(m.dir, fmt.Sprintf("%x", name))
}

// openArchive returns nil if there is no such file. One that is damaged is removed.
func openArchive(file string, a Archive) *http.Response {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	sum := a.hash()
	size, err := io.Copy(sum, f)
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil || string(sum.Sum(nil)) != a.Digest {
		_, _ = f.Close(), os.Remove(file)
		return nil
	}
	_ = os.Chtimes(file, time.Time{}, time.Now()) // Marks it as used.
	return &http.Response{StatusCode: http.StatusOK, ContentLength: size, Body: f}
}

// keeper copies a download as it is read. A cache that cannot be written costs only the copy.
type keeper struct {
	io.ReadCloser
	mirror  *Mirror
	archive Archive
	sum     hash.Hash
	size    int64
	// copy is nil once it has been given up.
	copy *os.File
	done func(sound bool)
}

func (m *Mirror) keep(a Archive, body io.ReadCloser, done func(sound bool)) *keeper {
	_ = os.MkdirAll(m.dir, 0o700)
	f, _ := os.CreateTemp(m.dir, filepath.Base(m.file(a, false))+".new")
	return &keeper{ReadCloser: body, mirror: m, archive: a, sum: a.hash(), copy: f, done: done}
}

func (k *keeper) Read(p []byte) (int, error) {
	n, err := k.ReadCloser.Read(p)
	k.sum.Write(p[:n])
	k.size += int64(n)
	if k.copy != nil {
		if _, err := k.copy.Write(p[:n]); err != nil || k.size > maxArchive || k.mirror.stored.Add(int64(n)) > maxStored {
			k.drop()
		}
	}
	return n, err
}

func (k *keeper) drop() {
	_, _ = k.copy.Close(), os.Remove(k.copy.Name())
	k.copy = nil
}

func (k *keeper) Close() error {
	sound := string(k.sum.Sum(nil)) == k.archive.Digest
	defer k.done(sound)
	if k.copy != nil {
		file := k.mirror.file(k.archive, k.mirror.isPrivate(k.archive.Name))
		if !sound || errors.Join(k.copy.Close(), os.Rename(k.copy.Name(), file)) != nil {
			k.drop()
		}
	}
	return k.ReadCloser.Close()
}
