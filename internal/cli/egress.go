package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/plain"
	"cordon/internal/report"
	"cordon/internal/sandbox/policy"
)

func newEgressCommand(p Process) *cobra.Command {
	s := &session{Process: p}
	var lock, json bool
	cmd := &cobra.Command{
		Use:   "egress [flags] NAME [deny | public [ENTRY...] | allow ENTRY...]",
		Short: "Show or replace what a sandbox may reach",
		Long: `Show or replace what a sandbox may reach.

An ENTRY is host, *.host, an address or a CIDR block, each perhaps with :PORT,
:LOW-HIGH or :*, or a preset such as @npm. Connections that the new policy forbids
are closed before this returns. With only a NAME, it shows the policy and every
destination that the sandbox asked for.`,
		Example: "  cordon egress box allow @npm example.com:443\n  cordon egress --lock box deny",
		Args:    takes(1, -1),
	}
	cmd.Flags().BoolVar(&lock, "lock", false, "from now on, let the policy only narrow")
	cmd.Flags().BoolVar(&json, "json", false, "print the result as JSON")
	return s.define(cmd, func(ctx context.Context, args []string) error {
		name, egress := args[0], api.Egress{Lock: lock}
		if len(args) > 1 {
			egress.Mode = map[string]policy.Mode{"deny": policy.Deny, "public": policy.Public, "allow": policy.Allowlist}[args[1]]
			egress.Allow = args[2:]
		}
		switch {
		case len(args) == 1 && lock:
			return errors.New("--lock needs the policy to lock: deny, public or allow ENTRY")
		case len(args) > 1 && egress.Mode == "":
			return fmt.Errorf("%q is no policy; write deny, public or allow ENTRY", args[1])
		case egress.Mode == policy.Deny && len(egress.Allow) > 0:
			return errors.New("deny takes no entries, since it denies everything; list what to keep with allow")
		case egress.Mode == policy.Allowlist && len(egress.Allow) == 0:
			return errors.New("allow needs an ENTRY; to allow nothing, write deny")
		}
		service, err := s.serviceOf(ctx, name)
		if err == nil {
			err = s.egress(ctx, service, name, egress, json)
		}
		return failure(err)
	})
}

func (s *session) egress(ctx context.Context, service *client.Client, name string, egress api.Egress, json bool) (err error) {
	var box api.Sandbox
	var log api.List[api.Request]
	if egress.Mode != "" {
		box, err = service.SetEgress(ctx, name, egress)
	} else {
		box, err = service.Get(ctx, name)
		if err == nil {
			log, err = service.Requests(ctx, name)
		}
	}
	if err != nil {
		return err
	} else if json {
		return s.printJSON(struct {
			Egress   policy.Policy `json:"egress"`
			Locked   bool          `json:"egress_locked"`
			Requests []api.Request `json:"requests,omitzero"`
			Dropped  int           `json:"dropped,omitempty"`
		}{box.Egress, box.EgressLocked, log.Items, log.Dropped})
	}
	if _, err := fmt.Fprintln(s.Stdout, plain.Text(describePolicy(box))); err != nil || len(log.Items) == 0 {
		return err
	}
	rows := [][]string{{}, {"HOST", "PORT", "PROTOCOL", "COUNT", "ANSWER"}}
	for _, r := range log.Items {
		answer := strings.TrimSuffix("refused: "+r.Reason, ": ")
		if r.Unreachable {
			answer = "allowed, but unreachable"
		} else if r.Allowed {
			answer = "allowed"
		}
		rows = append(rows, []string{r.Host, fmt.Sprint(r.Port), r.Protocol, strconv.Itoa(r.Count), answer})
	}
	if log.Dropped > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d more, for which the log had no room", log.Dropped)})
	}
	return s.printTable(rows)
}

// describePolicy uses the words that `cordon egress` takes.
func describePolicy(box api.Sandbox) string {
	text := strings.Join(append([]string{strings.TrimSuffix(string(box.Egress.Mode), "list")}, box.Egress.Allow...), " ")
	if len(box.Egress.Deny) > 0 {
		text += " except " + strings.Join(box.Egress.Deny, " ")
	}
	if box.EgressLocked {
		text += " (locked)"
	}
	return text
}

func newVerifyCommand(p Process) *cobra.Command {
	s := &session{Process: p}
	var json bool
	cmd := &cobra.Command{
		Use:   "verify [flags] [NAME]",
		Short: "Prove that a sandbox's egress is filtered",
		Long: `Prove that a sandbox's egress is filtered. Without a NAME, it uses a throwaway
sandbox. It needs no internet.

Exit codes: 0 filtered, 1 open, 2 bad call, 3 inconclusive.`,
		Args: takes(0, 1),
	}
	cmd.Flags().BoolVar(&json, "json", false, "print the proof as JSON")
	return s.define(cmd, func(ctx context.Context, args []string) error {
		proof, err := s.verify(ctx, strings.Join(args, ""))
		if api.Is(err, api.NotFound) || api.Is(err, api.Invalid) || (err != nil && ctx.Err() != nil) {
			return err
		} else if err != nil {
			proof.Proof = proofOfFailure(err)
		}
		if json {
			err = s.printJSON(proof)
		} else {
			_, err = fmt.Fprintln(s.Stdout, strings.TrimSpace(plain.Text(fmt.Sprintf("%s: %s\n%s", proof.State, proof.Detail, proof.Remediation))))
		}
		if proof.LeakedSandbox != "" {
			s.warn("the throwaway sandbox %s could not be destroyed; the service tries again each minute, and `cordon gc` on its machine sweeps what it leaves", proof.LeakedSandbox)
		}
		switch {
		case proof.State == report.Open:
			return &exit{exitFailed, err}
		case proof.State != report.Filtered || err != nil:
			return &exit{exitInconclusive, err}
		}
		return nil
	})
}

// proofOfFailure stands in for a proof that the service did not give.
func proofOfFailure(err error) report.Proof {
	proof := report.Proof{State: report.ProofInconclusive, Detail: err.Error(), Remediation: "Run `cordon doctor` on the service's machine."}
	if errors.Is(err, api.ErrOpen) {
		proof.State = report.Open
	}
	return proof
}

func (s *session) verify(ctx context.Context, name string) (_ api.Proof, err error) {
	var service *client.Client
	if name == "" {
		service, err = s.connect(ctx)
	} else {
		service, err = s.serviceOf(ctx, name)
	}
	if err != nil {
		return api.Proof{}, err
	}
	return service.Verify(ctx, name)
}
