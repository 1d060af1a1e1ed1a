package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/settings"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/keys"
	"cordon/internal/service/saved"
)

// Create boots a sandbox.
func (s *Sandboxes) Create(ctx context.Context, req api.CreateSandbox) (api.Sandbox, error) {
	if err := s.Templates.provide(ctx, req.Template); err != nil {
		return api.Sandbox{}, err
	}
	b, err := s.create(ctx, req, origin{saved.Snapshots, req.Template})
	if err != nil {
		return api.Sandbox{}, err
	}
	err = b.writePresetFiles(ctx, b.egress.files)
	if err == nil && b.startsUp != nil {
		err = s.Templates.startUp(ctx, b, b.startsUp, func(api.BuildEvent) {})
	}
	if err != nil {
		b.discard("it could not be set up")
		return api.Sandbox{}, err
	}
	return b.describe(), nil
}

// origin names what a sandbox starts from, if that is saved.
type origin struct {
	kind saved.Kind
	name string
}

func (s *Sandboxes) create(ctx context.Context, req api.CreateSandbox, from origin) (b *box, err error) {
	own, err := vetSecrets(req.Secrets, req.Env)
	if err != nil {
		return nil, err
	}
	var doc document
	var draft saved.Draft
	if from.kind == saved.Steps || s.Saved.Get(from.kind, from.name) != nil {
		doc, draft, err = s.machines.borrow(from.kind, from.name)
		if err != nil {
			return nil, err
		}
		defer draft.Discard()
		req = doc.inherit(req)
	}
	req.MemoryMiB = cmp.Or(req.MemoryMiB, s.defaultMemoryMiB())
	if err := s.vet(req); err != nil {
		return nil, err
	}
	onBase := cmp.Or(req.Template, settings.BaseImage) == settings.BaseImage || (draft != "" && doc.Machine.Image == nil)
	req.Volumes, err = s.machines.vetVolumes(ctx, req.Volumes, onBase)
	if err != nil {
		return nil, err
	} else if !maps.Equal(req.Volumes, doc.Sandbox.Volumes) {
		doc.Machine.Memory = nil // Its processes belong with the volumes that it had.
	}
	b = newBox(req)
	b.secrets = own
	if err := s.machines.assignEngine(b, req.Engine); err != nil {
		return nil, err
	} else if b.engine.Name() != doc.Sandbox.Engine {
		doc.Machine.Memory = nil
	}
	if draft != "" && req.Egress == nil {
		b.egress, err = doc.egress().forCaller(ctx)
	} else {
		b.egress, err = s.registries.compile(ctx, "egress.", *cmp.Or(req.Egress, &api.Egress{Mode: policy.Public}))
	}
	if err != nil {
		return nil, err
	}
	// Before the replacing, so that a mistyped image costs nobody their sandbox.
	if draft == "" && !s.machines.takeSpare(b) {
		b.image, err = s.machines.loadImage(ctx, b.info.Template)
		if err != nil {
			return nil, err
		}
	}
	return b, s.launch(ctx, b, req.Replace, func(ctx context.Context) (err error) {
		if draft != "" {
			err = s.machines.restore(ctx, b, doc, draft)
		} else if b.sandbox == nil {
			err = s.machines.boot(ctx, b)
		}
		if err == nil {
			err = b.setUp(ctx, req, doc)
		}
		if err == nil && own != nil {
			s.machines.guard(b)
			err = b.trustGateway(ctx, s.Authority)
		}
		if err != nil {
			return err
		}
		return b.replaceVolumes(ctx, doc.Sandbox.Volumes)
	})
}

