package sandbox

import (
	"context"
	"io"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/wire"
)

// Plant is Unpack for files that must replace none: whatever is there already stays.
func (s *Sandbox) Plant(ctx context.Context, dir string, write func(io.Writer) error) error {
	_, err := s.call(ctx, wire.Request{Unpack: &wire.Unpack{Dir: dir, Owner: s.config.Image.User, Beneath: true}}, write, io.Discard)
	return err
}

// DrainReads returns the reads of Config.Watched since the last call. observed is
// false if the engine cannot see them.
func (s *Sandbox) DrainReads() (reads engine.Reads, observed bool) {
	watcher, observed := s.machine.(engine.Watcher)
	if observed {
		reads = watcher.DrainReads()
	}
	return reads, observed
}
