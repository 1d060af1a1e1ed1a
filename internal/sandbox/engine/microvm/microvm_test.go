package microvm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cordon/internal/host/store"
	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/image"
	"cordon/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Isolate(m) }

func emulated(t *testing.T) Engine {
	return Engine{Programs: testbed.Programs(t), Home: t.TempDir(), Accel: Emulation}
}

func start(t *testing.T, e Engine) (engine.Machine, error) {
	t.Helper()
	state, err := store.Open(e.Home)
	testbed.Must(t, err)
	scratch, err := state.NewScratch()
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, scratch.Remove()) })
	root := engine.Root{Files: []engine.File{{Path: image.CABundle, Mode: 0o644}}}
	m, err := e.Start(t.Context(), engine.Spec{Root: root, CPUs: 1, MemoryMiB: 128, DiskMiB: 1, Scratch: scratch})
	if err == nil {
		t.Cleanup(m.Destroy)
	}
	return m, err
}

// qemuOf finds the one QEMU among this process's grandchildren.
func qemuOf(t *testing.T) string {
	t.Helper()
	children := func(pid string) (pids []string) {
		lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			pids = append(pids, strings.Fields(string(text))...)
		}
		return pids
	}
	for _, jail := range children("self") {
		for _, pid := range children(jail) {
			return "/proc/" + pid
		}
	}
	t.Fatal("no QEMU runs")
	return ""
}

func TestOneBootServesLaterMachinesAndQEMUIsConfined(t *testing.T) {
	e := emulated(t)
	testbed.Must(t, os.MkdirAll(e.Home+"/microvm-v1", 0o700))
	h, err := e.findParts()
	testbed.Must(t, err)
	saved, err := h.bootedName(1, 128)
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(filepath.Join(e.Home, "microvm-v1", saved), []byte(savedMagic+"cut short"), 0o600))

	for _, flag := range []string{"-initrd", "-incoming"} {
		m, err := start(t, e)
		testbed.Must(t, err)
		qemu := qemuOf(t)
		read := func(name string) string {
			text, err := os.ReadFile(qemu + name)
			testbed.Must(t, err)
			return string(text)
		}
		if !strings.Contains(read("/cmdline"), flag) {
			t.Errorf("QEMU was not started with %s", flag)
		}
		status := read("/status")
		for _, want := range []string{"Seccomp:\t2", "NoNewPrivs:\t1", "CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000"} {
			if !strings.Contains(status, want) || strings.Contains(status, "Uid:\t0") {
				t.Errorf("want %q and a user who is not root:\n%s", want, status)
			}
		}
		if routes := read("/net/route"); strings.Count(routes, "\n") > 1 || strings.Contains(read("/net/dev"), "eth") {
			t.Errorf("QEMU has a network:\n%s", routes)
		}
		for path, want := range map[string]bool{jailedKernel: true, kvmDevice: false, e.Home: false, "/etc/passwd": false, "/home": false} {
			if _, err := os.Stat(qemu + "/root" + path); (err == nil) != want {
				t.Errorf("QEMU's view of %s: %v", path, err)
			}
		}
		m.Destroy()
	}
}

func TestAGuestThatFailsIsQuoted(t *testing.T) {
	testbed.Programs(t)
	dir := t.TempDir()
	testbed.Files{
		"bin/silent":   "#!/bin/sh\necho 'last words' >&4; exec sleep 600",
		"bin/flooding": "#!/bin/sh\nexec yes 'the \x1b[2Jsame again' >&4",
		"bin/babbling": "#!/bin/sh\nexec yes '{\"return\": {}}' >&3",
		"text":         "no kernel",
	}.Write(t, dir)
	installed, err := findKernel("")
	testbed.Must(t, err)
	code, err := os.ReadFile(installed.image)
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(dir+"/no-modules", code, 0o644))
	for name, c := range map[string]struct {
		qemu, kernel string
		patience     time.Duration
		want         []string
	}{
		"never boots":  {qemu: dir + "/bin/silent", patience: 2 * time.Second, want: []string{"did not boot within 2s", "last words"}},
		"floods":       {qemu: dir + "/bin/flooding", want: []string{"flooded its console", "same again"}},
		"babbles":      {qemu: dir + "/bin/babbling", want: []string{"without being asked"}},
		"is no kernel": {kernel: dir + "/text", want: []string{"QEMU stopped", "kernel"}},
		"panics":       {kernel: dir + "/no-modules", want: []string{"panicked", "virtio_blk", "Attempted to kill init"}},
	} {
		e := emulated(t)
		e.QEMU, e.Kernel, e.Patience = c.qemu, c.kernel, c.patience
		_, err := start(t, e)
		for _, want := range c.want {
			if said := fmt.Sprint(err); !strings.Contains(said, want) || strings.Contains(said, "\x1b") || len(said) > 1500 {
				t.Errorf("a guest that %s: got %q, want %q in it", name, said, want)
			}
		}
		if kept, _ := filepath.Glob(e.Home + "/microvm-v1/*"); len(kept) > 0 {
			t.Errorf("a guest that %s left %v", name, kept)
		}
	}
}

