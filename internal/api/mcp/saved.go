package mcp

import (
	"context"

	"cordon/internal/api"
)

type (
	pauseArguments struct {
		Ref
		api.Pause
	}
	resumeArguments struct {
		Ref
		api.Resume
	}
	forkArguments struct {
		Ref
		api.Fork
	}
	snapshotArguments struct {
		Ref
		api.CreateSnapshot
	}
	snapshotName struct {
		Name string `json:"name" minLength:"1" maxLength:"128" pattern:"^[A-Za-z0-9]"`
	}
)

func (s *Server) addSavingTools() {
	// files_only ends the processes, and replace deletes a snapshot.
	add(s, "sandbox_pause", hints("Pause a sandbox", destroys),
		"Save a sandbox's memory and files to the disk. It then has no deadline, and stays until it is resumed or deleted.",
		func(ctx context.Context, c *call, in pauseArguments) (api.Sandbox, error) {
			return c.Pause(ctx, in.ID, in.Pause)
		})
	add(s, "sandbox_resume", hints("Resume a sandbox", destroys),
		"Run a paused sandbox again. If processes_preserved is false, it has its files but its servers must be started anew.",
		func(ctx context.Context, c *call, in resumeArguments) (api.Sandbox, error) {
			return c.Resume(ctx, in.ID, in.Resume)
		})
	add(s, "sandbox_fork", hints("Fork a sandbox", changes),
		"Start an independent copy of a sandbox, with its files, running processes and network policy.",
		func(ctx context.Context, c *call, in forkArguments) (api.Sandbox, error) {
			return c.Fork(ctx, in.ID, in.Fork)
		})
	add(s, "sandbox_snapshot", hints("Keep a sandbox as a template", destroys),
		"Save a sandbox's memory and files under a name that sandbox_create takes as its template. The snapshot outlives the sandbox.",
		func(ctx context.Context, c *call, in snapshotArguments) (api.Snapshot, error) {
			return c.Snapshot(ctx, in.ID, in.CreateSnapshot)
		})
	add(s, "snapshot_list", hints("List snapshots", 0), "List the snapshots, with what each takes on the disk.",
		func(ctx context.Context, c *call, _ struct{}) (api.List[api.Snapshot], error) {
			items, err := c.Snapshots.List(ctx)
			return api.List[api.Snapshot]{Items: items}, err
		})
	add(s, "snapshot_delete", hints("Delete a snapshot", destroys|repeatable), "Delete a snapshot. Sandboxes that started from it run on.",
		func(ctx context.Context, c *call, in snapshotName) (api.Snapshot, error) {
			return c.Snapshots.Delete(ctx, in.Name)
		})
}
