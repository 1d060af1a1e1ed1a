// Package service keeps many sandboxes for the faces that serve them: their
// names, deadlines, logs and share of the machine. It trusts whoever holds the
// key, though not to send sound requests, and nothing that a guest says.
package service

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"cordon/internal/api"
	"cordon/internal/engine"
	"cordon/internal/hostnet"
	"cordon/internal/store"
)

// Options are the parts that the service runs on.
type Options struct {
	Engine  engine.Engine
	Store   *store.Store
	DB      *sql.DB
	Network hostnet.Network
	Log     *slog.Logger
	Metrics *metrics.Set
	Capacity
}

// Sandboxes is the set of sandboxes. An error that is the request's doing is an *api.Error.
type Sandboxes struct {
	Options
	records    records
	registries registries
	spares     spares
	// booting bounds the boots in progress, which would otherwise all be late together.
	booting chan struct{}
	// ctx ends when the service begins to stop.
	ctx  context.Context
	stop context.CancelCauseFunc
	work sync.WaitGroup

	mu sync.Mutex
	// held has every sandbox from its admission until all of it is freed.
	held map[string]*box
}

var errStopping = api.Errorf(api.Unavailable, "the service is stopping")

// Open marks as deleted the sandboxes that died with an earlier run, and sweeps up after them.
func Open(options Options) (*Sandboxes, error) {
	s := &Sandboxes{
		Options: options, records: records{options.DB},
		booting: make(chan struct{}, 2*runtime.NumCPU()), held: map[string]*box{},
		spares: spares{taken: make(chan struct{}, 1)},
	}
	if err := s.records.endAll("the service was killed"); err != nil {
		return nil, fmt.Errorf("reading the service's state: %w", err)
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.Metrics.NewGauge("cordon_sandboxes", func() float64 { return float64(s.Count()) })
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
	s.warnIf(s.records.prune(), "could not prune old records")
}

func (s *Sandboxes) warnIf(err error, what string, details ...any) {
	if err != nil {
		s.Log.Warn(what, append(details, "error", err)...)
	}
}

// Close deletes every sandbox, and refuses new ones.
func (s *Sandboxes) Close() {
	s.mu.Lock()
	s.stop(errStopping)
	s.mu.Unlock()
	s.work.Wait()
}

// Count is the number of sandboxes, those that are starting or ending included.
func (s *Sandboxes) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}

func (s *Sandboxes) all() []*box {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.held))
}

// holder returns the sandbox that has an ID or a name, in any state. The caller holds s.mu.
func (s *Sandboxes) holder(ref string) *box {
	if b := s.held[ref]; b != nil || ref == "" {
		return b
	}
	for _, b := range s.held {
		if b.name == ref {
			return b
		}
	}
	return nil
}

// find returns the running sandbox that has an ID or a name.
func (s *Sandboxes) find(ctx context.Context, ref string) (*box, error) {
	s.mu.Lock()
	b := s.holder(ref)
	s.mu.Unlock()
	var last api.Sandbox
	if b != nil {
		if last = b.describe(); last.Status == api.Running {
			return b, nil
		}
	} else {
		last, _ = s.records.last(ctx, ref)
	}
	if last.Status == api.Deleted {
		return nil, api.Errorf(api.NotFound, "the sandbox %s is deleted: %s", ref, last.Reason)
	}
	return nil, api.Errorf(api.NotFound, "there is no sandbox %.200q", ref)
}

// Get describes a running sandbox. Like every call but KeepAlive, it leaves the deadline alone.
func (s *Sandboxes) Get(ctx context.Context, ref string) (api.Sandbox, error) {
	b, err := s.find(ctx, ref)
	if err != nil {
		return api.Sandbox{}, err
	}
	return b.describe(), nil
}

// List returns, oldest first, the sandboxes that have every label, each given as
// KEY or KEY=VALUE. An empty status means all but the deleted.
func (s *Sandboxes) List(ctx context.Context, status api.Status, labels []string) (list api.List[api.Sandbox], err error) {
	if list.Items = []api.Sandbox{}; status == api.Deleted {
		list.Items, err = s.records.deleted(ctx)
	} else {
		for _, b := range s.all() {
			if info := b.describe(); info.Status == cmp.Or(status, api.Running) {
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
	slices.SortFunc(list.Items, func(a, b api.Sandbox) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list, err
}
