package rest

import (
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"cordon/internal/api"
	"cordon/internal/sandbox/image"
	"cordon/internal/sandbox/policy"
	"cordon/internal/testbed"
)

func (r *rig) listed(status api.Status, labels ...string) (ids []string) {
	for _, found := range sure(r.List(r.t.Context(), status, labels...)) {
		ids = append(ids, found.ID)
	}
	return ids
}

// awaitEnd polls, and returns what the sandbox's absence is put down to.
func (r *rig) awaitEnd(id string) (err error) {
	eventually(r.t, "the sandbox ends", func() bool {
		_, _ = r.Commands(r.t.Context(), id)
		err = errOf(r.Get(r.t.Context(), id))
		return err != nil
	})
	return err
}

func TestNamesAndLabels(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	a := r.create(api.CreateSandbox{Name: "a", Labels: map[string]string{"team": "x,y", "pr": "1"}})
	b := r.create(api.CreateSandbox{Labels: map[string]string{"team": "z"}})
	same(t, "by key", r.listed("", "team"), []string{a, b})
	same(t, "by value", r.listed("", "team=x,y"), []string{a})
	same(t, "by both", r.listed("", "team=z", "pr"), nil)
	got := sure(r.Get(ctx, "a"))
	same(t, "the defaults", []any{got.ID, got.Egress.Mode, got.User, got.Cwd, got.MemoryMiB}, []any{a, policy.Public, "user", "/workspace", int64(1024)})
	refused(t, errOf(r.Create(ctx, api.CreateSandbox{Name: "a"})), api.Conflict, "name:")

	same(t, "deleting", sure(r.Delete(ctx, b)).Status, api.Deleted)
	refused(t, errOf(r.Delete(ctx, b)), api.NotFound, "deleted on request")
	refused(t, errOf(r.Get(ctx, "other")), api.NotFound, "no sandbox")
	same(t, "the deleted", r.listed(api.Deleted, "team"), []string{b})

	var callers sync.WaitGroup
	outcomes := make([]error, 6)
	for i := range outcomes {
		req := api.CreateSandbox{Name: "a", Replace: true}
		if i >= 3 {
			req = api.CreateSandbox{Name: "contested"}
		}
		callers.Go(func() { outcomes[i] = errOf(r.Create(ctx, req)) })
	}
	callers.Wait()
	conflicts := 0
	for i, err := range outcomes {
		if i >= 3 && api.Is(err, api.Conflict) {
			conflicts++
		} else {
			testbed.Must(t, err)
		}
	}
	same(t, "conflicts, and sandboxes left", []int{conflicts, len(r.listed(""))}, []int{2, 2})
	refused(t, errOf(r.Get(ctx, a)), api.NotFound, "replaced")
	same(t, "the last of the name", r.sh("a", "echo runs"), "runs")
}

func TestDeadlines(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	endless := r.create(api.CreateSandbox{NoDeadline: true})
	busy := r.create(api.CreateSandbox{IdleTimeoutS: 2})
	command := sure(r.Start(ctx, busy, api.Exec{Cmd: "sleep 600"}))
	kept := sure(r.Create(ctx, api.CreateSandbox{TimeoutS: 2}))
	if later := sure(r.KeepAlive(ctx, kept.ID, api.KeepAlive{TimeoutS: 600})); !later.ExpiresAt.After(*kept.ExpiresAt) {
		t.Errorf("the deadline went from %v to %v", kept.ExpiresAt, later.ExpiresAt)
	}
	// This one began last, so the others' two seconds are over when its own are.
	refused(t, r.awaitEnd(r.create(api.CreateSandbox{TimeoutS: 2, Name: "polled"})), api.NotFound, "deadline")
	same(t, "the living", r.listed(""), []string{endless, busy, kept.ID})
	r.create(api.CreateSandbox{Name: "polled"})

	testbed.Must(t, r.Running(busy, command.ID).Signal(ctx, "SIGKILL"))
	same(t, "no deadline", sure(r.KeepAlive(ctx, endless, api.KeepAlive{})).ExpiresAt, nil)
	sure(r.KeepAlive(ctx, kept.ID, api.KeepAlive{TimeoutS: 1}))
	refused(t, r.awaitEnd(kept.ID), api.NotFound, "deadline")
	refused(t, r.awaitEnd(busy), api.NotFound, "idle")
}

func TestImageDefaults(t *testing.T) {
	r, registry, logins := newRig(t), testbed.NewImageRegistry(t), t.TempDir()
	testbed.Files{"config.json": testbed.Login(registry.Host, testbed.ImagePassword)}.Write(t, logins)
	t.Setenv("DOCKER_CONFIG", logins)
	layer := testbed.Layer(t, append(testbed.HostPrograms(t, "/bin", "bash", "id"),
		testbed.File("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nnode:x:1234:1234::/home/node:/bin/sh\n"),
		testbed.File(image.CABundle[1:], 0o644, "the-images-own-CA\n"))...)
	config := v1.Config{WorkingDir: "/app", Entrypoint: []string{"/bin/bash", "-c"}, Cmd: []string{"id"}}
	ofRoot, _ := registry.Push("root:1", testbed.Image(t, config, layer))
	const look = `[[ $(<$NODE_EXTRA_CA_CERTS) = *the-images-own-CA* && -w . ]] && echo $(id -u) $PWD`
	same(t, "unasked", r.sh(r.create(api.CreateSandbox{Template: ofRoot}), look), "1000 /workspace")

	made := sure(r.Create(t.Context(), api.CreateSandbox{Template: ofRoot, ImageDefaults: true}))
	same(t, "as described", []any{made.User, made.Cwd, made.Entrypoint, made.Command}, []any{"root", "/app", config.Entrypoint, config.Cmd})
	same(t, "with no user", r.sh(made.ID, look), "0 /app")
	config.User = "node"
	ofNode, _ := registry.Push("node:1", testbed.Image(t, config, layer))
	same(t, "with a user", r.sh(r.create(api.CreateSandbox{Template: ofNode, ImageDefaults: true}), look), "1234 /app")
}
