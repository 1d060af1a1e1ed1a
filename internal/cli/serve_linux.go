package cli

import (
	"errors"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/request"
	"cordon/internal/forge"
	"cordon/internal/plain"
	"cordon/internal/report/publish"
	"cordon/internal/server"
	"cordon/internal/service/sandboxes"
	"cordon/internal/service/webhook"
)

func newServeCommand(p Process) *cobra.Command {
	s := &server.Service{Capacity: sandboxes.DefaultCapacity(), Version: p.Version}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve sandboxes and checks over REST and MCP",
		Long: `Serve sandboxes and checks over REST and MCP, and sandboxes to E2B's SDK.

It first proves, in a throwaway sandbox, that egress is filtered. Requests bear
the key in CORDON_API_KEY, or else the one that it makes and stores at its first
start. Its sandboxes end when it does.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.Fleet.Address != "" && s.Fleet.Dial == nil && !s.OnDemand {
				return exitOnFailure(server.ExecFleet(p.Args), exitFailed)
			}
			s.Settings = checkSettings()
			return exitOnFailure(s.Run(cmd.Context()), exitFailed)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&s.Listen, "listen", "127.0.0.1:7423", "the `ADDRESS`; beyond loopback it needs --tls-cert or --no-tls")
	f.StringVar(&s.CertFile, "tls-cert", "", "serve HTTPS with the certificates in this PEM `FILE`")
	f.StringVar(&s.KeyFile, "tls-key", "", "the PEM `FILE` with their private key")
	f.BoolVar(&s.NoTLS, "no-tls", false, "serve plain HTTP beyond loopback, as behind a proxy")
	f.StringVar(&s.Key, "api-key", "", "the main `KEY`, which has every right; prefer the variable")
	f.StringVar(&s.Domain, "domain", "", "serve sandboxes' ports at PORT-ID.`DOMAIN`, for E2B's SDK (default localhost)")
	f.IntVar(&s.Capacity.MaxSandboxes, "max-sandboxes", s.Capacity.MaxSandboxes, "refuse a sandbox past this `NUMBER`")
	f.Var(parsed(&s.Capacity.MaxMemoryMiB, mebibytes), "max-memory", "the total `SIZE` of all sandboxes' memory limits (default: 4 times the machine's)")
	limitFlag(f, &s.Capacity.MaxSavedMiB, mebibytes, "max-saved", "50G", "0", "the total `SIZE` of paused sandboxes and snapshots")
	f.IntVar(&s.Spares, "spares", 2, "keep this `NUMBER` of default sandboxes booted")
	limitFlag(f, &s.Limits.Waiting, strconv.Atoi, "max-queued", "1000", "0", "refuse a check once this `NUMBER` wait")
	limitFlag(f, &s.Limits.UploadBytes, plain.Size, "max-upload", "1G", "1M", "refuse uploaded commits past this `SIZE`")
	limitFlag(f, &s.Limits.Keep, strconv.Atoi, "keep-checks", "10000", "1", "keep at most this `NUMBER` of finished checks")
	limitFlag(f, &s.Limits.KeepFor, time.ParseDuration, "keep-checks-for", "720h", "1s", "keep finished checks for this `TIME`")
	limitFlag(f, &s.Limits.KeepBytes, plain.Size, "keep-checks-size", "20G", "1M", "keep this `SIZE` of reports, logs and artifacts")
	s.Log = addDaemonFlags(f, p, &s.Machine, &s.Fleet, &s.Limits.Running)
	s.Fleet.TaskQueue = "cordon"
	f.Var(parsed(&s.Fleet.TaskQueue, taskQueue), "temporal-queue", "the `NAME` of this service's own task queue (default cordon)")
	limitFlag(f, &s.Fleet.WorkerTimeout, time.ParseDuration, "worker-timeout", "20s", "3s", "rerun a check whose worker is silent for this `TIME`")
	addGitHubFlags(f, &s.Source.Forge)
	addOtherForgeFlags(f, &s.Source.Forge)
	addHookFlags(f, &s.Hooks)
	f.BoolVar(&s.OnDemand, "on-demand", false, "open no port, and stop when idle")
	f.Lookup("on-demand").Hidden = true
	return cmd
}

// addDaemonFlags adds what serve and worker share, and returns their log.
func addDaemonFlags(f *pflag.FlagSet, p Process, m *server.Machine, fleet *server.Fleet, slots *int) *slog.Logger {
	limitFlag(f, slots, strconv.Atoi, "max-checks", "2", "1", "run this `NUMBER` of checks at once")
	addTrustFlag(f, &m.Request)
	addGitFlags(f, &m.Source)
	addMachineFlags(f, m)
	f.StringVar(&m.Home, "home", "", homeUsage)
	level := new(slog.LevelVar)
	f.TextVar(level, "log-level", level, "log from this `LEVEL` up: debug, info, warn or error")
	fleet.Dial = p.DialTemporal
	f.Var(parsed(&fleet.Address, temporalAddress), "temporal", "run checks on workers, through Temporal at `HOST:PORT`")
	f.StringVar(&fleet.Namespace, "temporal-namespace", "", "Temporal's `NAMESPACE` (default: TEMPORAL_NAMESPACE, or \"default\")")
	return slog.New(slog.NewJSONHandler(p.Stderr, &slog.HandlerOptions{Level: level}))
}

func addHookFlags(f *pflag.FlagSet, h *server.Hooks) {
	f.Var(repositories(forge.GitHub, &h.GitHub), "hook-github-repo", "trust this `OWNER/REPO`, or OWNER/*, and check its pull requests")
	f.StringVar(&h.GitHub.Secret, "hook-github-secret", "", "the `SECRET` of GitHub's webhook; prefer the variable")
	f.StringVar(&h.AppID, "github-app-id", "", "publish and fetch as the GitHub App with this `ID`")
	f.StringVar(&h.AppKey, "github-app-key", "", "the PEM `FILE` with the app's private key")
	f.Var(repositories(forge.GitLab, &h.GitLab), "hook-gitlab-repo", "trust this `GROUP/PROJECT`, or GROUP/*, and check its merge requests")
	f.StringVar(&h.SigningToken, "hook-gitlab-signing-token", "", "the signing `TOKEN` of GitLab's webhook; prefer the variable")
	f.StringVar(&h.GitLab.Secret, "hook-gitlab-secret", "", "its `SECRET` token, for a GitLab that cannot sign; prefer the variable")
	f.Var(repositories(forge.Gitea, &h.Gitea), "hook-gitea-repo", "trust this `OWNER/REPO`, or OWNER/*, on Gitea or Forgejo, and check its pull requests")
	f.StringVar(&h.Gitea.Secret, "hook-gitea-secret", "", "the `SECRET` of its webhook; prefer the variable")
	for _, option := range request.Options {
		if slices.Contains([]string{"compare", "merge", "fail_on"}, option.Name) {
			option.Name, option.Doc = "hook_"+option.Name, "Give a webhook's check --"+flagOf(option)
			addOption(f, option, &h.Check)
		}
	}
	f.StringVar(&h.Check.Engine, "hook-engine", "", "run a webhook's check on this `ENGINE` (default: the service's)")
	f.StringVar(&h.Publish.Name, "hook-publish-as", publish.DefaultName, "the `NAME` of a webhook's status and comment")
	f.StringVar(&h.Publish.Link, "public-url", "", "link each status to the dashboard at this `URL`")
}

func repositories(kind forge.Kind, site *webhook.Site) eachValue {
	return repeated(func(entries string) error {
		for entry := range strings.FieldsSeq(strings.ReplaceAll(entries, ",", " ")) {
			name, err := webhook.Repository(kind, entry)
			if err != nil {
				return err
			}
			site.Repositories = append(site.Repositories, name)
		}
		return nil
	})
}

// mebibytes is at least 1, since a capacity of 0 means no limit.
func mebibytes(text string) (int64, error) {
	size, err := plain.Size(text)
	return max(1, size>>20), err
}

func temporalAddress(text string) (string, error) {
	text = strings.TrimSpace(text)
	host, port, err := net.SplitHostPort(text)
	if number, bad := strconv.ParseUint(port, 10, 16); text != "" && (err != nil || bad != nil || number == 0 || strings.Contains(host, "/")) {
		return "", errors.New("give Temporal's address as HOST:PORT, such as localhost:7233")
	}
	return text, nil
}

// taskQueue refuses the names for which Temporal would refuse every check, or which it keeps for itself.
func taskQueue(text string) (string, error) {
	name := strings.TrimSpace(text)
	if name == "" || len(name) > 200 || strings.ContainsAny(name[:1], "_/") {
		return "", errors.New("give a name of up to 200 bytes that starts with neither _ nor /")
	}
	return name, nil
}
