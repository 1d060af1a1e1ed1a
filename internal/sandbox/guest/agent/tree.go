package agent

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

// resolveFolder is resolve for all of a path but its last name.
func resolveFolder(path string) (string, error) {
	dir, err := resolve(filepath.Dir(path))
	path = filepath.Join(dir, filepath.Base(path))
	if err == nil && ofTheKernel(path) {
		return resolve(path) // Which refuses it.
	}
	return path, err
}

// move returns where the file is now.
func move(from, to string, owner account) (_ string, err error) {
	_, err = os.Lstat(from)
	if err != nil {
		return "", err
	}
	to, err = resolveFolder(to)
	if err != nil {
		return "", err
	}
	err = makeFolders(filepath.Dir(to), owner)
	if err != nil {
		return "", err
	}
	return to, os.Rename(from, to)
}

func removeTree(path string) error {
	if path == "/" {
		return unfit("the root folder cannot be removed")
	}
	return os.RemoveAll(path)
}

// descend visits what is in a folder, depth first and by name, down to a depth. It follows
// no link, and passes over what goes meanwhile. A folder is read after its own visit.
func descend(root string, depth int, visit func(path string, entry fs.DirEntry) error) error {
	if depth < 1 || ofTheKernel(root) {
		return nil
	}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		err := visit(path, entry)
		if err == nil && entry.IsDir() {
			err = descend(path, depth-1, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func mustBeFolder(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return unfit("%s is not a folder", path)
	}
	return err
}

func walkFolder(root string, depth int, look describer, w io.Writer) error {
	if err := mustBeFolder(root); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	lines, count := json.NewEncoder(buffered), 0
	err := descend(root, depth, func(path string, _ fs.DirEntry) error {
		count++
		if count > wire.MaxEntries {
			return unfit("%s has more than %d entries; list a part of it", root, wire.MaxEntries)
		} else if entry, err := look(path); err == nil {
			entry.Name, _ = filepath.Rel(root, path)
			return lines.Encode(entry)
		}
		return nil
	})
	return cmp.Or(err, buffered.Flush())
}

type describer func(path string) (*wire.Entry, error)

// newDescriber looks each user and group up once.
func newDescriber(detailed bool) describer {
	if !detailed {
		return describe
	}
	names := map[wire.User]wire.Details{}
	return func(path string) (*wire.Entry, error) {
		entry, err := describe(path)
		if err != nil {
			return nil, err
		}
		details, known := names[entry.Owner]
		if !known {
			account, _ := user.LookupUid(entry.Owner.UID)
			group, _ := user.LookupGid(entry.Owner.GID)
			details.User, details.Group = cmp.Or(account.Name, strconv.Itoa(entry.Owner.UID)), cmp.Or(group.Name, strconv.Itoa(entry.Owner.GID))
			names[entry.Owner] = details
		}
		if entry.Mode.Type() != fs.ModeSymlink {
			details.Attributes = attributesOf(path)
		} else {
			details.End, err = resolve(path)
			if err != nil || details.End == path {
				details.End = entry.Target
				if !filepath.IsAbs(details.End) {
					details.End = filepath.Join(filepath.Dir(path), entry.Target)
				}
			} else if info, err := os.Lstat(details.End); err == nil {
				details.EndMode = new(info.Mode())
			}
		}
		entry.Details = details
		return entry, nil
	}
}

// maxAttributes bounds the bytes of one file's extended attributes that are told.
const maxAttributes = 64 << 10

func attributesOf(path string) map[string]string {
	if size, _ := unix.Llistxattr(path, nil); size <= 0 {
		return nil
	}
	all, buf := map[string]string{}, make([]byte, maxAttributes)
	size, _ := unix.Llistxattr(path, buf)
	for name := range strings.SplitSeq(string(buf[:max(0, size)]), "\x00") {
		if !strings.HasPrefix(name, "user.") || len(buf) == 0 {
			continue
		} else if size, err := unix.Lgetxattr(path, name, buf); err == nil {
			all[name], buf = string(buf[:size]), buf[size:]
		}
	}
	return all
}

func setAttributes(f *os.File, attributes map[string]string) error {
	for name, value := range attributes {
		if err := withFD(f, func(fd int) error { return unix.Fsetxattr(fd, name, []byte(value), 0) }); err != nil {
			return fmt.Errorf("setting the attribute %.100q: %w", name, err)
		}
	}
	return nil
}
