package gvisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"cordon/internal/engine/gvisor/jail/layout"
)

// Save implements engine.Machine.
func (m *machine) Save(ctx context.Context) error {
	defer context.AfterFunc(ctx, m.Destroy)()
	var failure string
	args := append(slices.Clone(runscFlags), "checkpoint", "--leave-running", "--exclude-committed-zero-pages", "--image-path="+layout.SaveTo, containerID)
	if err := errors.Join(m.orders.Encode(args), m.answers.Decode(&failure)); err != nil {
		m.Destroy()
		return m.Wait()
	} else if failure != "" {
		return fmt.Errorf("gVisor could not save the machine: %.1000s", failure)
	}
	return nil
}

// Build implements engine.Engine.
func (e Engine) Build() (string, error) {
	runsc, err := filepath.EvalSymlinks(cmp.Or(e.Runsc, filepath.Join(e.Programs, "cordon-runsc")))
	if err != nil {
		return "", err
	}
	sidecars, _ := filepath.Glob(filepath.Join(filepath.Dir(runsc), "gvisor-bin", "*"))
	build := fmt.Sprint(runscFlags)
	for _, program := range append(sidecars, runsc, filepath.Join(e.Programs, "cordon-guest")) {
		sum, err := sumOf(program)
		if err != nil {
			return "", err
		}
		build += fmt.Sprint(" ", sum)
	}
	return build, nil
}

// sums holds the checksum of each program for as long as its file stays the same.
var sums sync.Map

func sumOf(program string) (uint64, error) {
	f, err := os.Open(program)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &stat); err != nil {
		return 0, err
	}
	key := [3]any{program, stat.Ino, stat.Ctim}
	if known, ok := sums.Load(key); ok {
		return known.(uint64), nil
	}
	sum := xxhash.New()
	if _, err := io.Copy(sum, f); err != nil {
		return 0, err
	}
	sums.Store(key, sum.Sum64())
	return sum.Sum64(), nil
}
