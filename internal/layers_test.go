package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the top down. A package stands for those
// beneath its folder too, unless one has an entry of its own.
var layers = [][]string{
	{"cmd"},
	{"cli"},
	{"rest", "mcp", "e2b", "client", "web", "fleet"},
	{"service", "queue", "webhook", "keys"},
	{"check", "doctor", "render", "note", "publish", "compare"},
	{"sandbox"},
	{"engine/gvisor", "engine/microvm"},
	{"engine", "gateway", "mirror", "guest", "image", "layer", "shelf", "volume", "source", "forge", "ecosystem", "audit", "settings", "testout", "store", "hostnet", "hostpath"},
	{"api", "policy", "report", "wire", "plain"},
}

// depth is -1 for a package in no layer.
func depth(pkg string) int {
	pkg = strings.TrimPrefix(strings.TrimPrefix(pkg, "cordon/"), "internal/")
	for ; pkg != ""; pkg = pkg[:max(0, strings.LastIndexByte(pkg, '/'))] {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) }); i >= 0 {
			return i
		}
	}
	return -1
}

// objection says why one package may not import another, or is empty.
func objection(from, to string) string {
	const engines = 6
	switch {
	case depth(from) < 0 || depth(to) < 0:
		return "one of them is in no layer"
	case depth(to) < depth(from):
		return "imports point down only"
	case depth(to) == engines && depth(from) > 1 && depth(from) != engines:
		return "only a face chooses the engine"
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "cordon/cmd/...", "cordon/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(output)) {
		from, imports, _ := strings.Cut(line, " ")
		if from == "cordon/internal/testbed" {
			continue // It is in no layer, so only tests can import it.
		}
		for to := range strings.FieldsSeq(imports) {
			if !strings.HasPrefix(to, "cordon/") {
				continue
			}
			if checked++; objection(from, to) != "" {
				t.Errorf("%s imports %s: %s", from, to, objection(from, to))
			}
		}
	}
	if checked == 0 {
		t.Error("found no imports to check")
	}
}

func TestObjections(t *testing.T) {
	for pair, allowed := range map[[2]string]bool{
		{"sandbox", "gateway"}: true, {"gateway", "sandbox"}: false,
		{"cli", "engine/gvisor"}: true, {"sandbox", "engine/gvisor"}: false,
		{"ecosystem/npm", "mirror"}: true, {"check", "testbed"}: false,
	} {
		if got := objection("cordon/internal/"+pair[0], "cordon/internal/"+pair[1]); (got == "") != allowed {
			t.Errorf("%v: %q", pair, got)
		}
	}
}
