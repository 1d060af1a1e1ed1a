package sandboxes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/ecosystem"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/wire"
)

// Commands runs commands in sandboxes, and keeps their logs.
type Commands struct {
	*Options
	index *index
}

// Command is a command that has started. Its Wait must be called.
type Command struct {
	service *Commands
	box     *box
	process *sandbox.Process
	// started is its entry in the log as it first was.
	started api.Command
	// release frees its place in the sandbox, and ended closes when it has ended.
	release func()
	ended   chan struct{}
	// feeding keeps one source of input from cutting into another.
	feeding sync.Mutex

	request api.StreamExec
	// since is when its time limit began.
	since    time.Time
	watchers watchers
	// exit and err are set before finished closes.
	exit     api.Exit
	err      error
	finished chan struct{}
}

func (s *Commands) newCommand(b *box, req api.StreamExec, release func()) *Command {
	return &Command{service: s, box: b, request: req, since: time.Now(), release: release, ended: make(chan struct{}), finished: make(chan struct{})}
}

// wire describes the command to its sandbox, and leads its output to all who want it.
func (c *Command) wire(stdout, stderr io.Writer) (sandbox.Command, [2]*source) {
	b, mask := c.box, masker(c.box.env, c.request.Env)
	cmd, kept := b.command(c.request), [2]*source{{name: "stdout", mask: mask}, {name: "stderr", mask: mask}}
	c.request.Stdin = ""
	if cmd.Terminal != nil {
		kept[0].name = "output"
	}
	cmd.Output = io.MultiWriter(b.output.writer(kept[0]), watchersWriter{&c.watchers, 0}, stdout)
	cmd.Errors = io.MultiWriter(b.output.writer(kept[1]), watchersWriter{&c.watchers, 1}, stderr)
	return cmd, kept
}

// enrol lists a command that has started. The caller holds the box's lock.
func (c *Command) enrol(started api.Command, kept [2]*source) {
	c.started, kept[0].command, kept[1].command, c.box.running[started.ID] = started, started.ID, started.ID, c
	c.box.output.say(started.ID, "$ "+started.Cmd)
}

// Start starts a command. The writers are used only during its Wait.
func (s *Commands) Start(ctx context.Context, ref string, req api.StreamExec, stdout, stderr io.Writer) (*Command, error) {
	b, done, err := s.index.use(ctx, ref)
	if err != nil {
		return nil, err
	}
	c := s.newCommand(b, req, func() {
		done()
		if req.DeleteSandbox {
			b.discard("its command ended")
		}
	})
	err = vetExec(req.Exec)
	if err == nil {
		err = b.explain(b.loadVolumes())
	}
	if err == nil {
		err = c.start(req, stdout, stderr)
	}
	if err != nil {
		c.release()
		return nil, err
	}
	s.Metrics.GetOrCreateCounter("cordon_commands_total").Inc()
	s.warnIf(s.index.records.putCommand(b.id, c.started), "could not record a command", "sandbox", b.id)
	return c, nil
}

