package sandboxes

import (
	"context"
	"errors"
	"maps"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image"
	"cordon/internal/service/keys"
	"cordon/internal/service/saved"
	"cordon/internal/service/volume"
)

// machines gives a box its sandbox: a new one, a spare, or one that was saved.
type machines struct {
	*Options
	Saved    *saved.Store
	Volumes  *volume.Store
	commands *Commands
	spares   spares
	// booting bounds the boots in progress, which would otherwise all be late together.
	booting chan struct{}
}

// assignEngine names a missing part before anything is pulled. The default's were looked at when the service started.
func (m *machines) assignEngine(b *box, name string) (err error) {
	b.engine, err = m.Engines.Named(name)
	if err != nil {
		return api.Errorf(api.Invalid, "engine: %v", err)
	} else if b.engine.Name() == m.Engines[0].Name() {
		return nil
	} else if err := engine.Preflight(b.engine); err != nil {
		return api.Errorf(api.Unavailable, "engine: %v", err)
	}
	return nil
}

func (m *machines) loadImage(ctx context.Context, template string) (*image.Image, error) {
	if template == settings.BaseImage {
		img, err := image.Base(m.Store.Home(), m.Store.ServiceFolder())
		if err == nil {
			img.Open()
		}
		return img, err
	}
	img, err := image.Load(ctx, template, m.Store, image.Options{PublicOnly: keys.PublicOnly(ctx)})
	switch _, bad := errors.AsType[*image.RefError](err); {
	case bad:
		return nil, api.Errorf(api.Invalid, "template: %v", err)
	case err != nil && (api.Is(err, api.DiskFull) || m.Store.Full()):
		return nil, api.Errorf(api.DiskFull, "template: the host's disk is full: %v", err)
	case err != nil && fitName.MatchString(template):
		return nil, api.Errorf(api.NotFound, "template: there is no template or snapshot %s, and %v", template, err)
	case err != nil:
		return nil, api.Errorf(api.Upstream, "template: %v", err)
	}
	return img, nil
}

func (m *machines) boot(ctx context.Context, b *box) error {
	return m.inTurn(ctx, func() (err error) {
		b.sandbox, err = sandbox.Create(ctx, m.config(b))
		return err
	})
}

func (m *machines) inTurn(ctx context.Context, boot func() error) error {
	select {
	case m.booting <- struct{}{}:
		defer func() { <-m.booting }()
		return boot()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *machines) config(b *box) sandbox.Config {
	return sandbox.Config{Engine: b.engine, Store: m.Store, Network: m.Network, Image: b.image, Limits: b.limits(), Disks: b.disks(), Keep: m.Saved.Work()}
}

// restore starts an admitted box from a draft. Its processes go on only once its policy is in force.
func (m *machines) restore(ctx context.Context, b *box, doc document, draft saved.Draft) (err error) {
	if b.engine == nil {
		if err := m.assignEngine(b, doc.Sandbox.Engine); err != nil {
			return err
		}
	}
	if doc.Machine.Image == nil {
		b.image, err = m.loadImage(ctx, settings.BaseImage)
		if err != nil {
			return err
		}
	}
	digests, err := b.volumeDigests(ctx)
	if err != nil {
		return err
	} else if !maps.Equal(digests, doc.VolumeDigests) {
		// A process that has a file open would go on writing to one that has been replaced, and those writes be lost.
		doc.Machine.Memory = nil
	}
	var lost error
	err = m.inTurn(ctx, func() (err error) {
		b.sandbox, lost, err = sandbox.Restore(ctx, m.config(b), string(draft), doc.Machine)
		return err
	})
	if err != nil {
		return err
	}
	b.mu.Lock()
	b.image, b.commands, b.info.ProcessesPreserved = b.sandbox.Image(), doc.Commands, lost == nil
	b.mu.Unlock()
	if lost != nil {
		m.Log.Warn("a sandbox starts from its files, with no processes", "sandbox", b.id, "why", lost)
	}
	b.sandbox.SetRules(b.egress.rules)
	m.guard(b)
	for _, command := range doc.Running {
		if lost == nil {
			m.commands.attach(b, command)
		}
		if b.running[command.Started.ID] == nil {
			m.warnIf(m.commands.index.records.endCommand(b.id, command.Started.ID), "could not record a command", "sandbox", b.id)
		}
	}
	// Or a process would read a stale copy of a volume.
	if err := b.loadVolumes(); err != nil {
		return err
	}
	return b.sandbox.Thaw(ctx)
}

func (b *box) limits() report.Limits {
	return report.Limits{CPUs: b.info.VCPU, MemoryMiB: b.memoryMiB, DiskMiB: b.info.DiskMiB, Processes: settings.Defaults().Processes}
}
