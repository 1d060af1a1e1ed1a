package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxPointer is the size that the LFS specification keeps a pointer below.
const maxPointer = 1024

// A pointer stands in a commit for an LFS object.
type pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

var pointerForm = regexp.MustCompile(`^\s*version https://(?:git-lfs|hawser)\.github\.com/spec/v1\s+` +
	`((?:ext-\S+ \S+\s+)*)oid sha256:([0-9a-f]{64})\s+size (\d{1,18})\s*$`)

// parsePointer also reports whether the object went through an extension, which is a program on the author's machine.
func parsePointer(text []byte) (p pointer, extended, ok bool) {
	m := pointerForm.FindStringSubmatch(strings.TrimPrefix(string(text), "\ufeff"))
	if m == nil {
		return p, false, false
	}
	n, _ := strconv.ParseInt(m[3], 10, 64)
	return pointer{m[2], n}, m[1] != "", true
}

var errNotTheObject = errors.New("what the server sent does not match the pointer's size and SHA-256; push the object again")

// save copies r to file, and fails unless it is the object.
func (p pointer) save(r io.Reader, file string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(r, p.Size+1))
	err = errors.Join(err, f.Close())
	if err == nil && (n != p.Size || hex.EncodeToString(sum.Sum(nil)) != p.OID) {
		err = errNotTheObject
	}
	return err
}

func (p pointer) fileIn(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%d", p.OID, p.Size))
}

func lfsPath(gitDir, oid string) string {
	return filepath.Join(gitDir, "lfs", "objects", oid[:2], oid[2:4], oid)
}

// copyLocal takes the object from the LFS store of a clone on this machine.
func (p pointer) copyLocal(gitDir, dir string) bool {
	if p.Size == 0 {
		return p.save(strings.NewReader(""), p.fileIn(dir)) == nil
	}
	if gitDir == "" {
		return false
	}
	f, err := os.Open(lfsPath(gitDir, p.OID))
	if err != nil {
		return false
	}
	defer f.Close()
	return p.save(f, p.fileIn(dir)) == nil
}

// addLFS replaces the pointers among files with their objects, which it keeps in dir.
func (x *completion) addLFS(ctx context.Context, c *Commit, prefix, dir string, files []Entry, base func() *Commit) error {
	const what = "an LFS file"
	files = slices.DeleteFunc(files, func(e Entry) bool { return e.Size >= maxPointer || x.omits(prefix+e.Path) })
	if len(files) == 0 {
		return nil
	}
	paths := map[pointer][]string{}
	err := c.blobs(ctx, files, func(e Entry, r io.Reader) error {
		text, err := io.ReadAll(r)
		switch p, extended, ok := parsePointer(text); {
		case !ok: // committed as it is, which git-lfs allows
		case extended:
			x.miss(prefix+e.Path, what, errors.New("it needs an LFS extension, which cordon does not run; commit it without"))
		case p.Size-e.Size > x.room():
			x.miss(prefix+e.Path, what, fmt.Errorf("it would take the commit's files over the limit of %s; make it smaller", size(limits.treeBytes)))
		default:
			x.whole.treeBytes += p.Size - e.Size
			paths[p] = append(paths[p], e.Path)
		}
		return err
	})
	if err != nil {
		return err
	}
	from, err := x.locate(ctx, c)
	if err != nil {
		return err
	}
	var wanted []pointer
	for p := range paths {
		if !p.copyLocal(from.gitDir, dir) {
			wanted = append(wanted, p)
		}
	}
	failures := map[pointer]error{}
	if len(wanted) > 0 {
		server, err := x.lfsServer(ctx, c, from, base)
		for batch := range slices.Chunk(wanted, lfsBatch) {
			var results []error
			if err == nil {
				results, err = server.download(ctx, batch, dir)
			}
			for i, p := range batch {
				failures[p] = err
				if err == nil {
					failures[p] = results[i]
				}
			}
		}
		if server != nil {
			server.transport.CloseIdleConnections()
		}
	}
	for p, all := range paths {
		for _, path := range all {
			if failures[p] != nil {
				x.miss(prefix+path, what, failures[p])
			} else {
				c.replace(path, replacement{p.fileIn(dir), p.Size})
			}
		}
	}
	return nil
}

// lfsURL returns the server that the commit's .lfsconfig names, or "".
func (c *Commit) lfsURL(ctx context.Context) (string, error) {
	config, err := c.readConfig(ctx, ".lfsconfig")
	var named string
	for _, key := range []string{"remote.origin.lfsurl", "lfs.url"} {
		for _, s := range config {
			if s.key == key {
				named = s.value
			}
		}
	}
	return named, err
}

// lfsEndpoint is where a repository's LFS server is by convention.
func lfsEndpoint(l location) location {
	l = l.web()
	l.path = strings.TrimSuffix(strings.TrimSuffix(l.path, "/"), ".git") + ".git/info/lfs"
	return l
}

// lfsServer decides which server has c's objects, and whether it may get a credential.
func (x *completion) lfsServer(ctx context.Context, c *Commit, from provenance, base func() *Commit) (*lfsServer, error) {
	named, err := c.lfsURL(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, authorized := lfsEndpoint(from.remote), from.authorized
	switch {
	case named != "":
		l, err := parseLocation(strings.TrimSuffix(named, "/"))
		if err != nil {
			return nil, fmt.Errorf("in .lfsconfig, %w", err)
		}
		if !l.isWeb() {
			l = lfsEndpoint(l)
		}
		if l.String() != endpoint.String() {
			var trusted string
			if b := base(); b != nil {
				trusted, _ = b.lfsURL(ctx)
			}
			authorized = trusted == named && x.trusted()
		}
		endpoint = l
	case from.remote.host == "":
		return nil, errors.New("the repository has no copy of it, and no remote on a server; run git lfs fetch there, and check that folder")
	}

	permit := x.Permit
	if own := x.reached.target.web(); c.from == nil {
		permit = func(ctx context.Context, host string, port uint16) ([]netip.Addr, error) {
			if host != own.host || port != own.port {
				return x.Permit.ask(ctx, location{host: host, port: port})
			}
			return resolveChosen(ctx, host, port)
		}
	}
	// A rule that sends git to ssh says nothing about where the objects are.
	config := *x.reached
	if l, err := parseLocation(config.rewrite(endpoint.String(), authorized)); err != nil || !l.isWeb() {
		config.config = slices.DeleteFunc(slices.Clone(config.config), func(s setting) bool { return insteadOfKey.MatchString(s.key) })
	}
	to, err := config.route(ctx, c.store.git(), endpoint, authorized, permit)
	if err != nil {
		return nil, err
	}
	w, err := to.open(ctx)
	if err != nil {
		return nil, err
	}
	return &lfsServer{web: w, whyAnonymous: x.whyAnonymous()}, nil
}
