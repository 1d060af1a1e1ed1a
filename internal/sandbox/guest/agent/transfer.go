package agent

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

func file(req *wire.File, stream *wire.Stream) (reply wire.Reply, err error) {
	owner, err := lookUp(req.Owner)
	if err != nil {
		return reply, err
	}
	find, look := resolve, newDescriber(req.Detailed)
	switch req.Op {
	case wire.ReadFile:
		if kernelFact.MatchString(req.Path) {
			text, err := os.ReadFile(req.Path)
			if err == nil {
				_, err = stream.Write(text)
			}
			return reply, classify(err)
		}
	case wire.FindHome:
		owner.makeHome()
		return wire.Reply{Entry: &wire.Entry{Name: owner.Home}}, nil
	case wire.StatLink, wire.MoveFile, wire.RemoveTree:
		find = resolveFolder
	}
	path, err := find(req.Path)
	if err == nil {
		switch req.Op {
		case wire.StatFile, wire.StatLink:
		case wire.MoveFile:
			path, err = move(path, req.To, owner)
		case wire.RemoveTree:
			return reply, classify(removeTree(path))
		case wire.WalkFolder:
			return reply, classify(walkFolder(path, req.Depth, look, stream))
		case wire.WatchFolder:
			return reply, classify(watchFolder(path, req, look, stream))
		case wire.ReadFile:
			return reply, classify(readFile(path, stream))
		case wire.ListFolder:
			reply.Omitted, err = list(path, stream)
		case wire.ReadArchive:
			return reply, classify(writeTar(path, filepath.Base(req.Path), stream))
		case wire.MakeFolder:
			err = makeFolders(path, owner)
		case wire.WriteFile:
			err = writeFile(path, owner, req.Attributes, stream)
		case wire.WriteArchive:
			err = extract(path, owner, stream)
		default:
			err = fmt.Errorf("unknown operation %q", req.Op)
		}
	}
	if err == nil {
		reply.Entry, err = look(path)
	}
	reply.DiskFull = errors.Is(err, unix.ENOSPC)
	return reply, classify(err)
}

// classify marks the errors that come of the path that was asked for.
func classify(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault{wire.Missing, err}
	}
	for _, errno := range []error{
		unix.ENOTDIR, unix.EISDIR, unix.EEXIST, unix.ELOOP, unix.EROFS, unix.EBUSY, unix.ENXIO, unix.ENAMETOOLONG, unix.EINVAL,
		unix.EXDEV, unix.ENOTEMPTY, unix.E2BIG, unix.ERANGE, unix.ENOTSUP, fs.ErrPermission,
	} {
		if errors.Is(err, errno) {
			return fault{wire.Unfit, err}
		}
	}
	return err
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) && path != "/" {
		resolved, err = resolve(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	} else if err != nil {
		err = unfit("%s: %w", path, err)
	}
	if ofTheKernel(resolved) {
		return "", unfit("%s leads into the kernel's own files; use a command to read those", path)
	}
	return resolved, err
}

// kernelFact matches those of the kernel's files that tell nothing of the agent.
var kernelFact = regexp.MustCompile(`^/proc/(sys/kernel/[\w/]+|cpuinfo|meminfo|loadavg|uptime|version)$`)

// ofTheKernel covers the agent's own memory and descriptors, to which the guest could plant a link.
func ofTheKernel(path string) bool {
	return strings.HasPrefix(path+"/", "/proc/") || strings.HasPrefix(path+"/", "/sys/")
}

// openRegular judges the file that it opened, since the guest can change the path meanwhile.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	var system unix.Statfs_t
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || unix.Fstatfs(int(f.Fd()), &system) != nil || system.Type == unix.PROC_SUPER_MAGIC {
		_ = f.Close()
		return nil, nil, unfit("%s is not a regular file", path)
	}
	return f, info, nil
}

func readFile(path string, w io.Writer) error {
	f, info, err := openRegular(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// A file that keeps growing is read as far as it went.
	_, err = io.CopyBuffer(w, io.LimitReader(f, info.Size()), make([]byte, 256<<10))
	return err
}

func writeFile(path string, owner account, attributes map[string]string, stream *wire.Stream) error {
	mode := fs.FileMode(0o644)
	if err := makeFolders(filepath.Dir(path), owner); err != nil {
		return err
	}
	if old, err := describe(path); err == nil {
		if !old.Mode.IsRegular() {
			return unfit("%s is not a regular file", path)
		}
		mode, owner.Uid, owner.Gid = old.Mode.Perm(), old.Owner.UID, old.Owner.GID
	}
	return replace(path, mode, owner, attributes, func(w io.Writer) error { return stream.Receive(w, &struct{}{}) })
}

// A file is written as a draft, whose name tells a watch what its renaming will mean.
const (
	draftOfOld = ".cordon-draft-"
	draftOfNew = draftOfOld + "new-"
)

// replace leaves the old file as it was unless fill succeeds.
func replace(path string, mode fs.FileMode, owner account, attributes map[string]string, fill func(io.Writer) error) error {
	draft := draftOfOld
	if _, err := os.Lstat(path); err != nil {
		draft = draftOfNew
	}
	f, err := os.CreateTemp(filepath.Dir(path), draft)
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	w := bufio.NewWriterSize(struct{ io.Writer }{f}, 64<<10)
	err = fill(w)
	if err == nil {
		err = errors.Join(w.Flush(), setAttributes(f, attributes), f.Chown(owner.Uid, owner.Gid), f.Chmod(mode))
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// makeFolders gives the owner only the folders that it makes.
func makeFolders(dir string, owner account) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return unfit("%s is not a folder", dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolders(filepath.Dir(dir), owner); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil // Another request made it just now.
	} else if err != nil {
		return err
	}
	return os.Lchown(dir, owner.Uid, owner.Gid)
}

func describe(path string) (*wire.Entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	entry := &wire.Entry{
		Name: info.Name(), Mode: info.Mode(), Size: info.Size(), Owner: wire.User{UID: int(stat.Uid), GID: int(stat.Gid)},
		Modified: info.ModTime().UTC(),
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		entry.Target, _ = os.Readlink(path)
	}
	return entry, nil
}

func list(dir string, w io.Writer) (omitted int, err error) {
	names, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	lines := json.NewEncoder(buffered)
	for _, name := range names[:min(len(names), wire.MaxEntries)] {
		// An entry that has gone since is no fault of the listing.
		if entry, err := describe(filepath.Join(dir, name.Name())); err == nil {
			if err := lines.Encode(entry); err != nil {
				return 0, err
			}
		}
	}
	return max(0, len(names)-wire.MaxEntries), buffered.Flush()
}
