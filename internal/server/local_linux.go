package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/api/rest"
	"cordon/internal/host/store"
	"cordon/internal/service/sandboxes"
)

const (
	// idleLife is how long a service that was started on demand outlives its last work.
	idleLife = 10 * time.Minute
	// patience bounds the wait for a service to start, or to make way.
	patience = 2 * time.Minute
	poll     = 5 * time.Millisecond
)

// Dial connects to the service of a home, or gives ErrNoService.
func Dial(home string) (*client.Client, error) {
	state, err := store.Open(home)
	if err != nil {
		return nil, err
	}
	return serviceIn(sandboxes.Folder(state.ServiceFolder()))
}

// AnythingSaved reports whether a service of this home would find a sandbox, a snapshot or a volume.
func AnythingSaved(home string) bool {
	state, err := store.Open(home)
	return err == nil && sandboxes.AnythingSaved(state)
}

// Running reports whether a service holds its folder, as it does after it has stopped answering.
func Running(home string) bool {
	state, err := store.Open(home)
	if err != nil {
		return false
	}
	lock, err := sandboxes.Folder(state.ServiceFolder()).Claim()
	if lock != nil {
		_ = lock.Close()
	}
	return lock == nil && err == nil
}

func serviceIn(folder sandboxes.Folder) (*client.Client, error) {
	conn, err := folder.Dial()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNoService
	} else if err != nil {
		return nil, fmt.Errorf("connecting to the service in %s: %w", folder, err)
	}
	return client.Local(folder.Dial), conn.Close()
}

// Start leaves the service running after this process. Of several
// that start at once, one stays and all the callers find it.
func Start(ctx context.Context, home string) (*client.Client, error) {
	state, err := store.Open(home)
	if err != nil {
		return nil, err
	}
	folder := sandboxes.Folder(state.ServiceFolder())
	self, err := os.Executable()
	err = errors.Join(err, folder.Make())
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(folder.LogFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(self, "serve", "--on-demand", "--log-level=warn")
	if home != "" {
		cmd.Args = append(cmd.Args, "--home", state.Home())
	}
	cmd.Env = os.Environ()
	for _, name := range pathVariables {
		if value := Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the service: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for late := time.After(patience); ; {
		if found, err := serviceIn(folder); !errors.Is(err, ErrNoService) {
			return found, err
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-late:
			return nil, fmt.Errorf("the service did not start within %v; its log is %s", patience, folder.LogFile())
		case err := <-ended:
			if err == nil { // It left the place to another, which may have stopped since.
				if found, err := serviceIn(folder); !errors.Is(err, ErrNoService) {
					return found, err
				}
				return Start(ctx, home)
			}
			said, _ := os.ReadFile(folder.LogFile())
			return nil, StartFailure(string(said), err)
		}
	}
}

// claim returns the folder's lock. An idle service that was started on demand
// makes way for one that was not. The lock is nil if this one is not to run.
func (s *Service) claim(ctx context.Context, folder sandboxes.Folder) (io.Closer, error) {
	if err := folder.Make(); err != nil {
		return nil, err
	}
	taken := fmt.Errorf("a service already runs on %s; stop it with `cordon shutdown`, or set CORDON_HOME to another folder", folder)
	for began := time.Now(); time.Since(began) < patience && ctx.Err() == nil; time.Sleep(poll) {
		if lock, err := folder.Claim(); err != nil {
			return nil, err
		} else if lock != nil {
			return lock, nil
		}
		other := client.Local(folder.Dial)
		status, err := other.Health(ctx)
		if err == nil && status.Status == "ok" {
			if s.OnDemand {
				return nil, nil
			} else if api.Is(other.Shutdown(ctx, true), api.Conflict) {
				return nil, taken
			}
		}
		other.Close()
	}
	return nil, taken
}

func stopWhenIdle(ctx context.Context, routes *rest.Server, idle func() bool, stop context.CancelCauseFunc) {
	for tick := time.Tick(idleLife / 10); !idle() || routes.QuietFor() < idleLife; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
	stop(nil)
}
