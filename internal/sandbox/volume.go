package sandbox

import (
	"context"
	"fmt"
	"io"
	"time"

	"cordon/internal/sandbox/wire"
)

// Disk returns a way to call the agent about one of Config.Disks. owner is as in
// Command.User. A call may fail and leave the sandbox running, but one that takes
// longer than the whole disk should ends it, or a guest could put off its own end.
func (s *Sandbox) Disk(path, owner string, readOnly bool) func(wire.VolumeOp, func(io.Writer) error, io.Writer) (wire.Reply, error) {
	limit := agentTimeout
	for _, disk := range s.config.Disks {
		if disk.Path == path {
			limit += time.Duration(disk.MiB) * time.Second / 4
		}
	}
	return func(op wire.VolumeOp, input func(io.Writer) error, output io.Writer) (wire.Reply, error) {
		s.saving.RLock()
		defer s.saving.RUnlock()
		late := time.AfterFunc(limit, s.machine.Destroy)
		reply, err := s.ask(context.Background(), wire.Request{Volume: &wire.Volume{Op: op, Path: path, Owner: s.user(owner), ReadOnly: readOnly}}, input, output)
		if !late.Stop() {
			err = fmt.Errorf("the guest did not answer within %v", limit)
		}
		return reply, err
	}
}
