package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/ports"
	"cordon/internal/host/retry"
)

func newPortCommand(p Process) *cobra.Command {
	s := &session{Process: p}
	cmd := &cobra.Command{
		Use: "port [flags] NAME [ADDRESS:]HOST:GUEST...", Short: "Publish a sandbox's ports on this machine, until the sandbox or this command ends",
		Example: "  cordon port box 8080:3000", Args: takes(2, -1),
	}
	return s.define(cmd, func(ctx context.Context, args []string) error {
		var mappings []ports.Mapping
		for _, text := range args[1:] {
			mapping, err := ports.Parse(text)
			if err != nil {
				return fmt.Errorf("%q: %w", text, err)
			}
			mappings = append(mappings, mapping)
		}
		service, err := s.serviceOf(ctx, args[0])
		if err != nil {
			return failure(err)
		}
		box, err := service.Get(ctx, args[0])
		if err != nil {
			return failure(err)
		}
		stop, err := publishPorts(ctx, service, box.ID, mappings, func(line string) { fmt.Fprintln(s.Stdout, line) })
		if err != nil {
			return failure(err)
		}
		defer stop()
		return failure(awaitDeletion(ctx, service, box.ID))
	})
}

func portFlag(into *[]ports.Mapping) eachValue {
	return repeated(func(text string) error {
		mapping, err := ports.Parse(text)
		*into = append(*into, mapping)
		return err
	})
}

// publishPorts says where each port is, once all are open.
func publishPorts(ctx context.Context, service *client.Client, id string, mappings []ports.Mapping, say func(string)) (stop func(), _ error) {
	var open []*ports.Published
	stop = func() {
		for _, port := range open {
			port.Close()
		}
	}
	for _, mapping := range mappings {
		// The sandbox that this one has replaced may still be letting go.
		if err := (retry.Backoff{First: 20 * time.Millisecond, Longest: 200 * time.Millisecond, For: time.Second}).Do(ctx, func() error {
			port, err := mapping.Listen()
			if err == nil {
				open = append(open, port)
			}
			return err
		}); err != nil {
			stop()
			return nil, err
		}
	}
	for _, port := range open {
		go port.Serve(ctx, func(ctx context.Context, guest uint16) (net.Conn, error) { return service.Ports.Dial(ctx, id, guest) })
		say(fmt.Sprintf("port %d is at %s", port.Guest, port.Host))
	}
	return stop, nil
}

// awaitDeletion waits through pauses, and through a minute with no answer from the service.
func awaitDeletion(ctx context.Context, service *client.Client, id string) error {
	for heard := time.Now(); ctx.Err() == nil; {
		box, err := service.Ports.Await(ctx, id)
		switch {
		case api.Is(err, api.NotFound):
			return nil
		case api.Is(err, api.Unauthorized), err != nil && time.Since(heard) > time.Minute:
			return err
		case err == nil:
			heard = time.Now()
		}
		if box.Status != api.Running {
			time.Sleep(500 * time.Millisecond)
		}
	}
	return context.Cause(ctx)
}

// publishDetached leaves `cordon port` running, and returns once that has opened the ports.
func (s *session) publishDetached(id string, mappings []ports.Mapping) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "port", id)
	for _, m := range mappings {
		cmd.Args = append(cmd.Args, fmt.Sprint(m.Host, ":", m.Guest))
	}
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "CORDON_URL="+s.url, "CORDON_API_KEY="+s.key, "CORDON_HOME="+s.home), ports.Detached
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	lines := bufio.NewScanner(out)
	for range mappings {
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), "port ") {
			_ = cmd.Wait()
			return errors.New(strings.TrimPrefix(lines.Text(), "cordon: "))
		}
		s.say("%s", lines.Text())
	}
	return cmd.Process.Release()
}
