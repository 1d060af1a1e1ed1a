package volume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"cordon/internal/sandbox/wire"
)

// Guest makes one call of an agent, about one disk. Neither stream is used after it returns.
type Guest func(op wire.VolumeOp, input func(io.Writer) error, output io.Writer) (wire.Reply, error)

// Mount keeps a guest's disk and a volume in step. The agent remembers what the two
// last agreed on, so a new Mount serves a restored guest as well as a new one.
type Mount struct {
	*Volume
	guest Guest
	mu    sync.Mutex
	// seen is the last revision of which the guest has everything.
	seen int64
}

// Mount calls the guest only in Push and Pull.
func (v *Volume) Mount(guest Guest) *Mount { return &Mount{Volume: v, guest: guest} }

// Push stores all that the guest has changed, or none of it. What is not stored is sent again by the next.
func (m *Mount) Push() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Room for a volume's worth of content, and for removing and adding every entry.
	changes := &spool{volume: m.Volume, left: 2 * m.MiB << 20}
	defer changes.close()
	if _, err := m.guest(wire.SendChanges, nil, changes); err != nil || changes.file == nil {
		return err
	}
	revision, err := m.update(context.Background(), func(t *tree) error { return t.apply(changes.reader()) })
	if err != nil {
		return err
	} else if m.seen == revision-1 {
		m.seen = revision
	}
	_, err = m.guest(wire.ChangesStored, nil, nil)
	return err
}

func (t *tree) apply(changes io.Reader) error {
	for left := 2 * t.volume.mostEntries(); left >= 0; left-- {
		n, err := wire.ReadNode(changes)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the guest's changes are malformed: %w", err)
		case n.Mode == 0:
			// A folder stays while anything is in it, since every node has a parent.
			delete(t.folders, n.Path)
			err = t.exec(`DELETE FROM nodes WHERE path = ?1 AND NOT EXISTS (SELECT 1 FROM nodes WHERE `+beneath+`)`, n.Path)
		default:
			err = t.put(n, wire.ReadChunks(changes))
		}
		if err != nil {
			return err
		}
	}
	return t.volume.Full()
}

// Pull gives the guest what has been stored since it last looked.
func (m *Mount) Pull() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	revision := m.revision.Load()
	if m.seen == revision {
		return nil
	}
	return m.view(context.Background(), func(t *tree) error {
		var all []row
		err := t.nodes(`ORDER BY path`, nil, func(r row) error {
			all = append(all, r)
			return nil
		})
		if err != nil {
			return err
		}
		wanted := make(answer, 0, len(all))
		if _, err := m.guest(wire.TakeListing, sendEach(all, func(w io.Writer, i int) error { return wire.WriteNode(w, all[i].Node) }), &wanted); err != nil {
			return err
		}
		reply, err := m.guest(wire.TakeContents, sendEach(all, func(w io.Writer, i int) error {
			if i < len(wanted) && wanted[i] == 1 && all[i].Kind() == wire.KindFile {
				return t.read(all[i], w)
			}
			return nil
		}), nil)
		if err == nil && reply.Omitted == 0 {
			m.seen = revision
		}
		return err
	})
}

func sendEach(all []row, send func(io.Writer, int) error) func(io.Writer) error {
	return func(w io.Writer) (err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			err = send(w, i)
		}
		return err
	}
}

// answer takes no more than its capacity.
type answer []byte

func (a *answer) Write(p []byte) (int, error) {
	if len(*a)+len(p) > cap(*a) {
		return 0, errors.New("the guest asked for more files than there are")
	}
	*a = append(*a, p...)
	return len(p), nil
}
