package cgroup

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/host/store"
	"cordon/internal/testbed"
)

func newScratch(t *testing.T) *store.Scratch {
	t.Helper()
	s, err := store.Open(t.TempDir())
	testbed.Must(t, err)
	scratch, err := s.NewScratch()
	testbed.Must(t, err)
	return scratch
}

// The kernel is the witness, on whichever version this machine has.
func TestWhatIsClaimedIsSet(t *testing.T) {
	// It takes 256 MiB when told to, so it is bounded even if the limit is not.
	greedy := exec.Command("sh", "-c", "read go; exec dd if=/dev/zero of=/dev/null bs=256M count=1")
	input, err := greedy.StdinPipe()
	testbed.Must(t, err)
	testbed.Must(t, greedy.Start())
	scratch := newScratch(t)
	g, err := Confine(greedy.Process.Pid, Limits{CPUs: 1, Memory: 32 << 20, Tasks: 7}, scratch)
	testbed.Must(t, err)
	t.Logf("in %v; %s", g.dirs, g.Remedy)

	want := map[string]string{"memory": "33554432", "cpu": "100000", "pids": "7"}
	files := map[string][]string{"memory": {"memory.max", "memory.limit_in_bytes"}, "cpu": {"cpu.max", "cpu.cfs_quota_us"}, "pids": {"pids.max"}}
	for _, controller := range Controllers {
		if !g.Has(controller) {
			if g.Remedy == "" {
				t.Errorf("no %s controller, and no remedy", controller)
			}
			continue
		}
		var set []string
		for _, file := range files[controller] {
			set = append(set, words(filepath.Join(g.dirs[controller], file))...)
		}
		if len(set) == 0 || set[0] != want[controller] {
			t.Errorf("the %s limit is %q, want %s", controller, set, want[controller])
		}
		if in := words(g.dirs[controller] + "/cgroup.procs"); !slices.Equal(in, []string{fmt.Sprint(greedy.Process.Pid)}) {
			t.Errorf("the %s cgroup holds %v, want the one process", controller, in)
		}
	}
	if g.OutOfMemory() {
		t.Error("out of memory while idle")
	}
	testbed.Must(t, input.Close())
	killed := greedy.Wait() != nil
	g.Release()
	testbed.Must(t, scratch.Remove())
	if killed != g.Has("memory") || g.OutOfMemory() != killed {
		t.Errorf("memory limited: %v, killed: %v, reported: %v", g.Has("memory"), killed, g.OutOfMemory())
	}
	for _, dir := range g.dirs {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}

// unified finds version 2, alone or beside version 1, with no systemd to ask.
func unified(t *testing.T) hierarchy {
	t.Helper()
	for _, root := range []string{mountRoot, mountRoot + "/unified"} {
		if len(words(root+"/cgroup.max.depth")) > 0 {
			return hierarchy{root, filepath.Join(t.TempDir(), "bus")}
		}
	}
	t.Fatal("cgroup v2 is not mounted")
	return hierarchy{}
}

// confineAndTell plays cordon, and prints where it and its machine end up.
func confineAndTell(t *testing.T) {
	h := unified(t)
	for range 2 { // The second finds cordon already moved.
		machine, err := startIdler()
		testbed.Must(t, err)
		g, scratch := &Group{dirs: map[string]string{}}, newScratch(t)
		testbed.Must(t, g.confineV2(h, machine.pid(), Limits{CPUs: 1, Memory: 64 << 20, Tasks: 7}, scratch))
		self, _ := h.folderOf(os.Getpid())
		confined, _ := h.folderOf(machine.pid())
		fmt.Printf("cordon=%s machine=%s %s\n", self, strings.Replace(confined, nameFor(scratch), "NEW", 1), g.Remedy)
		machine.end()
		g.Release()
		testbed.Must(t, scratch.Remove())
	}
}

func TestOwnCgroupIsDividedOnlyIfNobodyElseIsInIt(t *testing.T) {
	if os.Getenv("PLAY_CORDON") != "" {
		confineAndTell(t)
		return
	}
	own, err := unified(t).folderOf(os.Getpid())
	testbed.Must(t, err)
	play := func(attr *syscall.SysProcAttr) string {
		cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), "PLAY_CORDON=1"), attr
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	if unix.Access(own, unix.W_OK) != nil {
		testbed.Contains(t, play(nil), fmt.Sprintf("cordon=%s machine=%[1]s ", own), "is not writable", "Delegate=yes")
		return
	}
	dir, err := os.MkdirTemp(own, "cordon-test-")
	testbed.Must(t, err)
	defer func() {
		testbed.Must(t, os.Remove(filepath.Join(dir, outside)))
		testbed.Must(t, os.Remove(dir))
	}()
	folder, err := os.Open(dir)
	testbed.Must(t, err)
	defer folder.Close()
	inside := &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd())}

	neighbour, err := startIdler()
	testbed.Must(t, err)
	testbed.Must(t, apply(dir, join(neighbour.pid())))
	testbed.Contains(t, play(inside), fmt.Sprintf("cordon=%s machine=%[1]s ", dir), "other processes share")
	if in := words(dir + "/cgroup.procs"); len(in) != 1 {
		t.Errorf("the neighbour was moved: %v", in)
	}
	neighbour.end()

	if got := play(inside); strings.Count(got, fmt.Sprintf("cordon=%s/%s machine=%[1]s/NEW ", dir, outside)) != 2 {
		t.Errorf("alone in %s:\n%s", dir, got)
	}
}

func TestBusWithNoSystemdIsARefusal(t *testing.T) {
	h := unified(t)
	dir := t.TempDir()
	testbed.Files{"bus.conf": `<busconfig><listen>unix:path=` + h.bus + `</listen>
		<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`}.Write(t, dir)
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--nofork", "--print-address", "--config-file="+dir+"/bus.conf")
	daemon.Stderr = os.Stderr
	ready, err := daemon.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	_, err = bufio.NewReader(ready).ReadString('\n')
	testbed.Must(t, err)

	g := &Group{}
	defer g.Release()
	if _, err := g.startScope(h, os.Getpid(), "cordon-test"); err == nil || !strings.Contains(err.Error(), "org.freedesktop.systemd1") {
		t.Errorf("got %v, want the bus to say that there is no systemd", err)
	}
}
