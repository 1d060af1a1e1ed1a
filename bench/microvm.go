//go:build linux

package main

import (
	"errors"
	"time"

	"cordon/internal/api"
)

// started is the time until a sandbox takes commands.
const started = "start"

// microVMRows are emulated on every machine, so that they compare like with like.
func (b *bench) microVMRows() []row {
	saved, cold := b.startVM("saved machine"), b.startVM("cold boot", "--cold-boot")
	return []row{
		{name: "microvm", title: "Start a microVM", subject: saved, against: cold, quantity: started, target: target{atMost, 0.25}},
		{name: "microvm-true", title: "Create a microVM and run `true`", subject: saved, against: cold},
		{name: "microvm-gvisor", title: "Create a microVM and run `true`", subject: saved, against: b.create(0), unlike: true},
	}
}

func (b *bench) startVM(name string, flags ...string) *side {
	return &side{name: name, prepare: func() (trial, error) {
		s, err := b.serve(0, append(flags, "--engine", "microvm", "--accel", "tcg")...)
		if err != nil {
			return nil, err
		}
		return warmed(func() (sample, error) {
			start := time.Now()
			box, err := s.Create(b.ctx, api.CreateSandbox{})
			if err != nil {
				return sample{}, err
			}
			ready := time.Since(start)
			_, err = s.run(box.ID, api.Exec{Cmd: "true"})
			whole := timed(time.Since(start))
			whole.values[started] = milliseconds(ready)
			_, deleting := s.Delete(b.ctx, box.ID)
			return whole, errors.Join(err, deleting)
		})
	}}
}
