package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

func save(t *testing.T, s *Sandbox) (string, State) {
	t.Helper()
	dir := t.TempDir()
	testbed.Must(t, s.Freeze(t.Context()))
	state, err := s.Save(t.Context(), dir, Parts{Files: true, Memory: true})
	testbed.Must(t, errors.Join(err, s.Thaw(t.Context())))
	return dir, state
}

func restore(t *testing.T, config Config, dir string, state State) (*Sandbox, error) {
	t.Helper()
	s, lost, err := Restore(t.Context(), config, dir, state)
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, s.Delete()) })
	return s, lost
}

// converse returns a function that sends a line to a process and returns its answer.
func converse(t *testing.T, begin func(Command) (*Process, error), line string) (*Process, func(string) string) {
	t.Helper()
	r, w := io.Pipe()
	p, err := begin(Command{Line: line, Input: true, Output: w})
	testbed.Must(t, err)
	go func() {
		_, _ = p.Wait()
		_ = w.Close()
	}()
	answers := bufio.NewReader(r)
	return p, func(line string) string {
		fmt.Fprintln(p, line)
		answer, _ := answers.ReadString('\n')
		return strings.TrimSpace(answer)
	}
}

type upgraded struct{ engine.Engine }

func (upgraded) Build() (string, error) { return "another", nil }

func TestSaveAndRestore(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		config.Keep, config.Disks = t.TempDir(), []engine.Disk{{Path: "/data", MiB: 1}}
		host := testbed.Listen(t, false)
		allowed := policy.Policy{Mode: policy.Allowlist, Allow: []string{fmt.Sprintf("%s:%d", testbed.PublicName, host.TCP)}}
		s := create(t, config)
		testbed.Must(t, s.SetEgress(allowed))
		want(t, s, "echo a >a; echo b >/tmp/b; echo c >/data/c; head -c 2M /dev/zero >/data/big 2>/dev/null || echo bounded", "bounded")
		p, ask := converse(t, s.Start, `while read -r line; do eval "$line"; done`)
		ask("secret=kept; address=$(getent ahostsv4 " + testbed.PublicName + " | head -1 | cut -d' ' -f1); echo")
		// Output that is on its way must not confuse the copy.
		flood, err := s.Start(Command{Line: "yes", Output: io.Discard})
		testbed.Must(t, err)
		go flood.Wait() //nolint:errcheck // It ends with the sandbox.
		dir, state := save(t, s)
		flood.Kill()
		if got := ask("echo $secret; secret=changed; rm a"); got != "kept" {
			t.Errorf("the saved sandbox did not go on: %q", got)
		}

		random := map[string]bool{}
		for range 2 {
			twin, lost := restore(t, config, dir, state)
			testbed.Must(t, errors.Join(lost, twin.SetEgress(allowed)))
			_, ask := converse(t, func(c Command) (*Process, error) { return twin.Attach(p.ID(), c) }, "")
			before := time.Now().Unix()
			testbed.Must(t, twin.Thaw(t.Context()))
			if got := ask(fmt.Sprintf("echo $secret $(cat a /data/c) $(curl -s $address:%d)", host.TCP)); got != "kept a c reached" {
				t.Errorf("the copy says %q", got)
			}
			if now, _ := strconv.ParseInt(ask("date +%s"), 10, 64); now < before || now > time.Now().Unix() {
				t.Errorf("the copy's time is %d, and the host's was %d", now, before)
			}
			random[ask("head -c 16 /dev/urandom | cksum")] = true
			testbed.Must(t, twin.Delete())
		}
		if len(random) != 2 {
			t.Errorf("the copies share their randomness: %v", random)
		}

		config.Engine = upgraded{config.Engine}
		later, lost := restore(t, config, dir, state)
		if !errors.Is(lost, ErrStale) {
			t.Errorf("after an upgrade: %v", lost)
		}
		want(t, later, "cat a /tmp/b; pgrep yes; echo d >d; rm a", "a\nb")
		testbed.Must(t, os.RemoveAll(dir))
		dir, state = save(t, later)
		testbed.Must(t, os.Truncate(filepath.Join(dir, memoryPrefix+state.Memory[0]), 10))
		last, lost := restore(t, config, dir, state)
		if want(t, last, "cat * /tmp/b", "d\nb"); lost == nil {
			t.Error("a damaged memory image passed for restored")
		}
	})
}

func TestACopyStartsAfterADeepChangeOnTheHost(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		host, dir := t.TempDir(), t.TempDir()
		testbed.Files{"tool/a/b/old": "old"}.Write(t, host)
		config.Keep, config.Image.Root.Binds = t.TempDir(), append(config.Image.Root.Binds, engine.Bind{Host: host + "/tool", Guest: "/opt/tool"})
		s := create(t, config)
		want(t, s, "cp /opt/tool/a/b/old .", "")
		testbed.Files{"tool/a/b/new": "new"}.Write(t, host)
		testbed.Must(t, s.Freeze(t.Context()))
		state, err := s.Save(t.Context(), dir, Parts{Memory: true})
		testbed.Must(t, err)
		twin, _ := restore(t, config, dir, state)
		want(t, twin, "cat old", "old")
	})
}

func TestASavedSandboxCarriesItsImage(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		config.Keep = t.TempDir()
		s := create(t, withImage(t, config, v1.Config{}, testbed.File("own", 0o644, "image\n")))
		want(t, s, "echo written >a", "")
		dir, state := save(t, s)
		testbed.Must(t, os.RemoveAll(filepath.Join(config.Store.Home(), "images-v1")))
		config.Image = nil
		twin, lost := restore(t, config, dir, state)
		testbed.Must(t, lost)
		want(t, twin, "cat /own a", "image\nwritten")
	})
}

func TestSavingTakesNoneOfTheSandboxsMemory(t *testing.T) {
	eachEngine(t, func(t *testing.T, config Config) {
		config.Keep, config.Limits.MemoryMiB = t.TempDir(), 256
		s := create(t, config)
		want(t, s, "head -c 190M /dev/urandom >/dev/shm/a", "")
		dir, state := save(t, s)
		twin, lost := restore(t, config, dir, state)
		testbed.Must(t, lost)
		want(t, twin, "wc -c </dev/shm/a; cksum /dev/shm/a >/dev/null", "199229440")
	})
}
