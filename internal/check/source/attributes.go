package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxAttributesBytes = 16 << 20 // of one repository's .gitattributes files together
	// Matching costs patterns times files, and the commit chooses both.
	attributesTime = 2 * time.Minute
)

// changesContent matches the attributes that make a checkout on Linux differ from the commit.
var changesContent = regexp.MustCompile(`\s(?:filter=lfs|eol=crlf|ident\b|working-tree-encoding=)`)

func (c *Commit) attributeFiles() (found []Entry) {
	for _, e := range c.files {
		if e.Mode.IsRegular() && path.Base(e.Path) == ".gitattributes" {
			found = append(found, e)
		}
	}
	return found
}

// attributes returns a stand-in for c to match patterns in, or nil if none of its .gitattributes files changes any
// content. This quick look spares most repositories the rest.
func (c *Commit) attributes(ctx context.Context) (*Commit, error) {
	files := c.attributeFiles()
	if len(files) == 0 {
		return nil, nil
	}
	var total int64
	var may bool
	marked := map[string]string{}
	err := c.blobs(ctx, files, func(e Entry, r io.Reader) error {
		total += e.Size
		if total > maxAttributesBytes {
			return c.refuse(fmt.Errorf("its .gitattributes files are over the limit of %s", size(maxAttributesBytes)))
		}
		text, err := io.ReadAll(r)
		may = may || changesContent.Match(text)
		if rest, ok := strings.CutPrefix(string(text), "\ufeff"); ok {
			marked[e.Path] = rest
		}
		return err
	})
	if err != nil || !may {
		return nil, err
	}
	// Git skips a byte-order mark in a work tree's file, but not in the index's.
	clean := &Commit{ID: c.ID, store: c.store, files: slices.Clone(c.files)}
	for i, e := range clean.files {
		if text, ok := marked[e.Path]; ok {
			clean.files[i].Object, err = c.store.git().output(ctx, text, "hash-object", "-w", "--stdin")
			if err != nil {
				return nil, err
			}
		}
	}
	return clean, nil
}

// applyAttributes has git itself match the patterns and convert the files. Sealed, it knows no filter driver.
func (x *completion) applyAttributes(ctx context.Context, c *Commit, prefix string, base func() *Commit) error {
	limited, cancel := context.WithTimeoutCause(ctx, attributesTime,
		c.refuse(fmt.Errorf("applying its .gitattributes is over the limit of %v", attributesTime)))
	defer cancel()
	clean, err := c.attributes(limited)
	if clean == nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(c.store.dir), "files-")
	if err != nil {
		return fmt.Errorf("making room for converted files: %w", err)
	}
	g := git{where: []string{"-C", dir, "--git-dir=" + c.store.dir, "--work-tree=" + dir}, sealed: true,
		env: []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index"), "GIT_FLUSH=1"}}
	inLFS, converted, err := clean.classify(limited, g, dir)
	if err == nil {
		err = x.convert(limited, c, g, dir, converted)
	}
	if err != nil {
		return err
	}
	return x.addLFS(ctx, c, prefix, dir, inLFS, base)
}

// classify returns the files that go to the lfs filter, and those that git converts by itself.
func (c *Commit) classify(ctx context.Context, g git, dir string) (inLFS, converted []Entry, err error) {
	if err := os.WriteFile(filepath.Join(dir, "index"), c.index(), 0o600); err != nil {
		return nil, nil, err
	}
	var files []Entry
	for _, e := range c.files {
		if e.Mode.IsRegular() && e.Size > 0 {
			files = append(files, e)
		}
	}
	names := []string{"filter", "text", "eol", "ident", "working-tree-encoding"}
	err = g.stream(ctx, strings.NewReader(pathList(files)), func(r io.Reader) error {
		in := bufio.NewReader(r)
		values := map[string]string{}
		for _, e := range files {
			for i := range 3 * len(names) { // the path, the name and the value of each
				field, err := in.ReadString(0)
				if err != nil {
					return errCutShort
				}
				values[names[i/3]] = field[:len(field)-1]
			}
			switch {
			case values["filter"] == "lfs":
				inLFS = append(inLFS, e)
			case values["eol"] == "crlf" && values["text"] != "unset", values["ident"] == "set", values["working-tree-encoding"] != "unspecified":
				converted = append(converted, e)
			}
		}
		return nil
	}, append([]string{"check-attr", "--cached", "--stdin", "-z"}, names...)...)
	return inLFS, converted, err
}

func pathList(files []Entry) string {
	var list strings.Builder
	for _, e := range files {
		list.WriteString(e.Path + "\x00")
	}
	return list.String()
}

// convert writes each file under a name that git makes up, so that no path of the commit's is used on the host.
func (x *completion) convert(ctx context.Context, c *Commit, g git, dir string, files []Entry) error {
	if len(files) == 0 {
		return nil
	}
	for _, e := range files {
		x.whole.treeBytes -= e.Size
	}
	return g.stream(ctx, strings.NewReader(pathList(files)), func(r io.Reader) error {
		in := bufio.NewReader(r)
		for _, e := range files {
			line, err := in.ReadString(0)
			if err != nil {
				return errCutShort
			}
			name, _, _ := strings.Cut(line, "\t")
			file := filepath.Join(dir, name)
			info, err := os.Lstat(file)
			if err != nil {
				return fmt.Errorf("converting %.200q: %w", e.Path, err)
			}
			x.whole.treeBytes += info.Size()
			if x.room() < 0 {
				return overall(fmt.Errorf("its files are over the limit of %s", size(limits.treeBytes)))
			}
			c.replace(e.Path, replacement{file, info.Size()})
		}
		return nil
	}, "checkout-index", "--temp", "--stdin", "-z")
}