func (c *Command) start(req api.StreamExec, stdout, stderr io.Writer) (err error) {
	b := c.box
	cmd, kept := c.wire(stdout, stderr)
	began := time.Now()
	c.process, err = b.sandbox.Start(cmd)
	if err != nil {
		return b.explain(err)
	}
	c.feeding.Lock()
	go func() {
		defer c.feeding.Unlock()
		_, _ = io.WriteString(c.process, req.Stdin)
		if !req.OpenStdin && req.Terminal == nil {
			c.process.CloseInput()
		}
	}()

	line := kept[0].mask.Replace(req.Cmd)
	for _, arg := range req.Args {
		// Quoting first could change a value so that the mask missed it.
		line += ecosystem.Quote(kept[0].mask.Replace(arg)) + " "
		if len(line) > 1<<14 {
			break
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commands++
	c.enrol(api.Command{
		ID: b.commands, Cmd: fmt.Sprintf("%.4096s", strings.TrimSuffix(line, " ")), User: cmp.Or(req.User, b.info.User), Cwd: cmd.Dir,
		EnvNames: append([]string{}, slices.Sorted(maps.Keys(req.Env))...), StartedAt: began.UTC(), Running: true,
	}, kept)
	return nil
}

func (b *box) command(req api.StreamExec) sandbox.Command {
	b.mu.Lock()
	defer b.mu.Unlock()
	cmd := sandbox.Command{
		Line: req.Cmd, Args: req.Args, Dir: sandbox.Within(b.info.Cwd, req.Cwd), User: cmp.Or(req.User, b.user),
		Env: map[string]string{}, Rlimits: map[string]wire.Rlimit{}, Timeout: time.Duration(req.TimeoutMS) * time.Millisecond,
		Input: req.OpenStdin || req.Stdin != "", Terminal: (*wire.Terminal)(req.Terminal),
	}
	installs := map[string]string{}
	if own := b.defaults[npmPrefix]; own != "" {
		installs["PATH"] = b.image.Env["PATH"] + ":" + own + "/bin" // The host's may change during a pause.
	}
	if user, _, _ := strings.Cut(cmd.User, ":"); b.defaults[npmPrefix] != "" && (user == "root" || user == "0") {
		installs[npmPrefix] = image.Local
	}
	for _, env := range []map[string]string{b.defaults, installs, b.egress.env, b.env, req.Env} {
		maps.Copy(cmd.Env, env)
	}
	for name, limit := range req.Rlimits {
		cmd.Rlimits[strings.ToLower(name)] = wire.Rlimit(limit)
	}
	return cmd
}

// Started is the command's entry in the log, as it was at the start.
func (c *Command) Started() api.Command { return c.started }

// Wait passes the command's output on until it ends. If ctx ends first, the command is killed.
func (c *Command) Wait(ctx context.Context) (api.Exit, error) {
	b := c.box
	defer c.release()
	stop := context.AfterFunc(ctx, c.process.Kill)
	ended, err := c.process.Wait()
	stop()
	close(c.ended)
	exit := api.Exit{ExitCode: ended.Code, Limit: ended.Limit, DurationMS: time.Since(c.started.StartedAt).Milliseconds()}
	if hit, ok := errors.AsType[*sandbox.LimitError](err); ok && hit.Limit == report.LimitMemory {
		b.end(deathOf(err))
		exit.ExitCode, exit.Limit, err = 137, hit.Limit, nil
	} else if ended.Limit == report.LimitTime {
		exit.ExitCode, exit.TimedOut, exit.Limit = 124, true, ""
	}

	entry, summary := c.started, "cut off"
	entry.Running, entry.TimedOut, entry.DurationMS = false, exit.TimedOut, exit.DurationMS
	if err == nil {
		entry.ExitCode, summary = &exit.ExitCode, fmt.Sprint("exit code ", exit.ExitCode)
	}
	if err == nil && exit.Limit != report.LimitMemory {
		err = b.storeVolumes()
		if err != nil {
			err = explainAfter(summary, err)
			summary = plain.Line(err.Error(), 1000)
		}
	}
	b.output.say(entry.ID, summary)
	if b.describe().Status != api.Paused {
		c.service.warnIf(c.service.index.records.putCommand(b.id, entry), "could not record a command", "sandbox", b.id)
	}
	b.mu.Lock()
	delete(b.running, entry.ID)
	b.mu.Unlock()
	c.exit, c.err = exit, b.explain(err)
	close(c.finished)
	return c.exit, c.err
}

// explainAfter keeps a command's outcome in the error that takes its place.
func explainAfter(outcome string, err error) error {
	return api.Errorf(api.AsError(err).Code, "the command ended with %s, but %v", outcome, err)
}

// Exec runs a command to its end, and keeps the head and the tail of its output.
func (s *Commands) Exec(ctx context.Context, ref string, req api.Exec) (api.Result, error) {
	var stdout, stderr headAndTail
	c, err := s.Start(ctx, ref, api.StreamExec{Exec: req}, &stdout, &stderr)
	if err != nil {
		return api.Result{}, err
	}
	exit, err := c.Wait(ctx)
	return api.Result{Exit: exit, Stdout: stdout.String(), Stderr: stderr.String(), Truncated: stdout.cut() || stderr.cut()}, err
}

// Background starts a command that no request waits for.
func (s *Commands) Background(ctx context.Context, ref string, req api.Exec) (api.Command, error) {
	c, err := s.Start(ctx, ref, api.StreamExec{Exec: req}, io.Discard, io.Discard)
	if err != nil {
		return api.Command{}, err
	}
	go func() { _, _ = c.Wait(context.Background()) }() // The log has the outcome.
	return c.started, nil
}

// History returns the command log, of a deleted sandbox too.
func (s *Commands) History(ctx context.Context, ref string) (list api.List[api.Command], err error) {
	b, id, err := s.index.recall(ctx, ref)
	if err != nil {
		return list, err
	}
	list.Items, err = s.index.records.commands(ctx, id)
	if len(list.Items) > 0 {
		list.Dropped = max(0, list.Items[len(list.Items)-1].ID-keptCommands)
	}
	for i := range list.Items {
		list.Items[i].Running = list.Items[i].Running && b != nil
	}
	return list, err
}
