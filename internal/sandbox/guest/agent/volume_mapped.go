package agent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"path"

	"golang.org/x/sys/unix"
)

// mappedWrites finds the files that may have been written through memory, which
// changes none of their times: those that have been closed after being open for
// writing. Which are mapped still, the agent lacks the right to see.
type mappedWrites struct {
	closes int
	// watches has each folder's watch by its inode, and folders each watch's path.
	watches map[uint64]int
	folders map[int]string
}

func (m *mappedWrites) open() (err error) {
	m.watches, m.folders = map[uint64]int{}, map[int]string{}
	m.closes, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return err
}

// watch is called for every folder in every walk, before its files are read.
func (m *mappedWrites) watch(fd int, folder node) (err error) {
	watch, known := m.watches[folder.inode]
	if !known {
		watch, err = unix.InotifyAddWatch(m.closes, fmt.Sprint("/proc/self/fd/", fd), unix.IN_CLOSE_WRITE)
		if err != nil {
			return fmt.Errorf("watching %.200q: %w", folder.Path, err)
		}
	}
	m.watches[folder.inode], m.folders[watch] = watch, folder.Path
	return nil
}

// doubt spoils the stamps of those files, or of all.
func (m *mappedWrites) doubt(agreed map[string]node, all bool) {
	inodes := map[uint64]bool{}
	for events := make([]byte, 64<<10); ; {
		size, _ := unix.Read(m.closes, events)
		if size <= 0 {
			break
		}
		for rest := events[:size]; len(rest) > 0; {
			var event unix.InotifyEvent
			start, _ := binary.Decode(rest, binary.NativeEndian, &event)
			name := string(bytes.TrimRight(rest[start:start+int(event.Len)], "\x00"))
			if n, known := agreed[path.Join(m.folders[int(event.Wd)], name)]; known && event.Mask&unix.IN_CLOSE_WRITE != 0 {
				inodes[n.inode] = true
			} else if event.Mask&unix.IN_IGNORED != 0 {
				delete(m.folders, int(event.Wd))
			}
			all, rest = all || event.Mask&unix.IN_Q_OVERFLOW != 0, rest[start+int(event.Len):]
		}
	}
	maps.DeleteFunc(m.watches, func(_ uint64, watch int) bool { return m.folders[watch] == "" })
	for name, n := range agreed {
		if all || inodes[n.inode] {
			n.changed = 0
			agreed[name] = n
		}
	}
}
