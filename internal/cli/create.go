package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/msb"
	"cordon/internal/cli/ports"
	"cordon/internal/plain"
)

// createOptions are the flags that run and create share.
type createOptions struct {
	commandOptions
	request  api.CreateSandbox
	network  msb.Network
	shell    string
	snapshot string
	grace    time.Duration
	patches  []patch
	ports    []ports.Mapping
	// creation holds the flags that do nothing to a sandbox that exists.
	creation *pflag.FlagSet
}

func newCreateOptions(p Process) *createOptions {
	return &createOptions{
		commandOptions: commandOptions{session: session{Process: p}},
		request:        api.CreateSandbox{ImageDefaults: true, Labels: map[string]string{}},
		creation:       pflag.NewFlagSet("", pflag.ContinueOnError),
	}
}

func newCreateCommand(p Process) *cobra.Command {
	o := newCreateOptions(p)
	cmd := &cobra.Command{
		Use:     "create [flags] [IMAGE]",
		Short:   "Start an idle sandbox, and print its name",
		Example: "  cordon create --name box --no-net base",
		Args:    takes(0, 1),
	}
	o.addFlags(cmd.Flags())
	refuse(cmd.Flags(), refusal{"entrypoint", "create runs no command; give it to `cordon run`"})
	return o.define(cmd, func(ctx context.Context, args []string) error {
		service, box, fresh, err := o.create(ctx, args)
		if err == nil {
			_, err = o.publish(ctx, service, box, fresh, true)
		}
		if err == nil {
			_, err = fmt.Fprintln(o.Stdout, nameOf(box))
		}
		return failure(err)
	})
}