// launch admits a box, has start give it a sandbox, and publishes it. After an error nothing of it is left.
func (s *Sandboxes) launch(ctx context.Context, b *box, replace bool, start func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	b.owner = cmp.Or(keys.Of(ctx), b.owner)
	err := s.CheckDisk()
	if err == nil {
		err = s.admitAs(ctx, b, replace)
	}
	if err != nil {
		return errors.Join(err, b.free())
	}
	err = s.machines.attachVolumes(b)
	if err == nil {
		err = start(ctx)
	}
	if err == nil {
		err = b.loadVolumes()
	}
	if err == nil {
		err = s.publish(b)
	}
	if err != nil {
		s.warnIf(b.free(), "could not remove a sandbox that did not start", "sandbox", b.id)
		s.release(b)
		return cmp.Or(context.Cause(s.ctx), err)
	}
	s.Metrics.GetOrCreatePrometheusHistogram("cordon_sandbox_create_seconds").UpdateDuration(began)
	return nil
}

// vet checks what the request's schema cannot.
func (c Capacity) vet(req api.CreateSandbox) error {
	switch most := c.mostMemoryMiB(); {
	case req.NoDeadline && req.TimeoutS != 0:
		return api.Errorf(api.Invalid, "timeout_s: give it or no_deadline, not both")
	case likeAnID.MatchString(req.Name):
		return api.Errorf(api.Invalid, "name: %s has the form of an ID; choose another", req.Name)
	case req.MemoryMiB > most:
		return api.Errorf(api.Invalid, "memory_mib: %d is more than the %d that this host can give", req.MemoryMiB, most)
	}
	for key, value := range req.Labels {
		if key == "" || strings.Contains(key, "=") || len(key) > 128 || len(value) > 1024 {
			return api.Errorf(api.Invalid, "labels: %.40q must be a key of 1 to 128 bytes with no =, and its value 1024 bytes at most", key)
		}
	}
	return cmp.Or(vetEnv(req.Env), vetText("cwd", req.Cwd))
}

func newBox(req api.CreateSandbox) *box {
	b := &box{
		id: newID(), name: req.Name, memoryMiB: req.MemoryMiB, user: req.User, pauseFilesOnly: req.PauseFilesOnly,
		env:  map[string]string{},
		idle: time.Duration(req.IdleTimeoutS) * time.Second,
		gone: make(chan struct{}), started: make(chan struct{}), running: map[int]*Command{},
	}
	maps.Copy(b.env, req.Env)
	if !req.NoDeadline {
		b.timeout = time.Duration(cmp.Or(req.TimeoutS, 300)) * time.Second
	}
	b.info = api.Sandbox{
		ID: b.id, Name: b.name, Template: cmp.Or(req.Template, settings.BaseImage), OnTimeout: cmp.Or(req.OnTimeout, "kill"), ProcessesPreserved: true, Annex: req.Annex, Labels: map[string]string{},
		VCPU: min(cmp.Or(req.VCPU, 2), runtime.NumCPU()), MemoryMiB: b.memoryMiB, DiskMiB: cmp.Or(req.DiskMiB, 4096), Volumes: req.Volumes,
	}
	maps.Copy(b.info.Labels, req.Labels)
	return b
}

