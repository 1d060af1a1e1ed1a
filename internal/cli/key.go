package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/cli/msb"
	"cordon/internal/plain"
	"cordon/internal/server"
)

func newKeyCommand(p Process) *cobra.Command {
	return group("key", "keys", "Make and revoke keys that have some of the main key's rights",
		"  cordon key create ci --scope checks\n  cordon key revoke ci", newKeyCreate(p), newKeyList(p),
		changeKeys(p, &cobra.Command{Use: "revoke [flags] NAME...", Aliases: []string{"rm"}, Short: "Revoke keys, and end their open requests"}, "revoked",
			func(ctx context.Context, c *client.Client, name string) (api.Key, error) {
				return c.Keys.Delete(ctx, name)
			}),
		changeKeys(p, &cobra.Command{Use: "enable [flags] NAME...", Short: "Put keys that came back with a backup into use"}, "enabled",
			func(ctx context.Context, c *client.Client, name string) (api.Key, error) {
				return c.EnableKey(ctx, name)
			}))
}

func changeKeys(p Process, cmd *cobra.Command, done string, change func(context.Context, *client.Client, string) (api.Key, error)) *cobra.Command {
	s := &session{Process: p}
	cmd.Args = takes(1, -1)
	return s.defineOnKeys(cmd, func(ctx context.Context, service *client.Client, names []string) error {
		return s.each(names, false, func(name string) error {
			key, err := change(ctx, service, name)
			return s.sayUnless(err, "%s %s", done, key.Name)
		})
	})
}

// defineOnKeys starts no service: a key revoked in another home than was meant would still work.
func (s *session) defineOnKeys(cmd *cobra.Command, run func(context.Context, *client.Client, []string) error) *cobra.Command {
	return s.define(cmd, func(ctx context.Context, args []string) error {
		service, err := s.existing()
		if errors.Is(err, server.ErrNoService) {
			err = fmt.Errorf("%w here; start `cordon serve`, run this as its user and with its CORDON_HOME, or set CORDON_URL", err)
		}
		if err != nil {
			return failure(err)
		}
		return run(ctx, service, args)
	})
}

func newKeyCreate(p Process) *cobra.Command {
	s, json := &session{Process: p}, false
	var scopes []string
	var share api.Share
	cmd := &cobra.Command{Use: "create --scope SCOPE NAME", Short: "Make a key, and print it this once", Args: takes(1, 1)}
	cmd.Flags().StringSliceVar(&scopes, "scope", nil, "give it this `SCOPE`: read, checks, sandboxes, worker or private-network; repeat it, or use commas")
	cmd.Flags().Var(parsed(&share.MaxSandboxes, wholeNumber[int64]), "max-sandboxes", "let it run `N` sandboxes at once (default: half of the service's)")
	cmd.Flags().Var(parsed(&share.MaxMemoryMiB, msb.MiB), "max-memory", "let those have this `SIZE` of memory together (default: half of the service's)")
	cmd.Flags().Var(parsed(&share.MaxChecks, wholeNumber[int64]), "max-checks", "let it have `N` checks that wait or run (default: half of the queue)")
	cmd.Flags().BoolVar(&json, "json", false, "print it as the REST API describes it")
	return s.defineOnKeys(cmd, func(ctx context.Context, service *client.Client, args []string) error {
		req := api.CreateKey{Name: args[0], Share: share}
		for _, scope := range scopes {
			req.Scopes = append(req.Scopes, api.Scope(strings.ToLower(strings.TrimSpace(scope))))
		}
		if len(req.Scopes) == 0 {
			return errors.New("--scope: give at least one of read, checks, sandboxes, worker and private-network")
		}
		made, err := service.CreateKey(ctx, req)
		if err != nil {
			return failure(err)
		} else if json {
			return failure(s.printJSON(made))
		}
		s.say("created %s, for %s; keep it, since it is never shown again", made.Name, scopeList(made.Key))
		_, err = fmt.Fprintln(s.Stdout, plain.Line(made.Secret, 256))
		return failure(err)
	})
}

func scopeList(key api.Key) string {
	names := make([]string, len(key.Scopes))
	for i, scope := range key.Scopes {
		names[i] = string(scope)
	}
	return strings.Join(names, ",")
}

func newKeyList(p Process) *cobra.Command {
	s, json := &session{Process: p}, false
	cmd := &cobra.Command{Use: "ls [flags]", Aliases: []string{"list"}, Short: "List the keys but the main one", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&json, "json", false, "print them as the REST API describes them")
	return s.defineOnKeys(cmd, func(ctx context.Context, service *client.Client, _ []string) error {
		all, err := service.Keys.List(ctx)
		if err != nil {
			return failure(err)
		} else if json {
			return failure(s.printJSON(all))
		}
		rows := [][]string{{"NAME", "SCOPES", "CREATED", "ID"}}
		for _, key := range all {
			scopes := scopeList(key)
			if key.Disabled {
				scopes += " (disabled)"
			}
			rows = append(rows, []string{key.Name, scopes, key.CreatedAt.Local().Format(time.DateTime), key.ID})
		}
		return failure(s.printTable(rows))
	})
}
