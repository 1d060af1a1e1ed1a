package rest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/api"
	"cordon/internal/sandbox/engine"
	"cordon/internal/service/sandboxes"
	"cordon/internal/testbed"
)

// noting is the real engine, with a list of the cgroups that it has made.
type noting struct {
	engine.Engine
	cgroups sync.Map
}

type notingScratch struct {
	engine.Scratch
	cgroups *sync.Map
}

func (n *noting) Start(ctx context.Context, spec engine.Spec) (engine.Machine, error) {
	spec.Scratch = notingScratch{spec.Scratch, &n.cgroups}
	return n.Engine.Start(ctx, spec)
}

func (s notingScratch) Record(cgroup string) error {
	s.cgroups.Store(cgroup, nil)
	return s.Scratch.Record(cgroup)
}

// holdings counts what the service could leave behind.
type holdings struct{ Processes, Descriptors, Goroutines, Cgroups, Files int }

func (r *rig) holdings(e *noting) (h holdings) {
	r.transport.CloseIdleConnections()
	for _, path := range sure(filepath.Glob("/proc/[0-9]*")) {
		status, _ := os.ReadFile(path + "/status")
		line, _ := os.ReadFile(path + "/cmdline")
		if bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) || bytes.Contains(line, []byte(r.home)) {
			h.Processes++
		}
	}
	for path := range e.cgroups.Range {
		if errOf(os.Stat(path.(string))) == nil {
			h.Cgroups++
		}
	}
	testbed.Must(r.t, filepath.WalkDir(os.TempDir(), func(string, fs.DirEntry, error) error { h.Files++; return nil }))
	h.Descriptors, h.Goroutines = len(sure(os.ReadDir("/proc/self/fd"))), runtime.NumGoroutine()
	return h
}

// leakless runs load, and fails if the service then holds more than it did before.
func leakless(b *testing.B, load func(r *rig, use func() (id string))) {
	e := new(noting)
	r := newRig(b, func(o *sandboxes.Options) { e.Engine, o.Engines[0] = o.Engines[0], e })
	use := func() string {
		id := sure(r.Create(b.Context(), api.CreateSandbox{MemoryMiB: 256})).ID
		same(b, "output", sure(r.Exec(b.Context(), id, api.Exec{Cmd: "echo " + id})).Stdout, id+"\n")
		return id
	}
	sure(r.Delete(b.Context(), use())) // The first makes what all of them share.
	r.transport.CloseIdleConnections()
	time.Sleep(time.Second)
	before := r.holdings(e)
	load(r, use)
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if after := r.holdings(e); after == before {
			return
		} else if time.Since(began) > 10*time.Second {
			b.Fatalf("it held %+v, and now holds %+v", before, after)
		}
	}
}

func BenchmarkCycle(b *testing.B) {
	leakless(b, func(r *rig, use func() string) {
		for b.Loop() {
			sure(r.Delete(b.Context(), use()))
		}
	})
}

func BenchmarkFiftyAtOnce(b *testing.B) {
	leakless(b, func(r *rig, use func() string) {
		for b.Loop() {
			var callers sync.WaitGroup
			for range 50 {
				callers.Go(func() { use() })
			}
			callers.Wait()
			all := r.listed("")
			same(b, "sandboxes", len(all), 50)
			for _, id := range all {
				callers.Go(func() {
					same(b, "still there", r.sh(id, "echo yes"), "yes")
					sure(r.Delete(b.Context(), id))
				})
			}
			callers.Wait()
		}
	})
}

// BenchmarkFlatMemory moves 1 GiB each way, and reports how far the resident
// memory of the service and its client, which share this process, rose meanwhile.
func BenchmarkFlatMemory(b *testing.B) {
	const size, allowedMiB = 1 << 30, 64
	r, ctx := newRig(b), b.Context()
	r.Client = r.Through(r.transport)
	id := r.create(api.CreateSandbox{NoDeadline: true})
	peakMiB := func() (mib float64) {
		_, rest, _ := strings.Cut(string(sure(os.ReadFile("/proc/self/status"))), "VmHWM:")
		sure(fmt.Sscan(rest, &mib))
		return mib / 1024
	}
	measure := func(name string, move func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			debug.FreeOSMemory()
			testbed.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // The peak starts anew.
			before := peakMiB()
			for b.SetBytes(size); b.Loop(); {
				move(b)
			}
			if b.ReportMetric(peakMiB()-before, "MiB-risen"); peakMiB()-before > allowedMiB {
				b.Errorf("memory rose from %.0f to %.0f MiB", before, peakMiB())
			}
		})
	}
	measure("file", func(b *testing.B) {
		sure(r.At(id, "large").WriteFile(ctx, io.LimitReader(rand.NewChaCha8([32]byte{}), size)))
		body := sure(r.At(id, "large").ReadFile(ctx))
		defer body.Close()
		same(b, "bytes", sure(io.Copy(io.Discard, body)), size)
	})
	endless := shell(fmt.Sprint("yes | head -c ", size))
	measure("exec", func(b *testing.B) { same(b, "truncated", sure(r.Exec(ctx, id, endless.Exec)).Truncated, true) })
	measure("stream", func(b *testing.B) {
		same(b, "exit code", sure(r.Stream(ctx, id, endless, nil, io.Discard, io.Discard)).ExitCode, 0)
	})
}