func (o *createOptions) addFlags(all *pflag.FlagSet) {
	r := &o.request
	all.VarP(filled(&r.Name), "name", "n", "call the sandbox `NAME`, and keep it; one of that name is reused")
	all.BoolVar(&r.Replace, "replace", false, "remove any sandbox of that name first")
	all.Var(parsed(&o.grace, func(text string) (time.Duration, error) {
		r.Replace = true
		return msb.Duration(text)
	}), "replace-with-timeout", "likewise, once its commands have had this `TIME` to obey SIGTERM")
	all.VarP(portFlag(&o.ports), "port", "p", "publish a port on this machine, as `[ADDRESS:]HOST:GUEST`; the address is the loopback unless given")
	o.addIdentityFlags(all)

	f := o.creation
	f.SortFlags = false
	f.Var(filled(&o.snapshot), "from-snapshot", "start from the snapshot `NAME`, in place of an IMAGE")
	f.VarP(parsed(&r.VCPU, wholeNumber[int]), "cpus", "c", "use at most `N` processors (default 2)")
	f.VarP(parsed(&r.MemoryMiB, msb.MiB), "memory", "m", "use at most this `SIZE` of memory (default 1G)")
	f.Var(parsed(&r.DiskMiB, func(text string) (int64, error) {
		if strings.ContainsAny(text, `:/\`) {
			return 0, errors.New("the root is always the image under one writable layer; give only its size, as in 3G")
		}
		return msb.MiB(text)
	}), "root-disk", "write at most this `SIZE` (default 4G)")
	f.Var(parsed(&r.TimeoutS, msb.Seconds), "max-duration", "remove the sandbox after this `TIME`")
	f.Var(parsed(&r.IdleTimeoutS, msb.Seconds), "idle-timeout", "remove it after this `TIME` with no command or transfer")
	f.Var(oneOf(&r.OnTimeout, "kill", "pause"), "on-timeout", "`pause` it at those times, and at shutdown, or kill it (the default)")
	f.Var(repeated(func(text string) error {
		key, value, _ := strings.Cut(text, "=")
		r.Labels[key] = value
		if key == "" {
			return errors.New("write KEY or KEY=VALUE")
		}
		return nil
	}), "label", "label it with `KEY[=VALUE]`")
	f.BoolVar(&o.network.None, "no-net", false, "reach only what a --net-rule allows")
	f.StringArrayVar(&o.network.Rules, "net-rule", nil, "reach only what each `RULE` allows, as in allow@example.com:tcp:443")
	f.StringArrayVar(&o.network.Profiles, "net", nil, "reach this `GROUP` too: public (the default), private, host or none")
	f.Var(oneOf(&o.network.Default, "deny", "allow"), "net-default", "`deny` is the same as --no-net")
	f.Var(oneOf(&o.network.DefaultEgress, "deny", "allow"), "net-default-egress", "`deny`, likewise")
	f.Var(oneOf(&o.network.DefaultIngress, "deny", "allow"), "net-default-ingress", "`deny`, likewise; only a port that -p publishes can be reached")
	f.Var(repeated(o.addSecret), "secret", "let it use your variable NAME on TLS to a host, and never read it, as `NAME@HOST`")
	f.Var(filled(&o.shell), "shell", "the `PROGRAM` for --script, and for when no command is given")
	addVolumeFlags(f, &r.Volumes)
	o.addPatchFlags(f)
	f.Var(filled(&r.Engine), "engine", "the `ENGINE`: gvisor or microvm (default: CORDON_ENGINE, or the service's)")
	f.Var(eachValue{set: func(text string) error {
		if text != "always" {
			return errors.New("the registry is always asked what a tag means; an image named by its digest is pulled only if missing")
		}
		return nil
	}}, "pull", "`always`, which is the only choice")
	all.AddFlagSet(f)
	all.Var(oneOf(new(string), "restricted", "default"), "security", "`restricted` or default, which are the same")
	refuse(all, refusedAtCreation...)
}

// addSecret never quotes its text, which may have the value.
func (o *createOptions) addSecret(text string) error {
	at := strings.LastIndex(text, "@")
	name, _, inline := strings.Cut(text[:max(at, 0)], "=")
	secret := o.request.Secrets[name]
	secret.Value = os.Getenv(name)
	switch {
	case name == "" || inline:
		return errors.New("write NAME@HOST, and put the value in the variable NAME, where other users cannot see it")
	case secret.Value == "":
		return errors.New("the variable that it names is empty, or not exported")
	}
	secret.Hosts = append(secret.Hosts, strings.Split(text[at+1:], ",")...)
	o.request.Secrets = plain.Merge(o.request.Secrets, map[string]api.Secret{name: secret})
	return nil
}

// publish opens the ports: for as long as this process lives, or with detach for as long as the sandbox does.
func (o *createOptions) publish(ctx context.Context, service *client.Client, box api.Sandbox, fresh, detach bool) (stop func(), err error) {
	stop = func() {}
	if !detach {
		stop, err = publishPorts(ctx, service, box.ID, o.ports, func(line string) { o.say("%s", line) })
	} else if len(o.ports) > 0 {
		err = o.publishDetached(box.ID, o.ports)
	}
	if err != nil && fresh {
		o.discard(ctx, service, box)
	}
	return stop, err
}

// create returns a new sandbox, or else the one that has the name already.
func (o *createOptions) create(ctx context.Context, image []string) (service *client.Client, box api.Sandbox, fresh bool, err error) {
	req := o.request
	req.Egress, err = egressOf(o.network)
	req.Template, req.NoDeadline = cmp.Or(o.snapshot, strings.Join(image, ""), "base"), req.TimeoutS == 0
	req.Engine = cmp.Or(req.Engine, os.Getenv("CORDON_ENGINE"))
	if req.Replace && req.Name == "" {
		err = errors.New("--replace needs --name")
	} else if o.snapshot != "" && len(image) > 0 {
		err = errors.New("give --from-snapshot or an IMAGE, not both")
	}

	if err != nil {
		return nil, box, false, api.Errorf(api.Invalid, "%v", err)
	}
	req.Env, req.User, req.Cwd = o.exec.Env, o.exec.User, o.exec.Cwd
	if o.shell != "" {
		req.Env = plain.Merge(req.Env, map[string]string{"SHELL": o.shell})
	}
	service, err = o.connect(ctx)
	if err != nil {
		return nil, box, false, err
	}
	if o.snapshot != "" { // Or a mistyped name would be pulled as an image.
		if _, err := service.Snapshots.Get(ctx, o.snapshot); err != nil {
			return nil, box, false, err
		}
	}
	if o.grace > 0 {
		endCommands(ctx, service, req.Name, o.grace)
	}
	box, err = service.Create(ctx, req)
	if api.Is(err, api.Conflict) && req.Name != "" && !req.Replace {
		// The conflict may be over a volume.
		if existing, missing := service.Get(ctx, req.Name); missing == nil {
			return service, existing, false, o.reuse(existing, req, image)
		}
	}
	if err != nil {
		return nil, box, false, err
	}
	if o.snapshot != "" {
		o.warnOfLoss(box)
	}
	if box.Warning != "" {
		o.warn("warning: %s", box.Warning)
	}
	if box.VCPU < req.VCPU {
		o.warn("warning: --cpus %d is cut to %d, which is all that the host has", req.VCPU, box.VCPU)
	}
	o.exec.Env, o.exec.User, o.exec.Cwd = nil, "", "" // They are the sandbox's defaults now.
	for _, patch := range o.patches {
		if err := patch.apply(ctx, service, box.ID); err != nil {
			o.discard(ctx, service, box)
			return nil, box, false, fmt.Errorf("--%s: %w", patch.flag, err)
		}
	}
	return service, box, true, nil
}

// egressOf is nil if no flag was given. The service then chooses, so that a snapshot's policy and lock hold.
func egressOf(flags msb.Network) (*api.Egress, error) {
	chosen, err := flags.Policy()
	if err != nil || reflect.ValueOf(flags).IsZero() {
		return nil, err
	}
	return &api.Egress{Mode: chosen.Mode, Allow: chosen.Allow}, nil
}

// reuse refuses a sandbox that is not isolated as was asked. Of other flags that go unused it warns, even under --quiet.
func (o *createOptions) reuse(box api.Sandbox, req api.CreateSandbox, image []string) error {
	if req.Engine != "" && !strings.EqualFold(req.Engine, box.Engine) {
		return api.Errorf(api.Conflict, "sandbox %s exists, on %s and not on %s; --replace starts a new one", nameOf(box), box.Engine, req.Engine)
	} else if e := req.Egress; e != nil && (e.Mode != box.Egress.Mode || !slices.Equal(e.Allow, box.Egress.Allow)) {
		return api.Errorf(api.Conflict, "sandbox %s exists, with another policy than the flags give (egress: %s); --replace starts a new one, and `cordon egress` changes it", nameOf(box), describePolicy(box))
	}
	unused := slices.DeleteFunc(slices.Clone(image), func(ref string) bool { return ref == box.Template })
	o.creation.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			unused = append(unused, "--"+f.Name)
		}
	})
	without := ""
	if len(unused) > 0 {
		without = ", without " + strings.Join(unused, ", ")
	}
	if box.Status == api.Paused {
		without += ", and is paused"
	}
	o.warn("warning: sandbox %s exists and is reused as it is (egress: %s)%s; --replace starts a new one", nameOf(box), describePolicy(box), without)
	return nil
}

// endCommands asks a sandbox's commands to end, and waits for them. Whatever goes
// wrong, the sandbox's removal ends them next.
func endCommands(ctx context.Context, service *client.Client, name string, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	running, _ := runningCommands(ctx, service, name)
	for _, command := range running {
		_ = service.Running(name, command.ID).Signal(ctx, "SIGTERM")
	}
	for len(running) > 0 {
		time.Sleep(pollInterval)
		running, _ = runningCommands(ctx, service, name)
	}
}

const pollInterval = 20 * time.Millisecond

func runningCommands(ctx context.Context, service *client.Client, name string) ([]api.Command, error) {
	log, err := service.Commands(ctx, name)
	return slices.DeleteFunc(log.Items, func(c api.Command) bool { return !c.Running }), err
}
