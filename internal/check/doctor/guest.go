package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"cordon/internal/check/settings"
	"cordon/internal/host/store"
	"cordon/internal/report"
	"cordon/internal/sandbox"
	"cordon/internal/sandbox/image"
)

// tool is a program that some projects need. It is tried in the sandbox, which
// may not see the one on the host's PATH.
type tool struct {
	name, line string
	// users says who needs it.
	users            string
	apt, dnf, pacman string
}

const addons = "native addons"

var tools = []tool{
	{"node", "node --version", "Node projects", "nodejs", "nodejs", "nodejs"},
	{"npm", "npm --version", "Node projects", "npm", "npm", "npm"},
	{"go", "go version", "Go projects", "golang-go", "golang", "go"},
	{"headers", `ls -d "$NODE_PREFIX/include/node/node.h"`, addons, "libnode-dev", "nodejs-devel", "nodejs"},
	{"compiler", "echo '#include <cstdio>' | c++ -xc++ -fsyntax-only - && c++ --version", addons + " and cgo", "g++", "gcc-c++", "gcc"},
	{"make", "make --version", addons, "make", "make", "make"},
	{"python", "python3 --version", addons, "python3", "python3", "python"},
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
	for _, t := range tools {
		var output strings.Builder
		exit, err := box.Exec(ctx, sandbox.Command{Line: t.line, Env: map[string]string{"NODE_PREFIX": img.Prefixes["node"]}, Output: &output})
		said, _, _ := strings.Cut(strings.TrimSpace(output.String()), "\n")
		switch {
		case err != nil:
			r.fail(t.name, err, otherRuntime)
			return false
		case exit.Code != 0:
			r.add(t.name, Warning, fmt.Sprintf("%s need it, and the sandbox says: %s", t.users, said), t.remedy())
		default:
			r.add(t.name, OK, said, "")
		}
	}
	return true
}

func (t tool) remedy() string {
	remedy := install(t.apt, t.dnf, t.pacman)
	program := strings.Fields(t.line)[0]
	if path, err := exec.LookPath(program); err == nil && strings.HasPrefix(program, t.name) && !strings.HasPrefix(path, "/usr/") {
		return fmt.Sprintf("the sandbox cannot use %s; for a copy that it can: %s", path, remedy)
	}
	return remedy
}
