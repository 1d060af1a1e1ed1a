// Package sandbox joins an engine's machine, its guest agent and its gateway
// into one thing that runs hostile code. It trusts its caller, and takes the
// guest's word for nothing that bears on isolation.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/gateway"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
	"cordon/internal/sandbox/wire"
)

// Workspace is the guest's folder for the code under test.
const Workspace = wire.Workspace

// Config describes a sandbox.
type Config struct {
	Engine engine.Engine
	Store  *store.Store
	Image  *image.Image
	// Layers lie over the image, as in engine.Spec.
	Layers []string
	// Limits must give CPUs, memory, disk and processes.
	Limits report.Limits
	// Network is what the gateway dials out on.
	Network hostnet.Network
	// Services are hosts that cordon itself plays, by name, and Presets the
	// entries that a policy may use. See gateway.Options and policy.Presets.
	Services map[string]http.Handler
	Presets  policy.Presets
	// Disks are as in engine.Spec.
	Disks []engine.Disk
	// Watched is as in engine.Spec.
	Watched []string
	// Siblings lets commands make folders beside the Workspace.
	Siblings bool
	// Keep, if set, lets the sandbox be saved and restored. It is a folder in which the
	// sandbox makes one of its own. After a crash, emptying it is the caller's job.
	Keep string
}

// Sandbox is a running guest. Its egress policy starts as deny.
type Sandbox struct {
	session
	config  Config
	scratch *store.Scratch
	gateway *gateway.Gateway
	// commands counts the commands started, and frozen those that Freeze came after.
	commands, frozen atomic.Int64
	// fingerprint is as it was at the start, if the sandbox can be saved.
	fingerprint func() (string, error)

	deleting sync.Mutex
	deleted  bool
	stop     func()
}

// Create boots a sandbox. It dies with this process, if not deleted before.
func Create(ctx context.Context, config Config) (*Sandbox, error) { return start(ctx, config, nil) }

func start(ctx context.Context, config Config, from *saved) (*Sandbox, error) {
	s := &Sandbox{config: config}
	s.stop = sync.OnceFunc(s.tearDown)
	if err := s.boot(ctx, from); err != nil {
		return nil, errors.Join(fmt.Errorf("starting a sandbox on %s: %w", config.Engine.Name(), err), s.Delete())
	}
	return s, nil
}

func (s *Sandbox) boot(ctx context.Context, from *saved) (err error) {
	s.scratch, err = s.config.Store.NewScratch()
	if err != nil {
		return err
	}
	spec, err := s.prepare(from)
	if err != nil {
		return err
	}
	if spec.RestoreFrom != "" {
		// The fingerprint is taken while the engine starts. Every process of the guest's is frozen meanwhile.
		var giveUp context.CancelFunc
		ctx, giveUp = context.WithCancel(ctx)
		stale := sync.OnceValue(func() bool {
			now, _ := s.fingerprint()
			return now != from.Fingerprint
		})
		go func() {
			if stale() {
				giveUp()
			}
		}()
		defer func() {
			giveUp()
			if stale() {
				err = ErrStale
			}
		}()
	}
	c := s.config
	s.machine, err = c.Engine.Start(ctx, spec)
	if err != nil {
		return err
	}
	options := gateway.Options{Network: c.Network, Services: c.Services}
	setup := wire.Setup{Processes: c.Limits.Processes, Folders: []string{Workspace, c.Image.Home}, Owner: c.Image.User, OpenRoot: c.Siblings}
	if from != nil {
		options.Known, setup.Folders = from.Names, nil
	} else if len(c.Image.Template.Layers) > 0 && len(c.Layers) == 0 {
		setup.Empty = Workspace // Or a template's files would pass for the commit's.
	}
	s.gateway, err = gateway.New(s.machine.Link(), options)
	if err != nil {
		return err
	}
	if spec.RestoreFrom != "" {
		ctx, cancel := withAgentTimeout(ctx)
		defer cancel()
		defer context.AfterFunc(ctx, s.machine.Destroy)()
		s.agent, err = guest.Reconnect(s.machine.Agent())
		if err != nil {
			return s.causeOf(err)
		}
		return nil
	}
	s.agent, err = guest.Connect(s.machine.Agent())
	if err == nil {
		err = s.brief(ctx, wire.Request{Setup: &setup})
	}
	if _, limited := errors.AsType[*LimitError](err); limited {
		return engine.ErrMemory // None of the guest's code has run, so none is to blame.
	}
	return err
}

// prepare lays out the machine's files.
func (s *Sandbox) prepare(from *saved) (spec engine.Spec, err error) {
	if s.config.Keep != "" {
		spec.SaveTo, err = s.own("out"), os.MkdirAll(s.own(""), 0o700)
	}
	if err == nil && from != nil {
		spec.RestoreFrom, err = s.adopt(from)
	}
	c := s.config
	s.fingerprint = sync.OnceValues(c.fingerprint)
	if err == nil && c.Keep != "" {
		go s.fingerprint() //nolint:errcheck // Whoever needs it asks again.
	}
	spec.Root, spec.Layers, spec.Disks, spec.Watched, spec.Scratch = c.Image.Root, slices.Concat(c.Layers, c.Image.Template.Layers), c.Disks, c.Watched, s.scratch
	spec.CPUs, spec.MemoryMiB, spec.DiskMiB, spec.Processes = c.Limits.CPUs, c.Limits.MemoryMiB, c.Limits.DiskMiB, c.Limits.Processes
	return spec, err
}

// Wait returns, with the reason, once the sandbox's machine has ended.
func (s *Sandbox) Wait() error { return asLimit(s.machine.Wait(), wire.Reply{}) }

// Limits returns the limits, all of which are enforced.
func (s *Sandbox) Limits() report.Limits { return s.config.Limits }

// SetEgress replaces the policy. The flows that it forbids are closed on return.
func (s *Sandbox) SetEgress(p policy.Policy) error {
	rules, err := p.Compile(s.config.Presets)
	if err == nil {
		s.SetRules(rules)
	}
	return err
}

// SetRules is SetEgress for a policy that is already compiled.
func (s *Sandbox) SetRules(rules policy.Rules) { s.gateway.SetRules(rules) }

// SetSecrets gives the gateway values that the guest uses, and never has.
func (s *Sandbox) SetSecrets(all gateway.Secrets) { s.gateway.SetSecrets(all) }

// Network is DrainNetwork, but keeps the decisions.
func (s *Sandbox) Network() ([]report.Decision, int) { return s.gateway.Decisions() }

// DrainNetwork returns the gateway's decisions since the last call, and the
// number that it had no room for.
func (s *Sandbox) DrainNetwork() ([]report.Decision, int) { return s.gateway.Drain() }

// Delete ends the sandbox and frees all that it held. After an error, a further
// call tries again.
func (s *Sandbox) Delete() (err error) {
	s.deleting.Lock()
	defer s.deleting.Unlock()
	s.stop()
	if s.scratch != nil && !s.deleted {
		if s.config.Keep != "" {
			err = os.RemoveAll(s.own(""))
		}
		err = errors.Join(err, s.scratch.Remove())
		s.deleted = err == nil
	}
	return err
}

func (s *Sandbox) tearDown() {
	var closing sync.WaitGroup
	defer closing.Wait()
	if s.gateway != nil {
		closing.Go(s.gateway.Close)
	}
	if s.machine != nil {
		s.machine.Destroy()
	}
	if s.agent != nil {
		_ = s.agent.Close()
	}
}
