package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"cordon/internal/check/settings"
	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/catalog"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/image"
)

// tools lists the ecosystems' own, and then those that build native code for any of them.
func tools() (all []ecosystem.Tool) {
	for _, e := range catalog.All {
		all = append(all, e.Tools...)
	}
	const users = "packages with native code"
	return append(all, []ecosystem.Tool{
		{Name: "compiler", Line: "echo '#include <cstdio>' | c++ -xc++ -fsyntax-only - && c++ --version", Users: users, Apt: "g++", Dnf: "gcc-c++", Pacman: "gcc"},
		{Name: "make", Line: "make --version", Users: users, Apt: "make", Dnf: "make", Pacman: "make"},
	}...)
}

// checkSandbox boots a throwaway sandbox, proves its isolation and tries the tools
// in it. It reports whether it got as far as the tools.
func (r *Report) checkSandbox(ctx context.Context, o Options, state *store.Store) bool {
	const otherRuntime = "run it again; if it stays so, name other parts: --runsc PATH for gvisor, and --qemu PATH or --kernel PATH for microvm"
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	img, err := image.Base(state.Home())
	var box *sandbox.Sandbox
	if err == nil {
		box, err = sandbox.Create(ctx, sandbox.Config{
			Engine: o.Engine, Store: state, Image: img, Limits: settings.Defaults().Limits(), Network: o.Network,
		})
	}
	if err != nil {
		r.fail("sandbox", err, otherRuntime)
		return false
	}
	defer func() {
		if err := box.Delete(); err != nil {
			r.add("cleanup", Warning, err.Error(), "cordon gc")
		}
	}()
	proof := box.Prove(ctx)
	detail := fmt.Sprintf("%s booted, and the proof is %s: %s", o.Engine.Name(), proof.State, proof.Detail)
	if proof.State != report.Filtered {
		r.fail("sandbox", errors.New(detail), proof.Remediation)
		return false
	}
	r.add("sandbox", OK, detail, "")
	if warning := o.Engine.Acceleration().Warning; warning != "" {
		r.add("boundary", Warning, warning, "use a machine with KVM, or --engine gvisor")
	}
	prefixes := map[string]string{}
	for program, prefix := range img.Prefixes {
		prefixes[strings.ToUpper(program)+"_PREFIX"] = prefix
	}
	for _, t := range tools() {
		var output strings.Builder
		exit, err := box.Exec(ctx, sandbox.Command{Line: t.Line, Env: prefixes, Output: &output})
		said, _, _ := strings.Cut(strings.TrimSpace(output.String()), "\n")
		switch {
		case err != nil:
			r.fail(t.Name, err, otherRuntime)
			return false
		case exit.Code != 0:
			r.add(t.Name, Warning, fmt.Sprintf("%s need it, and the sandbox says: %s", t.Users, said), toolRemedy(t))
		default:
			r.add(t.Name, OK, said, "")
		}
	}
	return true
}

func toolRemedy(t ecosystem.Tool) string {
	remedy := install(t.Apt, t.Dnf, t.Pacman)
	program := strings.Fields(t.Line)[0]
	if path, err := exec.LookPath(program); err == nil && strings.HasPrefix(program, t.Name) && !strings.HasPrefix(path, "/usr/") {
		return fmt.Sprintf("the sandbox cannot use %s; for a copy that it can: %s", path, remedy)
	}
	return remedy
}
