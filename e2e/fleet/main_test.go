// Package fleet tests a service and its workers, as built, with Temporal's real server.
package fleet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/check/settings"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

var must = testbed.Must

const key = "the-key-of-the-fleet"

var equal = testbed.Equal

var waitUntil = testbed.Eventually

// site is the service's machine, whose addresses stay the same across restarts.
type site struct {
	*testbed.World
	*client.Client
	url, temporal string
}

var lastPort atomic.Int32

// address is free, since the network is the tests' own and the kernel chooses among higher ports.
func address() string { return fmt.Sprint("127.0.0.1:", 7000+10*lastPort.Add(1)) }

func newSite(t *testing.T) *site {
	s := &site{World: testbed.NewWorld(t), url: "http://" + address(), temporal: address()}
	var err error
	s.Client, err = client.New(s.url, key)
	must(t, err)
	return s
}

// process is a program whose log is shown if the test fails.
type process struct {
	*exec.Cmd
	log string
}

func start(w *testbed.World, program string, args ...string) process {
	t := w.T
	t.Helper()
	log, err := os.CreateTemp(w.Dir, "log-")
	must(t, err)
	defer log.Close()
	p := process{w.Command(program, args...), log.Name()}
	p.Stdout, p.Stderr, p.WaitDelay = log, log, 10*time.Second
	p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) }
	must(t, p.Start())
	t.Cleanup(func() {
		if _ = p.Wait(); t.Failed() {
			said := p.said()
			t.Logf("%v:\n%s", args, said[max(0, len(said)-6000):])
		}
	})
	return p
}

func (p process) said() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (p process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (s *site) temporalProgram() string {
	program, err := exec.LookPath("temporal")
	if err != nil {
		if program, err = exec.LookPath(filepath.Join(testbed.Root(s.T), ".tools/temporal/bin/temporal")); err != nil {
			s.T.Fatal("these tests need Temporal's command line; run scripts/temporal.sh")
		}
	}
	return program
}

// startTemporal starts a server that remembers nothing of an earlier one.
func (s *site) startTemporal() process {
	host, port, _ := net.SplitHostPort(s.temporal)
	p := start(s.World, s.temporalProgram(), "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--dynamic-config-value", "matching.enableFairness=true",
		"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1", "--dynamic-config-value", "matching.numTaskqueueWritePartitions=1")
	s.T.Cleanup(p.kill)
	return p
}

// ask runs a command of Temporal's.
func (s *site) ask(args ...string) string {
	s.T.Helper()
	return s.World.Output(s.Command(s.temporalProgram(), append(args, "--address", s.temporal, "--output", "json")...)).Stdout
}

func (s *site) serve(flags ...string) process {
	s.T.Helper()
	p := start(s.World, s.Cordon, append([]string{"serve", "--listen", strings.TrimPrefix(s.url, "http://"), "--api-key", key, "--temporal", s.temporal}, flags...)...)
	waitUntil(s.T, "it serves", func() bool {
		if said := p.said(); strings.Contains(said, "\ncordon: ") || strings.HasPrefix(said, "cordon: ") {
			s.T.Fatal(said)
		}
		_, err := s.Health(s.T.Context())
		return err == nil
	})
	return p
}

// machine makes another machine, which knows the service and Temporal.
func (s *site) machine() *testbed.World {
	w := testbed.NewWorld(s.T)
	w.Setenv("CORDON_URL", s.url)
	w.Setenv("CORDON_API_KEY", key)
	w.Setenv("CORDON_TEMPORAL", s.temporal)
	return w
}

func (s *site) worker(name string, flags ...string) process {
	w := s.machine()
	return start(w, w.Cordon, append([]string{"worker", "--worker-name", name}, flags...)...)
}

// listed is the zero Worker if there is none of that name.
func (s *site) listed(name string) api.Worker {
	all, err := s.Workers.List(s.T.Context())
	must(s.T, err)
	for _, w := range all {
		if w.Name == name {
			return w
		}
	}
	return api.Worker{}
}

func (s *site) queue(req api.CreateCheck) string {
	s.T.Helper()
	req.NoAudit = true
	c, err := s.CreateCheck(s.T.Context(), req)
	must(s.T, err)
	return c.ID
}

func (s *site) check(id string) api.Check {
	s.T.Helper()
	c, err := s.Client.Check(s.T.Context(), id)
	must(s.T, err)
	return c
}

func (s *site) done(id string) api.Check {
	s.T.Helper()
	waitUntil(s.T, "check "+id+" is done", func() bool { return s.check(id).Status == api.CheckDone })
	return s.check(id)
}

// story is how a check ended, and where.
func story(c api.Check) string {
	if c.Error != nil {
		return fmt.Sprintf("%s at attempt %d on %s", c.Error.Code, c.Attempts, c.Worker)
	}
	return fmt.Sprintf("%s at attempt %d on %s", c.Verdict, c.Attempts, c.Worker)
}

// gate holds each check that comes to it, in its install stage, until the test lets it go.
type gate struct {
	t *testing.T
	*net.TCPListener
}

func newGate(t *testing.T) gate {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return gate{t, l}
}

func (g gate) request(target string) api.CreateCheck {
	at := fmt.Sprint("host.cordon.internal:", g.Addr().(*net.TCPAddr).Port)
	return api.CreateCheck{Target: target, Settings: settings.Settings{
		Allow: []string{at}, Install: new("echo before; curl -s http://" + at + "; echo after"), Test: new("true"),
	}}
}

// next waits for a check. Closing the connection lets it go on, and its end closes it.
func (g gate) next() net.Conn {
	g.t.Helper()
	waiting := g.SetDeadline(time.Now().Add(3 * time.Minute))
	conn, err := g.Accept()
	must(g.t, errors.Join(waiting, err))
	return conn
}
