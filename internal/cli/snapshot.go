package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/plain"
	"cordon/internal/server"
)

func newSnapshotCommand(p Process) *cobra.Command {
	return group("snapshot", "snap", "Keep sandboxes as templates",
		"  cordon snapshot create warm --from box\n  cordon run --no-net --from-snapshot warm -- npm test",
		newSnapshotCreate(p), newSnapshotList(p, false), newSnapshotInspect(p), newSnapshotVerify(p),
		newRemoveSaved(p, "snapshot", "Remove snapshots; sandboxes that started from them run on",
			func(c *client.Client) client.Collection[api.Snapshot] { return c.Snapshots }),
		&cobra.Command{
			Use: "save", Aliases: []string{"load", "reindex"}, Hidden: true, DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return fmt.Errorf("snapshot %s: not supported: a snapshot is a folder in service-v1/saved/snapshots; copy it while the service is stopped", cmd.CalledAs())
			},
		})
}

func newSnapshotCreate(p Process) *cobra.Command {
	s, req, from := &session{Process: p}, api.CreateSnapshot{}, ""
	cmd := &cobra.Command{Use: "create [flags] NAME --from SANDBOX", Short: "Keep a running or paused sandbox as a template", Args: takes(1, 1)}
	f := cmd.Flags()
	f.Var(filled(&from), "from", "the `SANDBOX` to keep, which stays as it is")
	f.BoolVarP(&req.Replace, "force", "f", false, "replace any snapshot of that name")
	f.Bool("integrity", true, "record digests, as cordon does anyway")
	f.BoolVarP(&s.quiet, "quiet", "q", false, "do not say what was done")
	refuse(f, refusal{"dest-dir", "snapshots are kept in the service's folder"}, refusal{"label", "a snapshot has only its name"})
	return s.define(cmd, func(ctx context.Context, args []string) error {
		req.Name = args[0]
		if from == "" {
			return errors.New("name the sandbox to keep with --from")
		}
		service, err := s.serviceOf(ctx, from)
		if err != nil {
			return failure(err)
		}
		made, err := service.Snapshot(ctx, from, req)
		return failure(s.sayUnless(err, "saved %s as %s, in %s", from, made.Name, diskSize(made.SavedBytes)))
	})
}

func newSnapshotList(p Process, templates bool) *cobra.Command {
	s, format, json := &session{Process: p}, "", false
	cmd := &cobra.Command{Use: "ls [flags]", Aliases: []string{"list"}, Short: map[bool]string{false: "List snapshots, and templates with them", true: "List templates"}[templates], Args: takes(0, 0)}
	f := cmd.Flags()
	f.BoolVarP(&s.quiet, "quiet", "q", false, "print only names")
	f.BoolVar(&json, "json", false, "print them as the REST API describes them")
	f.Var(oneOf(&format, "json"), "format", "`json`, likewise")
	return s.define(cmd, func(ctx context.Context, _ []string) error {
		all, storage := []api.Snapshot{}, api.Storage{}
		service, err := s.keeper(ctx)
		if err == nil {
			all, err = service.Snapshots.List(ctx)
			all = slices.DeleteFunc(all, func(snapshot api.Snapshot) bool { return templates && !snapshot.Built })
			if err == nil {
				storage, err = service.Storage(ctx)
			}
		}
		switch {
		case err != nil && !errors.Is(err, server.ErrNoService):
			return failure(err)
		case json || format == "json":
			return failure(s.printJSON(all))
		case s.quiet:
			for _, snapshot := range all {
				fmt.Fprintln(s.Stdout, plain.Line(snapshot.Name, 256))
			}
			return nil
		}
		rows := [][]string{{"NAME", "IMAGE", "HOLDS", "SAVED", "CREATED"}}
		for _, snapshot := range all {
			holds := map[bool]string{true: "memory and files", false: "files"}[snapshot.HasMemory]
			if snapshot.Error != "" {
				holds = "nothing readable"
			}
			rows = append(rows, []string{snapshot.Name, snapshot.Template, holds, diskSize(snapshot.SavedBytes), snapshot.CreatedAt.Local().Format(time.DateTime)})
		}
		err = s.printTable(rows)
		if storage.SavedBytes > 0 {
			s.say("snapshots and paused sandboxes take %s of %s", diskSize(storage.SavedBytes), diskSize(storage.QuotaBytes))
		}
		return failure(err)
	})
}

func newSnapshotInspect(p Process) *cobra.Command {
	s, verify := &session{Process: p}, false
	cmd := &cobra.Command{Use: "inspect [flags] NAME", Short: "Describe a snapshot, as JSON", Args: takes(1, 1)}
	cmd.Flags().BoolVar(&verify, "verify", false, "also read it against its digests")
	return s.define(cmd, func(ctx context.Context, names []string) error {
		return s.eachSaved(ctx, "snapshot", names, false, func(service *client.Client, name string) error {
			snapshot, err := service.Snapshots.Get(ctx, name)
			if err == nil {
				err = s.printJSON(snapshot)
			}
			if err == nil && verify {
				err = s.verifySnapshot(ctx, service, name)
			}
			return err
		})
	})
}

func newSnapshotVerify(p Process) *cobra.Command {
	s := &session{Process: p}
	cmd := &cobra.Command{Use: "verify [flags] NAME...", Short: "Read snapshots against their digests; exit 1 if one is damaged", Args: takes(1, -1)}
	cmd.Flags().BoolVarP(&s.quiet, "quiet", "q", false, "name only those that are damaged")
	return s.define(cmd, func(ctx context.Context, names []string) error {
		return s.eachSaved(ctx, "snapshot", names, false, func(service *client.Client, name string) error { return s.verifySnapshot(ctx, service, name) })
	})
}

func (s *session) verifySnapshot(ctx context.Context, service *client.Client, name string) error {
	found, err := service.VerifySnapshot(ctx, name)
	if err != nil {
		return err
	} else if !found.OK {
		return fmt.Errorf("the snapshot %s is damaged, in %s; make it again with `cordon snapshot create --force`", name, strings.Join(found.Damaged, ", "))
	}
	s.say("the snapshot %s matches its digests", name)
	return nil
}
