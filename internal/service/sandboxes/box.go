package sandboxes

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/api"
	"cordon/internal/host/retry"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/guest"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/wire"
	"cordon/internal/service/keys"
)

var likeAnID = regexp.MustCompile(`^sbx[a-z2-7]{17}$`)

var fitName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

func newID() string { return "sbx" + strings.ToLower(rand.Text()[:17]) }

// maxCalls bounds the commands and transfers that one sandbox has at once.
const maxCalls = 256

// grant is what a sandbox keeps across a pause, in the service's memory alone.
type grant struct {
	secrets secrets
	// owner is the key whose share it takes.
	owner *keys.Key
}

// box is a sandbox with what the service knows about it.
type box struct {
	// engine is nil for a sandbox that was adopted from a check.
	engine engine.Engine
	// These are set before any request can find it.
	id, name  string
	memoryMiB int64
	sandbox   *sandbox.Sandbox
	image     *image.Image
	user      string
	mounts    []*mount
	// env is the creator's, and may be secret; defaults are cordon's and give way to it.
	env, defaults map[string]string
	timeout, idle time.Duration
	// thisTime, if not zero, takes the place of timeout for this start alone.
	thisTime time.Duration
	grant
	// startsUp, if not nil, is the template whose start command has yet to be run.
	startsUp *built
	// adopted says that it is a check's.
	adopted, pauseFilesOnly bool
	// earlier is the network log from before its last pause.
	earlier api.List[api.Request]
	service *Sandboxes
	// ctx ends when the sandbox is to be deleted, and gone closes once it has been.
	ctx    context.Context
	cancel context.CancelFunc
	gone   chan struct{}
	// started closes once it runs. For one that fails to start, only gone does.
	started chan struct{}
	// leak is why not all of it could be removed, and unstored why its volumes lack
	// its last changes. They are set before gone closes.
	leak, unstored error
	output         output

	mu    sync.Mutex
	state state
	// info has no status until the sandbox has started.
	info              api.Sandbox
	egress            egress
	deadline, idleEnd time.Time
	alarm             *time.Timer
	calls, commands   int
	// saveDone closes when the last seizing ends.
	saveDone chan struct{}
	// frozen is set from the start of a capture to the thaw, and stored once that has stored the volumes.
	frozen, stored atomic.Bool
	// failedPauses counts those at its deadline.
	failedPauses int
	running      map[int]*Command
}

func (b *box) describe() api.Sandbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.info
}

// watch sees a sandbox from its start to its last trace.
func (s *Sandboxes) watch(b *box) {
	defer s.release(b)
	defer context.AfterFunc(s.ctx, func() {
		b.awaitSaving()
		if b.describe().OnTimeout == "pause" {
			s.warnIf(s.pauseUnasked(b), "could not pause a sandbox", "sandbox", b.id)
		}
		b.end("the service stopped")
	})()
	go func() { b.end(deathOf(b.sandbox.Wait())) }()
	if len(b.mounts) > 0 {
		s.work.Go(func() { s.syncVolumes(b) })
	}
	<-b.ctx.Done()
	b.awaitSaving() // Which decides whether it is paused or deleted.
	b.mu.Lock()
	b.setAlarm()
	b.mu.Unlock()

	b.unstored = b.storeLast()
	if b.unstored != nil {
		b.mu.Lock()
		b.info.Reason += "; " + plain.Line(b.unstored.Error(), 500)
		b.mu.Unlock()
	}
	b.leak = b.free()
	s.warnIf(b.leak, "could not remove all of a sandbox", "sandbox", b.id)
	info := b.describe()
	s.warnIf(s.index.records.put(info, new(b.requests())), "could not record the end of a sandbox", "sandbox", b.id)
	s.Log.Info("sandbox "+string(info.Status), "sandbox", b.id, "reason", info.Reason)
	s.Metrics.GetOrCreateCounter("cordon_sandboxes_" + string(info.Status) + "_total").Inc()
}

func deathOf(cause error) string {
	if hit, ok := errors.AsType[*sandbox.LimitError](cause); ok {
		return "it " + hit.Error()
	}
	return plain.Line(cause.Error(), 500)
}

// free tries for about a second. Whatever is left then is the next sweep's.
func (b *box) free() error {
	if b.image != nil {
		defer b.image.Close()
	}
	if b.sandbox == nil {
		return nil
	}
	return retry.Backoff{First: 50 * time.Millisecond, Longest: time.Second, For: time.Second}.Do(context.Background(), b.sandbox.Delete)
}

// Delete returns once the sandbox's processes and files are gone.
func (s *Sandboxes) Delete(ctx context.Context, ref string) (api.Sandbox, error) {
	const reason = "it was deleted on request"
	if info, was, err := s.deletePaused(ctx, ref, reason); was || err != nil {
		return info, err
	}
	b, err := s.index.find(ctx, ref)
	if api.Is(err, api.Conflict) || (err == nil && !b.remove(reason)) {
		return s.Delete(ctx, ref) // It was paused just now.
	} else if err != nil {
		return api.Sandbox{}, err
	}
	<-b.gone
	if b.leak != nil {
		return api.Sandbox{}, api.Errorf(api.Internal, "the sandbox %s has ended, but not all of it could be removed; the service will keep trying: %v", b.id, b.leak)
	} else if b.unstored != nil {
		return api.Sandbox{}, api.Errorf(api.AsError(b.unstored).Code, "the sandbox %s is deleted, but %v", b.id, b.unstored)
	}
	return b.describe(), nil
}

// explain turns what came of a call to the guest into the service's answer.
func (b *box) explain(err error) error {
	refusal, refused := errors.AsType[*guest.RefusedError](err)
	hit, limited := errors.AsType[*sandbox.LimitError](err)
	switch {
	case err == nil:
		return nil
	case refused && refusal.Fault == wire.Missing:
		return api.Errorf(api.NotFound, "%s", plain.Line(refusal.Message, 500))
	case refused && refusal.Fault == wire.Unfit:
		return api.Errorf(api.Invalid, "%s", plain.Line(refusal.Message, 500))
	case limited && hit.Limit == report.LimitDisk && len(b.mounts) > 0:
		return api.Errorf(api.DiskFull, "the sandbox's disk (disk_mib) or the volume (size_mib) is full")
	case limited && hit.Limit == report.LimitDisk:
		return api.Errorf(api.DiskFull, "the sandbox's disk is full (disk_mib)")
	case errors.Is(err, wire.ErrTooLong):
		return api.Errorf(api.TooLarge, "cmd, args and env: %v", err)
	case limited:
		b.end(deathOf(err))
	}
	if info := b.describe(); info.Status == api.Deleted {
		return api.Errorf(api.Conflict, "the sandbox %s was deleted meanwhile: %s", b.id, info.Reason)
	} else if info.Status == api.Paused {
		return api.Errorf(api.Conflict, "the sandbox %s was paused meanwhile; a command goes on in the background when it resumes", b.id)
	}
	return err
}
