package agent

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

var changeKinds = map[uint32]wire.ChangeKind{
	unix.IN_CREATE: wire.Created, unix.IN_MOVED_TO: wire.Created, unix.IN_MODIFY: wire.Written, unix.IN_ATTRIB: wire.Touched,
	unix.IN_DELETE: wire.Removed, unix.IN_DELETE_SELF: wire.Removed, unix.IN_MOVED_FROM: wire.MovedAway, unix.IN_MOVE_SELF: wire.MovedAway,
}

// watch turns inotify's events, which cover one folder each, into the changes of a tree.
type watch struct {
	*wire.File
	root    string
	inotify *os.File
	folders map[int32]string
	look    describer
	lines   *json.Encoder
	// draft is the last of the agent's own drafts to be renamed, and cookie marks that renaming.
	draft  string
	cookie uint32
}

func watchFolder(root string, req *wire.File, look describer, stream *wire.Stream) error {
	if err := mustBeFolder(root); err != nil {
		return err
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(stream)
	w := &watch{File: req, root: root, inotify: os.NewFile(uintptr(fd), "inotify"), folders: map[int32]string{}, look: look, lines: json.NewEncoder(out)}
	defer w.inotify.Close()
	go func() {
		_ = stream.Receive(io.Discard, &struct{}{})
		_ = w.inotify.Close()
	}()
	if err := w.cover(root, false); err != nil {
		return err
	}
	err = w.lines.Encode(wire.Change{Kind: wire.Watching})
	for events := bufio.NewReaderSize(w.inotify, 64<<10); err == nil; {
		if events.Buffered() > 0 || out.Flush() == nil {
			err = w.next(events)
		} else {
			err = io.ErrClosedPipe
		}
	}
	return err
}

// levelsIn is how many levels of a folder's content are to be watched.
func (w *watch) levelsIn(dir string) int {
	if dir == w.root {
		return w.Depth
	}
	return w.Depth - strings.Count(strings.TrimPrefix(dir, strings.TrimSuffix(w.root, "/")), "/")
}

// cover watches a folder and those within it. In a fresh one, whatever is there already was made unseen.
func (w *watch) cover(dir string, fresh bool) error {
	if err := w.add(dir); err != nil {
		return err
	}
	return descend(dir, w.levelsIn(dir), func(path string, entry fs.DirEntry) (err error) {
		if entry.IsDir() {
			err = w.add(path)
		}
		if err != nil || !fresh || strings.HasPrefix(entry.Name(), draftOfOld) {
			return err
		} else if entry.Type().IsRegular() {
			return w.tell(path, wire.Created, wire.Written)
		}
		return w.tell(path, wire.Created)
	})
}

func (w *watch) add(dir string) error {
	if w.levelsIn(dir) < 1 || ofTheKernel(dir) {
		return nil
	} else if len(w.folders) >= wire.MaxEntries {
		return unfit("%s has more than %d folders; watch a part of it", w.root, wire.MaxEntries)
	}
	mask := uint32(unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW)
	for event := range changeKinds {
		mask |= event
	}
	return withFD(w.inotify, func(fd int) error {
		id, err := unix.InotifyAddWatch(fd, dir, mask)
		if err == nil {
			w.folders[int32(id)] = dir
		} else if dir != w.root && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)) {
			return nil // Gone already.
		}
		return err
	})
}

func (w *watch) uncover(dir string) {
	maps.DeleteFunc(w.folders, func(id int32, path string) bool {
		within := strings.HasPrefix(path+"/", dir+"/")
		if within {
			_ = withFD(w.inotify, func(fd int) error {
				_, err := unix.InotifyRmWatch(fd, uint32(id))
				return err
			})
		}
		return within
	})
}

func (w *watch) next(events io.Reader) error {
	var event struct {
		ID                 int32
		Mask, Cookie, Size uint32
	}
	if err := binary.Read(events, binary.NativeEndian, &event); err != nil {
		return err
	}
	padded := make([]byte, event.Size)
	if _, err := io.ReadFull(events, padded); err != nil {
		return err
	}
	dir, watched := w.folders[event.ID]
	name, what := string(bytes.TrimRight(padded, "\x00")), event.Mask&^unix.IN_ISDIR
	path, isFolder := filepath.Join(dir, name), event.Mask&unix.IN_ISDIR != 0
	switch {
	case what == unix.IN_Q_OVERFLOW:
		return errors.New("changes came faster than they were read, and some were lost")
	case what == unix.IN_IGNORED:
		delete(w.folders, event.ID)
		return nil
	case !watched || changeKinds[what] == "" || (name == "" && dir != w.root): // Its parent tells of that.
		return nil
	case strings.HasPrefix(name, draftOfOld):
		if what == unix.IN_MOVED_FROM {
			w.draft, w.cookie = name, event.Cookie
		}
		return nil
	case what == unix.IN_MOVED_TO && w.draft != "" && event.Cookie == w.cookie:
		if strings.HasPrefix(w.draft, draftOfNew) {
			return w.tell(path, wire.Created, wire.Touched, wire.Written) // It was given its owner.
		}
		return w.tell(path, wire.Written)
	case isFolder && what == unix.IN_MOVED_FROM:
		w.uncover(path)
	case isFolder && changeKinds[what] == wire.Created:
		// Whoever hears of the folder can count on its being watched.
		return errors.Join(w.add(path), w.tell(path, wire.Created), w.cover(path, what == unix.IN_CREATE))
	}
	return w.tell(path, changeKinds[what])
}

func (w *watch) tell(path string, kinds ...wire.ChangeKind) (err error) {
	for _, kind := range kinds {
		change := wire.Change{Kind: kind}
		change.Name, _ = filepath.Rel(w.root, path)
		if w.Detailed && kind != wire.Removed && kind != wire.MovedAway {
			change.Entry, _ = w.look(path)
		}
		err = errors.Join(err, w.lines.Encode(change))
	}
	return err
}
