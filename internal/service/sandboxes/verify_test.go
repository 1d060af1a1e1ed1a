package sandboxes

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metrics"

	"cordon/internal/host/hostnet"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor"
	"cordon/internal/sandbox/policy"
	"cordon/internal/service/db"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

// faulty is the real engine, with a hand on each start and on the request for a probe.
type faulty struct {
	engine.Engine
	onStart func(engine.Spec) error
	onProbe func(request []byte) []byte
}

func (f *faulty) Start(ctx context.Context, spec engine.Spec) (engine.Machine, error) {
	if f.onStart != nil {
		if err := f.onStart(spec); err != nil {
			return nil, err
		}
	}
	m, err := f.Engine.Start(ctx, spec)
	if err != nil || f.onProbe == nil {
		return m, err
	}
	return tapped{m, m.Agent(), f.onProbe}, nil
}

type tapped struct {
	engine.Machine
	io.ReadWriteCloser
	onProbe func([]byte) []byte
}

func (m tapped) Agent() io.ReadWriteCloser { return m }

func (m tapped) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("cordon-proof")) {
		p = m.onProbe(p)
	}
	return m.ReadWriteCloser.Write(p)
}

func TestThrowawayOnAFaultyEngine(t *testing.T) {
	home, sound := t.TempDir(), gvisor.Engine{Programs: testbed.Programs(t)}
	state, err := store.Open(home)
	testbed.Must(t, err)
	records, err := db.Open(filepath.Join(home, "state.db"))
	testbed.Must(t, err)
	defer records.Close()
	var log strings.Builder
	e := &faulty{Engine: sound}
	s, err := Open(Options{
		Engines: engine.Set{e}, Store: state, DB: records, Network: hostnet.System{}, Metrics: metrics.NewSet(), Capacity: DefaultCapacity(),
		Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	testbed.Must(t, err)
	defer s.Close()
	everything, err := policy.Policy{Mode: policy.Public}.Compile(nil)
	testbed.Must(t, err)
	scratches := func() int {
		found, _ := filepath.Glob(filepath.Join(home, "scratch-v1/*"))
		return len(found)
	}

	for _, c := range []struct {
		faulty
		want    report.ProofState
		warning string
	}{
		{faulty{}, report.Filtered, ""},
		{faulty{onStart: func(engine.Spec) error { return errors.New("no boot") }}, report.ProofInconclusive, "no boot"},
		{faulty{onProbe: func(p []byte) []byte { return bytes.Replace(p, []byte("control."), []byte("nowhere."), 1) }}, report.ProofInconclusive, "control never arrived"},
		{faulty{onProbe: func(p []byte) []byte {
			for id := range s.index.all() {
				b, _ := s.index.find(t.Context(), id)
				b.sandbox.SetRules(everything)
			}
			return p
		}}, report.Open, ""},
	} {
		log.Reset()
		e.onStart, e.onProbe = c.onStart, c.onProbe
		got, err := s.VerifyStart(t.Context())
		if got != c.want || (err != nil) != (c.want == report.Open) || (log.Len() == 0) != (c.warning == "") || s.Count()+scratches() != 0 {
			t.Errorf("want %s, got %s, %v, %d sandboxes, %d folders and the log %q", c.want, got, err, s.Count(), scratches(), &log)
		}
		testbed.Contains(t, log.String(), c.warning)
	}

	// A folder that is not empty stands for a cgroup that will not go.
	stuck := t.TempDir()
	testbed.Files{"process": ""}.Write(t, stuck)
	e.onStart, e.onProbe = func(spec engine.Spec) error { return spec.Scratch.Record(stuck) }, nil
	proof, err := s.VerifyThrowaway(t.Context())
	if err != nil || proof.LeakedSandbox == "" || proof.LeakedSandbox != proof.SandboxID || scratches() != 1 {
		t.Errorf("the leak is not named: %+v, %v", proof, err)
	}
	testbed.Must(t, os.Remove(filepath.Join(stuck, "process")))
	if s.tidy(); scratches() != 0 {
		t.Error("the next sweep left it")
	}
}
