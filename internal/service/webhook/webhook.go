// Package webhook checks the pull requests that a forge's events name, and publishes the results.
//
// It trusts the configured forges' APIs. It reads no event before its signature holds, and then takes from it
// only which request to look at: the forge says where that one points now. So events may come late, twice or
// out of order. Every step is recorded before it is taken, and may be taken again after a crash.
package webhook

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"cordon/internal/api"
	"cordon/internal/forge"
	"cordon/internal/report/publish"
	"cordon/internal/sandbox/engine"
)

// Checks is the queue.
type Checks interface {
	Submit(id, repository string, req api.CreateCheck) (api.Check, error)
	Get(id string) (api.Check, error)
	Wait(ctx context.Context, id string) (api.Check, error)
	Cancel(ctx context.Context, id string) (api.Check, error)
	Release(id string) error
}

// Config describes the webhooks of a service.
type Config struct {
	Sites []Site
	// Publish has the forges' addresses and tokens, and the status's name. Its Link is the service's public address.
	Publish publish.Options
	// App, if not nil, takes the place of GitHub's token.
	App *forge.App
	// Check is what every check is asked for with, but for its target, head and base.
	Check api.CreateCheck
	// Engine is named in the report of a check that made none.
	Engine  engine.Engine
	Checks  Checks
	DB      *sql.DB
	Log     *slog.Logger
	Metrics *metrics.Set

	// beat is the unit of every wait. Tests shorten it from a second.
	beat time.Duration
}

// Hooks takes events, and sees each through to its published result. No two may be open on one database.
type Hooks struct {
	config   Config
	stopping context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
	// wakeups tells a forge's loop that a request may be due.
	wakeups map[forge.Kind]chan struct{}
	// large has a value for each large event that is being received.
	large chan struct{}

	mu      sync.Mutex
	watched map[watch]bool
	// limited says until when an owner's rate limit is used up.
	limited map[string]time.Time
}

// Open takes up what the last service left.
func Open(config Config) (*Hooks, error) {
	if config.beat == 0 {
		config.beat = time.Second
	}
	h := &Hooks{config: config, wakeups: map[forge.Kind]chan struct{}{}, watched: map[watch]bool{}, limited: map[string]time.Time{}}
	h.large = make(chan struct{}, largeAtOnce)
	if _, err := config.DB.Exec(`UPDATE hook_pulls SET due_at = min(due_at, ?) WHERE due_at IS NOT NULL`, time.Now().UnixMilli()); err != nil {
		return nil, fmt.Errorf("taking up the webhooks' work: %w", err)
	}
	h.stopping, h.stop = context.WithCancel(context.Background())
	for _, site := range config.Sites {
		h.wakeups[site.Kind] = make(chan struct{}, 1)
		h.gauge("cordon_hook_pulls_unfinished", site.Kind, 0)
		h.gauge("cordon_hook_pulls_stalled", site.Kind, 1)
	}
	for _, site := range config.Sites {
		h.workers.Go(func() { h.serve(site) })
		h.workers.Go(func() { h.keepUp(site) })
	}
	h.workers.Go(func() {
		for h.prune(time.Now()); h.sleep(time.Hour); {
			h.prune(time.Now())
		}
	})
	return h, nil
}

// Close returns once nothing is under way. An event that comes later is stored for the next Open.
func (h *Hooks) Close() {
	h.stop()
	h.workers.Wait()
}

// ReadToken gives the fetch of a webhook's check a token that reads its repository and no other. Only an
// app can make one, so it is otherwise empty. An *api.Error is final; any other may pass.
func (h *Hooks) ReadToken(ctx context.Context, target string) (string, error) {
	ref, ok := forge.Parse(target)
	if !ok || ref.Kind != forge.GitHub || h.config.App == nil || !h.config.Publish.Forge.Hosts(ref) {
		return "", nil
	}
	if until := h.limitedUntil(ref); !until.IsZero() {
		return "", fmt.Errorf("GitHub's rate limit is used up until %s", until.UTC().Format(time.TimeOnly))
	}
	token, err := h.config.App.Token(ctx, ref.Project, forge.Fetch)
	h.noteRateLimit(ref, err)
	if forge.Refused(err) {
		return "", api.Errorf(api.Upstream, "%v", err)
	}
	return token, err
}

// sleep is false if the service stops first.
func (h *Hooks) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-h.stopping.Done():
		return false
	}
}

func (h *Hooks) count(name string, kind forge.Kind, outcome string) {
	h.config.Metrics.GetOrCreateCounter(fmt.Sprintf(`%s{forge=%q,outcome=%q}`, name, kind, outcome)).Inc()
}

func (h *Hooks) gauge(name string, kind forge.Kind, failures int) {
	h.config.Metrics.NewGauge(fmt.Sprintf(`%s{forge=%q}`, name, kind), func() (n float64) {
		_ = h.config.DB.QueryRow(`SELECT count(*) FROM hook_pulls WHERE forge = ? AND due_at IS NOT NULL AND failures >= ?`, kind.String(), failures).Scan(&n)
		return n
	})
}
