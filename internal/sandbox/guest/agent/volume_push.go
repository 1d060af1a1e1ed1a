package agent

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/wire"
)

func (d *disk) sendChanges(stream io.Writer) error {
	found, err := d.survey()
	if err != nil {
		return err
	}
	var system unix.Statfs_t
	if err := unix.Fstatfs(d.top, &system); err != nil {
		return err
	}
	var removed, changed []string
	room := int64(system.Blocks) * system.Bsize
	for name, n := range found {
		// Holes and hard links take no room here, but would on the host.
		room -= n.Size
		if room < 0 {
			return unix.ENOSPC
		} else if d.changed(name, n) {
			changed = append(changed, name)
		}
	}
	for name := range d.agreed {
		if found[name].Mode == 0 {
			removed = append(removed, name)
		}
	}
	d.sent = map[string]node{}
	if len(removed)+len(changed) == 0 {
		return nil
	}
	slices.Sort(removed)
	slices.Reverse(removed)
	slices.Sort(changed)
	w := bufio.NewWriterSize(stream, 256<<10)
	for _, name := range append(removed, changed...) {
		n := found[name]
		n.Path = name
		if n.Kind() == wire.KindFile {
			err = d.sendFile(name, w)
		} else {
			d.sent[name], err = n, wire.WriteNode(w, n.Node)
		}
		if err != nil {
			return err
		}
	}
	return w.Flush()
}

func (d *disk) sendFile(name string, w *bufio.Writer) error {
	f, n, err := d.open(name, wire.KindFile)
	if raced(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	content := wire.Chunks{To: w}
	err = errors.Join(wire.WriteNode(w, n.Node), n.read(f, content), content.Close())
	d.sent[name] = n
	return err
}
