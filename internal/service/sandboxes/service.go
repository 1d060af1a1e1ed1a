// Package sandboxes keeps many sandboxes for the faces that serve them: their
// names, deadlines, logs and share of the machine. It trusts whoever holds the
// key, though not to send sound requests, and nothing that a guest says.
package sandboxes

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/sync/singleflight"

	"cordon/internal/api"
	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/gateway"
	"cordon/internal/service/db"
	"cordon/internal/service/saved"
	"cordon/internal/service/volume"
)

// Options are the parts that the service runs on.
type Options struct {
	Engines engine.Set
	Store   *store.Store
	DB      *sql.DB
	Network hostnet.Network
	Log     *slog.Logger
	Metrics *metrics.Set
	// Authority vouches, to guests that have secrets, for the gateway.
	Authority *gateway.Authority
	Capacity
}

// Sandboxes is the set of sandboxes. An error that is the request's doing is an *api.Error.
type Sandboxes struct {
	Options
	Saved     *saved.Store
	Volumes   *volume.Store
	Commands  *Commands
	Files     Files
	Snapshots Snapshots
	Templates Templates

	index      index
	machines   *machines
	registries registries
	// grants has a grant for each sandbox that runs or is paused, by its ID.
	grants    sync.Map
	providing singleflight.Group
	// ctx ends when the service begins to stop.
	ctx  context.Context
	stop context.CancelCauseFunc
	work sync.WaitGroup
}

var errStopping = api.Errorf(api.Unavailable, "the service is stopping")

// AnythingSaved reports whether a service would start with a paused sandbox, a snapshot or a volume.
func AnythingSaved(state *store.Store) bool {
	return db.UserData(state.ServiceFolder()) != ""
}

// Open marks as deleted the sandboxes that died with an earlier run, and sweeps up after them.
func Open(options Options) (*Sandboxes, error) {
	s := &Sandboxes{Options: options, index: index{records: records{options.DB}, held: map[string]*box{}, paused: map[string]*sleeper{}}}
	s.Commands, s.Files, s.Snapshots = &Commands{&s.Options, &s.index}, Files{&s.index}, Snapshots{s}
	s.Templates = Templates{s}
	var err error
	s.Saved, err = saved.Open(filepath.Join(s.Store.ServiceFolder(), "saved"), cmp.Or(s.MaxSavedMiB, DefaultCapacity().MaxSavedMiB)<<20)
	if err == nil {
		s.Volumes, err = volume.Open(filepath.Join(s.Store.ServiceFolder(), "volumes"))
	}
	if err == nil {
		err = s.index.records.endAll("the service was killed")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the service's state: %w", err)
	}
	s.machines = &machines{
		Options: &s.Options, Saved: s.Saved, Volumes: s.Volumes, commands: s.Commands,
		booting: make(chan struct{}, 2*runtime.NumCPU()), spares: spares{taken: make(chan struct{}, 1)},
	}
	s.loadPaused()
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.Metrics.NewGauge("cordon_sandboxes", func() float64 { return float64(s.Count()) })
	s.Metrics.NewGauge("cordon_saved_bytes", func() float64 { return float64(s.Saved.Used()) })
	s.tidy()
	s.work.Go(func() {
		for tick := time.Tick(time.Minute); ; s.tidy() {
			select {
			case <-tick:
			case <-s.ctx.Done():
				return
			}
		}
	})
	return s, nil
}

func (s *Sandboxes) tidy() {
	s.warnIf(s.Store.Sweep(), "could not remove all that dead sandboxes left")
	s.warnIf(s.index.records.prune(), "could not prune old records")
	s.Templates.tidy()
}

func (o *Options) warnIf(err error, what string, details ...any) {
	if err != nil {
		o.Log.Warn(what, append(details, "error", err)...)
	}
}

// Close ends every running sandbox as its deadline would, and refuses new ones.
func (s *Sandboxes) Close() {
	s.index.mu.Lock()
	s.stop(errStopping)
	s.index.mu.Unlock()
	s.work.Wait()
	s.Volumes.Close()
}

// Count is the number of sandboxes, those that are starting or ending included.
func (s *Sandboxes) Count() int {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	return len(s.index.held)
}

// Get describes a running or paused sandbox. Like every call but KeepAlive, it leaves the deadline alone.
func (s *Sandboxes) Get(ctx context.Context, ref string) (api.Sandbox, error) {
	b, p, err := s.index.lookUp(ctx, ref)
	if err != nil {
		return api.Sandbox{}, err
	} else if p != nil {
		return s.machines.forecast(ctx, p.info)[0], nil
	}
	return b.describe(), nil
}

// List returns, oldest first, the sandboxes that have every label, each given as
// KEY or KEY=VALUE. An empty status means all but the deleted.
func (s *Sandboxes) List(ctx context.Context, status api.Status, labels []string) (list api.List[api.Sandbox], err error) {
	list.Items = []api.Sandbox{}
	if status == api.Deleted {
		list.Items, err = s.index.records.deleted(ctx)
	} else {
		for _, info := range s.index.all() {
			if info.Status == status || (status == "" && info.Status != api.Deleted) {
				list.Items = append(list.Items, info)
			}
		}
	}
	for _, label := range labels {
		key, wanted, exact := strings.Cut(label, "=")
		list.Items = slices.DeleteFunc(list.Items, func(info api.Sandbox) bool {
			value, has := info.Labels[key]
			return !has || (exact && value != wanted)
		})
	}
	s.machines.forecast(ctx, list.Items...)
	slices.SortFunc(list.Items, func(a, b api.Sandbox) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list, err
}
