package sandboxes

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/plain"
	"cordon/internal/sandbox"
	"cordon/internal/service/saved"
)

// sleeper is a paused sandbox. Its fields are guarded by the service's lock.
type sleeper struct {
	info api.Sandbox
	// taken is not nil while one request has it, and closes when that is done.
	taken chan struct{}
}

// loadPaused believes the saved entries over the database, since they are written first.
func (s *Sandboxes) loadPaused() {
	for _, entry := range s.Saved.List(saved.Paused) {
		doc, err := documentOf(entry)
		if err != nil {
			s.warnIf(err, "a paused sandbox cannot be read, and is left as it is", "sandbox", entry.Name)
			doc.Sandbox, _ = s.index.records.last(context.Background(), entry.Name)
			doc.Sandbox.ID, doc.Sandbox.Reason, doc.Sandbox.DeletedAt = entry.Name, "", nil
			doc.Requests.Items = []api.Request{}
		}
		info := pausedAs(doc, entry)
		info.LostSecrets = slices.Sorted(maps.Keys(info.Secrets))
		s.index.paused[info.ID] = &sleeper{info: info}
		for at, name := range info.Volumes {
			// In version 1 several could write. Of those, the first to resume becomes the writer.
			if v, err := s.Volumes.Find(strings.TrimSuffix(name, readOnlySuffix)); err == nil {
				s.warnIf(v.Attach(info.ID, doc.VolumeDigests[at] != ""), "a paused sandbox lacks its volume", "sandbox", info.ID)
			}
		}
		// Only a warning, so that on a full disk the service still starts and can delete.
		s.warnIf(s.index.records.put(info, &doc.Requests), "could not record a paused sandbox", "sandbox", info.ID)
	}
}

func pausedAs(doc document, entry *saved.Entry) api.Sandbox {
	info := doc.Sandbox
	info.Status, info.ExpiresAt, info.SavedBytes, info.ProcessesPreserved = api.Paused, nil, entry.Bytes(), len(doc.Machine.Memory) > 0
	return info
}

// Pause returns once the sandbox is on the disk and its memory is free. If it fails, the sandbox runs on.
func (s *Sandboxes) Pause(ctx context.Context, ref string, req api.Pause) (api.Sandbox, error) {
	b, release, err := s.index.seize(ctx, ref)
	if err != nil {
		return api.Sandbox{}, err
	}
	return b.pause(release, req)
}

func (b *box) pause(release func(), req api.Pause) (api.Sandbox, error) {
	defer release()
	doc, draft, err := b.capture(sandbox.Parts{Files: true, Memory: !req.FilesOnly})
	var entry *saved.Entry
	if err == nil {
		defer draft.Discard()
		doc.Requests = b.requests()
		if req.TimeoutS > 0 {
			doc.Timeout = time.Duration(req.TimeoutS) * time.Second
		}
		entry, err = b.service.Saved.Put(draft, saved.Paused, b.id, doc, true)
		err = b.explain(err)
	}
	if err != nil {
		b.thaw()
		return api.Sandbox{}, err
	}
	b.mu.Lock()
	deleted := !b.become(paused)
	if !deleted {
		b.info = pausedAs(doc, entry)
		b.cancel()
	}
	info := b.info
	b.mu.Unlock()
	if deleted {
		return api.Sandbox{}, errors.Join(b.explain(errors.New("deleted")), b.service.Saved.Remove(saved.Paused, b.id))
	}
	release()
	<-b.gone
	return info, nil
}

// expire ends a sandbox whose time is up, in the way that was chosen for it. One
// that cannot be paused is not killed at once, which would lose what was to be
// kept: it runs on, and is tried again for a while. The caller holds b.mu.
func (b *box) expire(reason string) {
	if b.info.OnTimeout != "pause" {
		b.endLocked(reason)
		return
	}
	// Seized here and now, so that no keep-alive is granted and then overtaken.
	s, release := b.service, b.seizeLocked()
	go func() {
		_, _, _ = s.index.lookUp(context.Background(), b.id) // The resume that started it may not have let go.
		_, err := b.pause(func() { b.putOff(); release() }, api.Pause{FilesOnly: b.pauseFilesOnly})
		if err != nil {
			s.Log.Error("could not pause a sandbox at its deadline", "sandbox", b.id, "error", err)
			b.failPause(err)
		}
	}()
}

