package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const ownerHome = "STORE_TEST_OWNER_HOME"

// TestMain doubles as a process that owns a scratch folder until it is killed.
func TestMain(m *testing.M) {
	home := os.Getenv(ownerHome)
	if home == "" {
		os.Exit(m.Run())
	}
	scratch, err := (&Store{home: home}).NewScratch()
	if err != nil {
		panic(err)
	}
	fmt.Println(scratch.Path())
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = scratch.Remove()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestSweepTakesOnlyFromTheDead(t *testing.T) {
	s := open(t, t.TempDir())
	mine, err := s.NewScratch()
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	owner := exec.CommandContext(t.Context(), self)
	owner.Env = append(os.Environ(), ownerHome+"="+s.Home())
	_, err = owner.StdinPipe()
	must(t, err)
	out, err := owner.StdoutPipe()
	must(t, errors.Join(err, owner.Start()))
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	theirs := strings.TrimSpace(line)

	if must(t, s.Sweep()); !exists(theirs) {
		t.Error("a live owner's folder was swept")
	}
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	// A crash can also come between making a folder and locking it.
	unlocked := filepath.Join(s.scratchRoot(), "unlocked")
	must(t, os.Mkdir(unlocked, 0o700))
	if must(t, s.Sweep()); exists(theirs) || exists(unlocked) || !exists(mine.Path()) {
		t.Errorf("left: dead %v, never locked %v, live %v", exists(theirs), exists(unlocked), exists(mine.Path()))
	}
	if must(t, errors.Join(mine.Remove(), mine.Remove())); exists(mine.Path()) {
		t.Error("Remove left the folder")
	}
}

func TestRecordOutlastsAFailedRemove(t *testing.T) {
	s, groups := open(t, t.TempDir()), t.TempDir()
	busy, bystander := filepath.Join(groups, "busy"), filepath.Join(groups, "by")
	scratch, err := s.NewScratch()
	must(t, err)
	must(t, errors.Join(scratch.Record(filepath.Join(groups, "never-made")), scratch.Record(busy),
		os.MkdirAll(filepath.Join(busy, "child"), 0o700), os.Mkdir(bystander, 0o700)))
	record, err := os.OpenFile(filepath.Join(scratch.Path(), cgroupsFile), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = record.WriteString(bystander)
	must(t, errors.Join(err, record.Close()))

	if err := scratch.Remove(); err == nil || !exists(scratch.Path()) {
		t.Fatalf("with a cgroup that cannot go, Remove gave %v", err)
	}
	must(t, errors.Join(os.Remove(filepath.Join(busy, "child")), s.Sweep()))
	if exists(busy) || exists(scratch.Path()) || !exists(bystander) {
		t.Errorf("left: cgroup %v, folder %v, the cgroup that a cut line names %v", exists(busy), exists(scratch.Path()), exists(bystander))
	}
}

func TestConcurrentOwnersAndSweeps(t *testing.T) {
	home := t.TempDir()
	var all sync.WaitGroup
	for range 8 {
		s := open(t, home)
		all.Go(func() {
			for i := range 25 {
				scratch, err := s.NewScratch()
				if err != nil {
					t.Error(err)
					return
				}
				end := scratch.Remove
				if i%2 == 0 {
					end = scratch.lock.Close // All that death does.
				}
				if err := errors.Join(s.Sweep(), os.WriteFile(filepath.Join(scratch.Path(), "file"), nil, 0o600), end(), s.Sweep()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	if left, err := os.ReadDir(open(t, home).scratchRoot()); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}
