package sandboxes

import (
	"context"
	"slices"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/check/settings"
)

const (
	// spareLife bounds how stale a spare's copy of the host's certificates and toolchains can be.
	spareLife = 10 * time.Minute
	// spareDelay lets the request that took a spare run its first command before the next one boots.
	spareDelay = 100 * time.Millisecond
)

// spares are booted sandboxes of the default kind. One has run nothing, has no
// network, and is handed out once.
type spares struct {
	mu    sync.Mutex
	ready []spare
	taken chan struct{}
}

type spare struct {
	*box
	// version is the image's when it booted.
	version string
	born    time.Time
	// dead closes if its machine ends.
	dead chan struct{}
}

func (p spare) fresh() bool {
	select {
	case <-p.dead:
		return false
	default:
		return time.Since(p.born) < spareLife && p.image.Version() == p.version
	}
}

// takeSpare gives b a booted sandbox, if there is one of its kind.
func (m *machines) takeSpare(b *box) bool {
	m.spares.mu.Lock()
	defer m.spares.mu.Unlock()
	i := slices.IndexFunc(m.spares.ready, func(p spare) bool {
		return b.info.Template == settings.BaseImage && len(b.info.Volumes) == 0 && p.limits() == b.limits() &&
			p.engine.Name() == b.engine.Name() && p.fresh()
	})
	if i < 0 {
		return false
	}
	b.sandbox, b.image = m.spares.ready[i].sandbox, m.spares.ready[i].image
	m.spares.ready = slices.Delete(m.spares.ready, i, i+1)
	select {
	case m.spares.taken <- struct{}{}:
	default:
	}
	return true
}

// KeepSpares keeps a number of sandboxes booted until the service stops.
func (s *Sandboxes) KeepSpares(number int) {
	s.Metrics.NewGauge("cordon_spares", func() float64 { return float64(s.machines.dropSpares(func(spare) bool { return false })) })
	s.work.Go(func() {
		defer s.machines.dropSpares(func(spare) bool { return true })
		for s.ctx.Err() == nil {
			if s.machines.dropSpares(func(p spare) bool { return !p.fresh() }) < number && hostMemoryMiB("MemAvailable") > 2*reserveMiB && s.machines.addSpare(s.ctx) {
				continue
			}
			select {
			case <-s.machines.spares.taken:
				time.Sleep(spareDelay)
			case <-time.After(time.Minute):
			case <-s.ctx.Done():
			}
		}
	})
}

func (m *machines) addSpare(ctx context.Context) bool {
	p := spare{box: newBox(api.CreateSandbox{MemoryMiB: m.defaultMemoryMiB()}), born: time.Now(), dead: make(chan struct{})}
	p.engine = m.Engines[0]
	var err error
	p.image, err = m.loadImage(ctx, settings.BaseImage)
	if err == nil {
		p.version, err = p.image.Version(), m.boot(ctx, p.box)
	}
	if err != nil {
		m.Log.Debug("could not boot a spare", "error", err) // A request that meets the same error reports it.
		return false
	}
	go func() {
		defer close(p.dead)
		_ = p.sandbox.Wait()
	}()
	m.spares.mu.Lock()
	defer m.spares.mu.Unlock()
	m.spares.ready = append(m.spares.ready, p)
	return true
}

// dropSpares deletes those that match, and counts the rest.
func (m *machines) dropSpares(match func(spare) bool) int {
	var dropped []spare
	m.spares.mu.Lock()
	m.spares.ready = slices.DeleteFunc(m.spares.ready, func(p spare) bool {
		if match(p) {
			dropped = append(dropped, p)
		}
		return len(dropped) > 0 && dropped[len(dropped)-1] == p
	})
	left := len(m.spares.ready)
	m.spares.mu.Unlock()
	for _, p := range dropped {
		m.warnIf(p.free(), "could not remove a spare")
	}
	return left
}
