package job

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/host/hostnet"
	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
)

const maxGitDependencies = 200

// fetchDependencies gets those that come from git. It names every one that it could not get, not only the first.
func (x *run) fetchDependencies(ctx context.Context) error {
	wanted := x.gitDependencies()
	if len(wanted) == 0 {
		return nil
	}
	defer stopwatch(&x.result.FetchMS)()
	ctx, cancel := source.WithTimeout(ctx, x.Settings.StageTime())
	defer cancel()
	x.dependencies = map[string]*source.Commit{}
	var failures []string
	for _, dependency := range wanted {
		if x.dependencies[dependency.Dir()] != nil {
			continue
		}
		commit, err := fetchPinned(ctx, x.Repo, dependency, Permit(x.Network, x.Settings.Allow))
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s comes from git: %v", dependency.Name, err))
		}
		x.dependencies[dependency.Dir()] = commit
	}
	return cannotInstall(failures)
}

func (p *Plan) gitDependencies() []ecosystem.GitSource {
	if p.steps[0].Command == "" {
		return nil
	}
	return p.Recipe.Install.Git
}

func cannotInstall(reasons []string) error {
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("cordon cannot install this project: %s", report.List(reasons))
}

func fetchPinned(ctx context.Context, repo *source.Repo, dependency ecosystem.GitSource, permit source.Permit) (*source.Commit, error) {
	commit, err := repo.Pinned(ctx, dependency.URL, dependency.Commit, dependency.InBase, permit)
	if err != nil {
		return nil, err
	}
	missing, err := repo.Complete(ctx, commit, source.Extras{Permit: permit})
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("its %s is missing: %s", missing[0].Path, missing[0].Reason)
	}
	return commit, err
}

// Permit lets the host fetch from the sources that the install stage could reach.
func Permit(network hostnet.Network, allow []string) source.Permit {
	allow = slices.DeleteFunc(slices.Clone(allow), func(entry string) bool { return strings.HasPrefix(entry, "@") })
	return func(ctx context.Context, host string, port uint16) ([]netip.Addr, error) {
		entry := host
		if port != 80 && port != 443 {
			entry = net.JoinHostPort(host, strconv.Itoa(int(port)))
		}
		refusal := fmt.Errorf("%s is not listed under allow", entry)
		rules, err := policy.Policy{Mode: policy.Allowlist, Allow: allow}.Compile(nil)
		if err != nil {
			return nil, err
		}
		flow := policy.Flow{Port: port}
		if addr, err := netip.ParseAddr(host); err == nil && addr.IsLoopback() && slices.Contains(allow, entry) {
			return []netip.Addr{addr}, nil // No rule matches loopback, which for a guest is its own.
		} else if err != nil {
			flow.Name, err = policy.Normalize(host)
			if err != nil || !rules.MayReach(flow.Name, port) {
				return nil, refusal
			}
		}
		addrs, err := network.Resolve(ctx, host)
		if err != nil {
			return nil, err
		}
		flow.Own, err = network.Own()
		if err != nil {
			return nil, err
		}
		addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool {
			flow.Addr = addr
			return !rules.Allows(flow)
		})
		if len(addrs) == 0 {
			return nil, refusal
		}
		return addrs, nil
	}
}
