package sandboxes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/layer"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/saved"
)

// document is all that the service knows of a saved sandbox. It is stored in a
// saved entry's manifest, whose version covers it, and holds the sandbox's variables.
type document struct {
	Sandbox api.Sandbox   `json:"sandbox"`
	Annex   string        `json:"annex,omitempty"`
	Machine sandbox.State `json:"machine"`
	SavedAt time.Time     `json:"saved_at"`

	User      string            `json:"user"`
	Env       map[string]string `json:"env"`
	Defaults  map[string]string `json:"defaults"`
	Rules     policy.Rules      `json:"rules"`
	PresetEnv map[string]string `json:"preset_env"`

	// VolumeDigests tell whether a volume that it could write has changed since. Version 1 has none.
	VolumeDigests map[string]string `json:"volume_digests,omitempty"`

	// Built is nil unless it is a template.
	Built *built `json:"built,omitempty"`

	Timeout        time.Duration `json:"timeout_ns"`
	Idle           time.Duration `json:"idle_ns"`
	PauseFilesOnly bool          `json:"pause_files_only"`

	Commands int                   `json:"commands"`
	Running  []savedCommand        `json:"running"`
	Requests api.List[api.Request] `json:"requests"`
}

// capture freezes a sandbox that the caller has seized, and saves it into a draft.
// The caller thaws it or ends it, whatever the outcome.
func (b *box) capture(parts sandbox.Parts) (doc document, draft saved.Draft, err error) {
	if b.adopted {
		return doc, "", api.Errorf(api.Conflict, "the sandbox %s belongs to a check, and cannot be saved", b.id)
	}
	draft, err = b.service.Saved.NewDraft()
	if err != nil {
		return doc, "", b.explain(err)
	}
	b.awaitCalls()
	b.frozen.Store(true)
	// Not the request's context, whose end would be the sandbox's.
	err = b.sandbox.Freeze(b.ctx)
	if err == nil {
		err = b.storeVolumes()
	}
	b.stored.Store(err == nil)
	if err == nil {
		b.mu.Lock()
		doc = document{
			Sandbox: b.info, Annex: b.info.Annex, SavedAt: time.Now().UTC(), User: b.user, Env: b.env, Defaults: b.defaults,
			Rules: b.egress.rules, PresetEnv: b.egress.env, Timeout: b.timeout, Idle: b.idle, PauseFilesOnly: b.pauseFilesOnly, Commands: b.commands,
		}
		for _, id := range slices.Sorted(maps.Keys(b.running)) {
			doc.Running = append(doc.Running, b.running[id].saved())
		}
		b.mu.Unlock()
		doc.VolumeDigests, err = b.volumeDigests(b.ctx)
	}
	if err == nil {
		doc.Machine, err = b.sandbox.Save(b.ctx, string(draft), parts)
	}
	if errors.Is(err, sandbox.ErrNotFrozen) {
		err = api.Errorf(api.Conflict, "the sandbox %s runs on, since %v; try again", b.id, err)
	} else if errors.Is(err, layer.ErrTooLarge) {
		err = api.Errorf(api.Conflict, "the files of the sandbox %s cannot be saved, holes included: %v", b.id, err)
	}
	if err != nil {
		draft.Discard()
	}
	return doc, draft, b.explain(err)
}

// thaw follows a capture. If it fails the sandbox has ended, which watch sees to.
func (b *box) thaw() {
	if b.sandbox.Thaw(b.ctx) == nil {
		b.frozen.Store(false)
		b.stored.Store(false)
	}
}

// borrow reads a saved entry, and leaves out of its document what is damaged and can be done without.
func (m *machines) borrow(kind saved.Kind, name string) (doc document, draft saved.Draft, err error) {
	entry, draft, err := m.Saved.Borrow(kind, name)
	if errors.Is(err, fs.ErrNotExist) && m.Saved.Get(kind, name) == nil {
		return doc, "", api.Errorf(api.NotFound, "%s has just been deleted", name)
	} else if err != nil {
		return doc, "", err
	}
	doc, err = documentOf(entry)
	if err == nil {
		if damaged := entry.Damaged(draft); !doc.Machine.Without(damaged) {
			err = fmt.Errorf("what was saved of %s is damaged: %s", name, strings.Join(damaged, ", "))
		}
	}
	if err != nil {
		draft.Discard()
	}
	return doc, draft, err
}

func documentOf(entry *saved.Entry) (doc document, err error) {
	err = entry.Err
	if err == nil {
		err = json.Unmarshal(entry.Document, &doc)
	}
	doc.Sandbox.Annex = doc.Annex
	return doc, err
}

func (doc document) egress() egress {
	written := doc.Sandbox.Egress
	return egress{api.Egress{Mode: written.Mode, Allow: written.Allow, Lock: doc.Sandbox.EgressLocked}, doc.Rules, doc.PresetEnv, nil}
}

// twin returns a box that is as the document's was, but for its deadline and what the request's key may not reach.
func (doc document) twin(ctx context.Context, id, name string, timeoutS int64) (b *box, err error) {
	b = newBox(api.CreateSandbox{MemoryMiB: doc.Sandbox.MemoryMiB})
	b.id, b.name, b.info = id, name, doc.Sandbox
	b.info.ID, b.info.Name, b.info.Status, b.info.ExpiresAt, b.info.SavedBytes = id, name, "", nil, 0
	b.user, b.env, b.defaults, b.idle, b.pauseFilesOnly = doc.User, doc.Env, doc.Defaults, doc.Idle, doc.PauseFilesOnly
	b.timeout, b.thisTime = doc.Timeout, time.Duration(timeoutS)*time.Second
	b.egress, err = doc.egress().forCaller(ctx)
	return b, err
}
