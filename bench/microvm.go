//go:build linux

package main

import (
	"time"

	"cordon/internal/api"
)

// microVMRows are emulated on every machine, so that they compare like with like.
func (b *bench) microVMRows() []row {
	saved := b.startVM("saved machine")
	return []row{
		{name: "microvm", title: "Create a microVM and run `true`", subject: saved, against: b.startVM("cold boot", "--cold-boot"), target: target{atMost, 0.25}},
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
			id, err := s.start(api.CreateSandbox{})
			took := time.Since(start)
			if err == nil {
				_, err = s.Delete(b.ctx, id)
			}
			return timed(took), err
		})
	}}
}
