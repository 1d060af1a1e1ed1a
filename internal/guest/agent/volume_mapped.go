package agent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mappedWrites finds the files that may have been written through memory, which
// changes none of their times. Such a file is either mapped still, or has been
// closed after being open for writing.
type mappedWrites struct {
	// device is the disk's, as /proc/PID/maps spells it.
	device string
	closes int
	// watches has each folder's watch by its inode, and folders each watch's path.
	watches map[uint64]int
	folders map[int]string
}

func (m *mappedWrites) open(top int) (err error) {
	var stat unix.Stat_t
	if err = unix.Fstat(top, &stat); err == nil {
		m.closes, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	}
	m.device, m.watches, m.folders = fmt.Sprintf("%02x:%02x", unix.Major(stat.Dev), unix.Minor(stat.Dev)), map[uint64]int{}, map[int]string{}
	return err
}

// watch is called for every folder in every walk, before its files are read.
func (m *mappedWrites) watch(fd int, folder node) (err error) {
	watch, known := m.watches[folder.inode]
	if !known {
		if watch, err = unix.InotifyAddWatch(m.closes, fmt.Sprint("/proc/self/fd/", fd), unix.IN_CLOSE_WRITE); err != nil {
			return fmt.Errorf("watching %.200q: %w", folder.Path, err)
		}
	}
	m.watches[folder.inode], m.folders[watch] = watch, folder.Path
	return nil
}

// doubt spoils the stamps of those files. It looks at the mappings first, so that one which ends meanwhile is not missed.
func (m *mappedWrites) doubt(agreed map[string]node) {
	inodes, all := m.stillMapped(), false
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
			}
			all, rest = all || event.Mask&unix.IN_Q_OVERFLOW != 0, rest[start+int(event.Len):]
		}
	}
	for name, n := range agreed {
		if all || inodes[n.inode] {
			n.changed = 0
			agreed[name] = n
		}
	}
}

func (m *mappedWrites) stillMapped() map[uint64]bool {
	inodes := map[uint64]bool{}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if pid, _ := strconv.Atoi(process.Name()); pid <= 1 {
			continue
		}
		mappings, _ := os.ReadFile("/proc/" + process.Name() + "/maps") // Or it has ended.
		for line := range strings.Lines(string(mappings)) {
			if fields := strings.Fields(line); len(fields) > 4 && fields[3] == m.device && strings.Contains(fields[1], "w") && strings.HasSuffix(fields[1], "s") {
				inode, _ := strconv.ParseUint(fields[4], 10, 64)
				inodes[inode] = true
			}
		}
	}
	return inodes
}