func TestAMissingPartIsNamed(t *testing.T) {
	testbed.Must(t, engine.Preflight(emulated(t)))
	dir := t.TempDir()
	testbed.Files{"boot/vmlinuz-1": "", "lib/modules/1/modules.builtin": "kernel/drivers/virtio/virtio_mmio.ko\n", "private": ""}.Write(t, dir)
	testbed.Must(t, os.Chmod(dir+"/private", fs.FileMode(0o600)))
	for want, change := range map[string]func(*Engine){
		"--qemu":            func(e *Engine) { e.QEMU = dir + "/none" },
		"--kernel":          func(e *Engine) { e.Kernel = dir + "/none" },
		"has no virtio_blk": func(e *Engine) { e.Kernel = dir + "/boot/vmlinuz-1" },
		"every user":        func(e *Engine) { e.Kernel = dir + "/private" },
		"cordon-jail":       func(e *Engine) { e.Programs = dir },
		"setup microvm":     func(*Engine) { t.Setenv("PATH", dir) },
	} {
		e, path := emulated(t), os.Getenv("PATH")
		change(&e)
		if err := engine.Preflight(e); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
		t.Setenv("PATH", path)
	}
}

func TestChooseAccel(t *testing.T) {
	able, locked, bare := processor{flags: []string{"svm"}}, processor{flags: []string{"vmx"}, device: fs.ErrPermission}, processor{flags: []string{"svm_lock"}}
	for _, c := range []struct {
		asked       string
		cpu         processor
		accel, says string
	}{
		{"", able, KVM, ""}, {"KVM", able, KVM, ""}, {"tcg", able, Emulation, "--accel"},
		{"auto", bare, Emulation, "processor"}, {"", locked, Emulation, "permission denied"},
		{"kvm", bare, "", "there is no KVM"}, {"kvm", locked, "", "there is no KVM"}, {"xen", able, "", "none of"},
	} {
		if accel, why, err := chooseAccel(c.asked, c.cpu); accel != c.accel || !strings.Contains(fmt.Sprint(why, err), c.says) || (err != nil) != (accel == "") {
			t.Errorf("%+v: got %q, %q, %v", c, accel, why, err)
		}
	}
}

func TestTheReadOnlyDiskServesOnlyReadsWithinIt(t *testing.T) {
	disk := spans{{gap, 5, strings.NewReader("hello, and more")}}
	ask := func(c nbdCommand) (string, error) {
		var in, out bytes.Buffer
		testbed.Must(t, binary.Write(&in, binary.BigEndian, c))
		err := disk.serve(struct {
			io.Reader
			io.Writer
		}{&in, &out})
		const greeting, reply = 152, 16
		return out.String()[min(out.Len(), greeting+reply):], err
	}
	if got, err := ask(nbdCommand{Magic: nbdRequest, Offset: gap - 1, Length: 8}); got != "\x00hello\x00\x00" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
	for _, c := range []nbdCommand{
		{Magic: nbdRequest, Kind: 1, Length: 1}, {Length: 1},
		{Magic: nbdRequest, Offset: uint64(disk.size()), Length: 1}, {Magic: nbdRequest, Offset: 1<<64 - 1, Length: 2},
	} {
		if got, err := ask(c); got != "" || err == nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