// failPause bounds the tries, since a guest can make each one fail. A lack of room
// gets a day's worth, for someone to make some.
func (b *box) failPause(cause error) {
	tries := 5
	if api.Is(cause, api.DiskFull) {
		tries = 24 * 60
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failedPauses++
	if b.failedPauses >= tries {
		b.endLocked("it could not be paused at its deadline: " + plain.Line(cause.Error(), 500))
	}
}

// putOff gives a sandbox that still runs another minute for each of its times that is up.
func (b *box) putOff() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state == saving && !b.deadline.IsZero() && time.Until(b.deadline) <= 0 {
		b.setDeadline(time.Minute)
	}
	if !b.idleEnd.IsZero() && time.Until(b.idleEnd) <= 0 {
		b.idleEnd = time.Now().Add(time.Minute)
	}
}

// pauseUnasked leaves alone a sandbox that a request has paused or deleted first.
func (s *Sandboxes) pauseUnasked(b *box) error {
	_, err := s.Pause(context.Background(), b.id, api.Pause{FilesOnly: b.pauseFilesOnly})
	if b.describe().Status != api.Running {
		return nil
	}
	return err
}

// forecast works out, for each paused sandbox, whether a resume would keep its processes, which an upgrade may have changed.
func (m *machines) forecast(ctx context.Context, all ...api.Sandbox) []api.Sandbox {
	base := sync.OnceValue(func() string {
		if img, err := m.loadImage(ctx, settings.BaseImage); err == nil {
			return img.Fingerprint()
		}
		return ""
	})
	for i, info := range all {
		if info.Status != api.Paused || !info.ProcessesPreserved {
			continue
		} else if entry := m.Saved.Get(saved.Paused, info.ID); entry != nil {
			doc, _ := documentOf(entry)
			on, err := m.Engines.Named(doc.Sandbox.Engine)
			all[i].ProcessesPreserved = err == nil && doc.Machine.Fits(on, base)
		}
	}
	return all
}

// Resume runs a paused sandbox again. If it fails, the sandbox stays paused.
func (s *Sandboxes) Resume(ctx context.Context, ref string, req api.Resume) (_ api.Sandbox, err error) {
	p, done, err := s.index.take(ctx, ref)
	if err != nil {
		return api.Sandbox{}, err
	} else if p == nil {
		return api.Sandbox{}, api.Errorf(api.Conflict, "the sandbox %s is running", ref)
	}
	defer func() { done(err == nil) }()
	doc, draft, err := s.machines.borrow(saved.Paused, p.info.ID)
	if err != nil {
		return api.Sandbox{}, err
	}
	defer draft.Discard()
	if req.FilesOnly {
		doc.Machine.Memory = nil
	}
	b, err := doc.twin(ctx, p.info.ID, p.info.Name, req.TimeoutS)
	if err == nil {
		err = b.recall(&s.grants, b.id, req.Secrets)
	}
	if err != nil {
		return api.Sandbox{}, err
	}
	b.earlier = doc.Requests
	if err := s.launch(ctx, b, false, func(ctx context.Context) error { return s.machines.restore(ctx, b, doc, draft) }); err != nil {
		return api.Sandbox{}, err
	}
	// Before the sandbox is let go, so that no later pause of it can be removed instead.
	s.warnIf(s.Saved.Remove(saved.Paused, b.id), "could not remove what was saved of a resumed sandbox", "sandbox", b.id)
	return b.describe(), nil
}

// deletePaused reports false if the sandbox runs.
func (s *Sandboxes) deletePaused(ctx context.Context, ref, reason string) (info api.Sandbox, was bool, err error) {
	p, done, err := s.index.take(ctx, ref)
	if p == nil {
		return info, false, err
	}
	err = s.Saved.Remove(saved.Paused, p.info.ID)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	defer done(err == nil)
	info = p.info
	if err == nil {
		s.Volumes.Detach(info.ID)
		s.grants.Delete(info.ID)
		info.Status, info.Reason, info.DeletedAt, info.SavedBytes = api.Deleted, reason, new(time.Now().UTC()), 0
		s.warnIf(s.index.records.put(info, nil), "could not record the end of a sandbox", "sandbox", info.ID)
	}
	return info, true, err
}
