package source

import (
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestGitDiesWithCordon(t *testing.T) {
	if os.Getenv("TEST_AS_CORDON") != "" {
		_, _ = Fetch(t.Context(), Request{Target: ".", Dir: "."})
		return
	}
	// This git holds a pipe open for as long as it lives.
	bin := dir(t.TempDir())
	must(t, syscall.Mkfifo(bin.path("alive"), 0o600))
	must(t, os.WriteFile(bin.path("git"), []byte("#!/bin/sh\nexec sleep 30 >alive\n"), 0o755))
	self, err := os.Executable()
	must(t, err)
	cordon := exec.CommandContext(t.Context(), self, "-test.run=^TestGitDiesWithCordon$")
	cordon.Dir, cordon.Env = string(bin), []string{"TEST_AS_CORDON=1", "PATH=" + string(bin) + ":" + os.Getenv("PATH")}
	must(t, cordon.Start())
	alive, err := os.Open(bin.path("alive"))
	must(t, err)

	must(t, cordon.Process.Kill())
	_ = cordon.Wait()
	must(t, alive.SetReadDeadline(time.Now().Add(10*time.Second)))
	if _, err := io.ReadAll(alive); err != nil {
		t.Errorf("git outlived cordon: %v", err)
	}
	must(t, alive.Close())
}

func TestTransportDiesWithCordon(t *testing.T) {
	if target := os.Getenv("TEST_AS_CORDON"); target != "" {
		_, _ = Fetch(t.Context(), Request{Target: target, Base: "main", Dir: "."})
		return
	}
	// This server never answers, so its connection ends only with git's transport.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	self, err := os.Executable()
	must(t, err)
	cordon := exec.CommandContext(t.Context(), self, "-test.run=^TestTransportDiesWithCordon$")
	cordon.Dir, cordon.Env = t.TempDir(), []string{"TEST_AS_CORDON=http://" + listener.Addr().String() + "/r", "PATH=" + os.Getenv("PATH")}
	must(t, cordon.Start())
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	must(t, err)

	must(t, cordon.Process.Kill())
	_ = cordon.Wait()
	must(t, conn.SetReadDeadline(time.Now().Add(30*time.Second)))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("git's transport outlived cordon: %v", err)
	}
}
