package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// maxLinks is Linux's own limit on the symlinks in one path.
const maxLinks = 40

// ReadFile returns a file's content, following symlinks that stay inside the tree. A missing file is fs.ErrNotExist.
// A symlink that leaves the tree, a folder, or a file of more than limit bytes is an InputError, and is not read.
func (c *Commit) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	e, err := c.follow(ctx, path)
	if err != nil {
		return nil, err
	}
	if e.Size > limit {
		return nil, badInput("%q in commit %.12s is %d bytes, over the limit of %s; make it smaller", path, c.ID, e.Size, size(limit))
	}
	return c.content(ctx, e)
}

// follow walks name one component at a time, as the kernel would in the unpacked tree.
func (c *Commit) follow(ctx context.Context, name string) (Entry, error) {
	refuse := func(what string) (Entry, error) {
		return Entry{}, badInput("%q in commit %.12s %s; commit a regular file there", name, c.ID, what)
	}
	at, rest := ".", strings.Split(name, "/")
	if path.IsAbs(name) {
		return refuse(leadsOut)
	}
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		e, isFile := c.file(next)
		switch {
		case next == "..":
			return refuse(leadsOut)
		case next == "." || c.isFolder(next) || e.IsGitlink():
			at = next
		case e.IsSymlink():
			links++
			if links > maxLinks {
				return refuse("is a loop of symlinks")
			}
			target, err := c.content(ctx, e)
			if err != nil {
				return Entry{}, err
			}
			if path.IsAbs(string(target)) {
				return refuse(leadsOut)
			}
			rest = append(strings.Split(string(target), "/"), rest...)
		case isFile && len(rest) == 0:
			return e, nil
		default:
			return Entry{}, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
		}
	}
	return refuse("is a folder")
}

func (c *Commit) content(ctx context.Context, e Entry) ([]byte, error) {
	if with, ok := c.checkout.replaced[e.Path]; ok {
		return os.ReadFile(with.file)
	}
	for folder, module := range c.checkout.modules {
		if rest, ok := strings.CutPrefix(e.Path, folder+"/"); ok {
			e.Path = rest
			return module.content(ctx, e)
		}
	}
	if data := c.store.read(ctx, e); data != nil {
		return data, nil
	}
	data := make([]byte, e.Size)
	err := c.blobs(ctx, []Entry{e}, func(_ Entry, r io.Reader) error {
		_, err := io.ReadFull(r, data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// blobs streams each entry's content to use, in order, from one git process. A gitlink's content is empty.
func (c *Commit) blobs(ctx context.Context, entries []Entry, use func(Entry, io.Reader) error) error {
	var objects strings.Builder
	for _, e := range entries {
		if !e.IsGitlink() {
			objects.WriteString(e.Object + "\n")
		}
	}
	return c.store.git().stream(ctx, strings.NewReader(objects.String()), func(r io.Reader) error {
		in := bufio.NewReaderSize(r, 64<<10)
		for _, e := range entries {
			if !e.IsGitlink() {
				header, err := in.ReadString('\n')
				if err != nil {
					return errCutShort
				}
				if header != fmt.Sprintf("%s blob %d\n", e.Object, e.Size) {
					return c.refuse(fmt.Errorf("the object behind %.200q is not a file", e.Path))
				}
			}
			body := &io.LimitedReader{R: in, N: e.Size}
			err := use(e, body)
			if body.N > 0 {
				if _, end := in.Peek(1); end != nil {
					return errCutShort
				}
			}
			if err != nil {
				return err
			}
			if !e.IsGitlink() {
				_, _ = in.Discard(int(body.N) + 1) // a newline ends each object
			}
		}
		return nil
	}, "cat-file", "--batch", "--buffer")
}

// ReadEach streams the committed content of those of some paths that are files or symlinks, from one git process.
func (c *Commit) ReadEach(ctx context.Context, paths []string, use func(Entry, io.Reader) error) error {
	var entries []Entry
	for _, name := range paths {
		if e, ok := find(c.files, name); ok && !e.IsGitlink() {
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return c.blobs(ctx, entries, use)
}

// LeadsOut reports whether a path, with its symlinks followed, leaves the tree.
func (c *Commit) LeadsOut(ctx context.Context, name string) bool {
	_, err := c.follow(ctx, name)
	return err != nil && strings.Contains(err.Error(), c.ID[:12]+" "+leadsOut)
}

const leadsOut = "leads outside the repository"
