package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cordon/internal/api"
)

// Ref names a sandbox. Like every embedded part of a tool's arguments, it must be exported.
type Ref struct {
	ID string `json:"id" minLength:"1" maxLength:"128" pattern:"^[A-Za-z0-9]" doc:"The sandbox's ID or name."`
}

type (
	execArguments struct {
		Ref
		api.Exec
	}
	egressArguments struct {
		Ref
		api.Egress
	}
	keepAliveArguments struct {
		Ref
		api.KeepAlive
	}
	listArguments struct {
		Labels []string `json:"label,omitempty" maxItems:"64" doc:"KEY or KEY=VALUE. A sandbox must have every one."`
	}
	verifyArguments struct {
		ID string `json:"id,omitempty" minLength:"1" maxLength:"128" doc:"The sandbox's ID or name. Default: a throwaway one."`
	}
)

// effect is what a tool may do, beyond reading the service's own state.
type effect int

const (
	changes effect = 1 << iota
	destroys
	// repeatable means that a second call changes nothing more.
	repeatable
	reachesOut
)

func hints(title string, e effect) sdk.ToolAnnotations {
	readOnly := e&(changes|destroys) == 0
	return sdk.ToolAnnotations{
		Title: title, ReadOnlyHint: readOnly, IdempotentHint: readOnly || e&repeatable != 0,
		DestructiveHint: new(e&destroys != 0), OpenWorldHint: new(e&reachesOut != 0),
	}
}

func (s *Server) addTools() {
	s.addSavingTools()
	// replace deletes a sandbox, and a template may be pulled.
	add(s, "sandbox_create", hints("Create a sandbox", destroys|reachesOut),
		"Start an isolated Linux sandbox with an empty /workspace; the default template has the host's toolchains. "+
			"Unless egress says otherwise, it can reach the public internet, or has its snapshot's policy. It is deleted after timeout_s. "+
			"Give credentials as secrets, which code in it can use on their hosts and cannot read.",
		func(ctx context.Context, c *call, in api.CreateSandbox) (api.Sandbox, error) {
			return c.Create(ctx, in)
		})
	add(s, "sandbox_exec", hints("Run a command", destroys|reachesOut),
		"Run the shell line cmd in a sandbox and wait for it. Read exit_code: a command that fails is no tool error. "+
			"No shell state carries over. Long output loses its middle. Pass secrets in env or stdin, since cmd is logged.",
		func(ctx context.Context, c *call, in execArguments) (api.Result, error) {
			return c.Exec(ctx, in.ID, in.Exec)
		})
	add(s, "sandbox_egress", hints("Set the network policy", destroys|repeatable),
		"Replace a sandbox's network policy; connections that it forbids are closed before this returns. "+
			"With mode allowlist, allow takes host, *.host, host:port, an address, a CIDR block, or @npm, @pypi, @go, @cargo or @maven for that registry.",
		func(ctx context.Context, c *call, in egressArguments) (api.Sandbox, error) {
			return c.SetEgress(ctx, in.ID, in.Egress)
		})
	add(s, "sandbox_read_file", hints("Read a file", 0),
		"Read up to 32 KiB of a file. If truncated is true, go on from next_offset. encoding says whether content is text or base64.", readFile)
	add(s, "sandbox_write_file", hints("Write a file", destroys|repeatable),
		"Create or replace a file, making its folders. For binary content, set encoding to base64.", writeFile)
	add(s, "sandbox_delete", hints("Delete a sandbox", destroys|repeatable),
		"End a sandbox and discard its files. Do this when you are done with it.",
		func(ctx context.Context, c *call, in Ref) (api.Sandbox, error) { return c.Delete(ctx, in.ID) })
	add(s, "sandbox_list", hints("List sandboxes", 0), "List the running and paused sandboxes, with their policies and deadlines.",
		func(ctx context.Context, c *call, in listArguments) (api.List[api.Sandbox], error) {
			items, err := c.List(ctx, "", in.Labels...)
			return api.List[api.Sandbox]{Items: items}, err
		})
	add(s, "sandbox_keepalive", hints("Move the deadline", changes), "Set a sandbox's deadline to timeout_s from now.",
		func(ctx context.Context, c *call, in keepAliveArguments) (api.Sandbox, error) {
			return c.KeepAlive(ctx, in.ID, in.KeepAlive)
		})
	add(s, "sandbox_requests", hints("List network attempts", 0),
		"List the hosts that a sandbox asked for, and whether each was allowed. Use it to learn why a download failed.",
		func(ctx context.Context, c *call, in Ref) (api.List[api.Request], error) {
			return c.Requests(ctx, in.ID)
		})
	add(s, "sandbox_verify", hints("Prove that egress is filtered", 0),
		"Test a sandbox's network filter, with no traffic to the internet. Only the state filtered means that it holds; a public sandbox reads open.",
		func(ctx context.Context, c *call, in verifyArguments) (api.Proof, error) { return c.Verify(ctx, in.ID) })
	add(s, "actions_call", hints("Look up a package", reachesOut),
		"Ask deps.dev for the licences, advisories and deprecation of one version of a package. An error means unknown, not clean.",
		func(ctx context.Context, c *call, in api.CallAction) (api.ActionResult, error) {
			if err := s.CheckService(ctx, c.Client); err != nil {
				return api.ActionResult{}, err
			}
			return c.CallAction(ctx, in)
		})
	add(s, "check_pr", hints("Check a pull request", changes|reachesOut),
		"Fetch a pull request or commit, install it with only the registry in reach, run its tests offline and audit its dependencies. "+
			"Needs only target. It may take minutes, so if your calls time out, use check_start. Read advice (dangerous, broken, review, unknown or clear), then report.reason and report.findings. Only committed files count.",
		s.checkPR, "upload", "shell")
	add(s, "check_start", hints("Start a check", changes|reachesOut),
		"Queue the check that check_pr would run, and return its id at once. Then call check_get until status is done.", s.startCheck, "upload", "shell")
	add(s, "check_get", hints("Wait for a check", 0),
		"Wait up to wait_s for a check. If status is not done, call again. Then read it as for check_pr.", pollCheck)
	add(s, "check_cancel", hints("Cancel a check", destroys|repeatable), "End a check that is queued or running.",
		func(ctx context.Context, c *call, in CheckRef) (api.Check, error) { return c.CancelCheck(ctx, in.ID) })
}