// admitAs is admit, but waits out a holder of the name that is ending, and with
// replace ends any other. Of several that replace at once, the last one stays.
func (s *Sandboxes) admitAs(ctx context.Context, b *box, replace bool) error {
	for {
		err := s.admit(b)
		if !api.Is(err, api.Conflict) {
			return err
		}
		s.index.mu.Lock()
		old, asleep := s.index.holder(b.name), s.index.sleeper(b.name) != nil
		s.index.mu.Unlock()
		switch {
		case old == nil && asleep && !replace:
			return err
		case old == nil:
			if _, _, err := s.deletePaused(ctx, b.name, "it was replaced"); err != nil && !api.Is(err, api.NotFound) {
				return err
			}
			continue
		case !replace && old.describe().Status != api.Deleted:
			return err
		}
		select {
		case <-old.started:
			old.remove("it was replaced")
			<-old.gone
		case <-old.gone:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

const npmPrefix = "npm_config_prefix"

// setUp chooses who runs commands, where, and with which variables.
func (b *box) setUp(ctx context.Context, req api.CreateSandbox, doc document) error {
	defaults, cwd := b.image.Defaults, sandbox.Workspace
	b.defaults = map[string]string{}
	if b.image.Env["NODE_EXTRA_CA_CERTS"] == "" {
		b.defaults["NODE_EXTRA_CA_CERTS"] = image.CABundle
	}
	if b.image.Pulled == nil { // Root installs into Local, and others into their home.
		own := b.image.Home + "/.local"
		maps.Copy(b.defaults, map[string]string{
			"NODE_PATH": image.Local + "/lib/node_modules:" + own + "/lib/node_modules",
			npmPrefix:   own, "PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_ROOT_USER_ACTION": "ignore",
		})
	}
	if doc.Sandbox.ID != "" {
		defaults.Entrypoint, defaults.Cmd = doc.Sandbox.Entrypoint, doc.Sandbox.Command
	}
	if doc.Built != nil && doc.Built.Start != "" && !b.info.ProcessesPreserved {
		b.startsUp = doc.Built
	}
	if req.ImageDefaults {
		b.user, cwd = cmp.Or(req.User, defaults.Root), cmp.Or(defaults.Dir, cwd)
		if defaults.Home != "" {
			b.defaults["HOME"] = defaults.Home
		}
	}
	cwd = sandbox.Within(sandbox.Within("/", cwd), req.Cwd)
	b.mu.Lock()
	b.info.Entrypoint, b.info.Command, b.info.Cwd = defaults.Entrypoint, defaults.Cmd, cwd
	b.info.User = cmp.Or(b.user, b.image.Env["USER"])
	if b.user == "0" {
		b.info.User = "root"
	}
	if b.secrets != nil {
		b.offerSecrets()
	}
	b.mu.Unlock()
	// The folder may be in a volume.
	if err := b.loadVolumes(); err != nil || (cwd == sandbox.Workspace && b.user == "") {
		return err
	}
	_, err := b.sandbox.At(cwd, b.user).MakeFolder(ctx)
	return b.explain(err)
}

// publish puts the policy in force, and lets requests find the sandbox.
func (s *Sandboxes) publish(b *box) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.enforce(b.egress)
	b.service, b.info.Limits, b.info.CreatedAt = s, b.sandbox.Limits(), cmp.Or(b.info.CreatedAt, time.Now().UTC())
	on := b.sandbox.Engine()
	b.info.Engine, b.info.Acceleration, b.info.Warning = on.Name(), on.Acceleration().Name, on.Acceleration().Warning
	b.setDeadline(cmp.Or(b.thisTime, b.timeout))
	info := b.info
	info.Status = api.Running
	if err := s.index.records.put(info, nil); err != nil {
		return fmt.Errorf("recording the sandbox: %w", err)
	}
	b.become(running)
	s.grants.Store(b.id, b.grant)
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.rest()
	s.Log.Info("sandbox created", "sandbox", b.id, "template", info.Template, "egress", info.Egress.Mode)
	close(b.started)
	go s.watch(b)
	return nil
}

// Adopt lists a sandbox that a check has handed over, locked to deny, with the command's
// folder and variables. The channel closes once it has been deleted, which it is
// at the latest after the timeout.
func (s *Sandboxes) Adopt(adopted *sandbox.Sandbox, command sandbox.Command, labels map[string]string, timeout time.Duration) (api.Sandbox, <-chan struct{}, error) {
	limits := adopted.Limits()
	b := newBox(api.CreateSandbox{Template: "check", VCPU: limits.CPUs, MemoryMiB: limits.MemoryMiB, DiskMiB: limits.DiskMiB, Labels: labels})
	// Its memory is the check's already.
	b.sandbox, b.adopted, b.defaults, b.timeout, b.memoryMiB = adopted, true, command.Env, timeout, 0
	b.egress.Egress, b.info.Cwd = api.Egress{Mode: policy.Deny, Lock: true}, sandbox.Within(sandbox.Workspace, command.Dir)
	if err := s.admit(b); err != nil {
		return api.Sandbox{}, nil, err
	} else if err := s.publish(b); err != nil {
		s.release(b)
		return api.Sandbox{}, nil, err
	}
	return b.describe(), b.gone, nil
}
