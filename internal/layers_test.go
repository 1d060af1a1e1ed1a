package internal

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders from the top down. A package imports only from its own folder and those after it.
var layers = []string{"cmd", "cli", "server", "api", "service", "check", "ecosystem", "report", "forge", "sandbox", "host", "plain"}

// values are the packages that sit lower than their folder, because those beneath
// it share their types. Each maps to the layer that it counts as.
var values = map[string]string{
	"api":        "service",
	"api/client": "service",
	"report":     "sandbox",
}

func short(pkg string) string {
	return strings.TrimPrefix(strings.TrimPrefix(pkg, "cordon/"), "internal/")
}

// depth is -1 for a package in no layer.
func depth(pkg string) int {
	layer, lowered := values[pkg]
	if !lowered {
		layer, _, _ = strings.Cut(pkg, "/")
	}
	return slices.Index(layers, layer)
}

func isEngine(pkg string) bool {
	return strings.HasPrefix(pkg, "sandbox/engine/gvisor") || strings.HasPrefix(pkg, "sandbox/engine/microvm")
}

// objection says why one package may not import another, or is empty.
func objection(from, to string) string {
	switch {
	case depth(from) < 0 || depth(to) < 0:
		return "one of them is in no layer"
	case depth(to) < depth(from):
		return "imports point down only"
	case isEngine(to) && !isEngine(from) && depth(from) > depth("server"):
		return "only the programs, the command line and the server choose the engine"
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
		if strings.HasPrefix(short(from), "testbed") {
			continue // It is in no layer, so only tests can import it.
		}
		for to := range strings.FieldsSeq(imports) {
			if !strings.HasPrefix(to, "cordon/") {
				continue
			}
			checked++
			if why := objection(short(from), short(to)); why != "" {
				t.Errorf("%s imports %s: %s", from, to, why)
			}
		}
	}
	if checked == 0 {
		t.Error("found no imports to check")
	}
}

func TestEveryFolderIsALayer(t *testing.T) {
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "testbed" && !slices.Contains(layers, entry.Name()) {
			t.Errorf("internal/%s belongs within one of %v", entry.Name(), layers)
		}
	}
}

func TestObjections(t *testing.T) {
	for pair, allowed := range map[[2]string]bool{
		{"check", "sandbox/gateway"}: true, {"sandbox/gateway", "check"}: false,
		{"cli", "sandbox/engine/gvisor"}: true, {"sandbox", "sandbox/engine/gvisor"}: false,
		{"sandbox", "report"}: true, {"sandbox", "report/render"}: false,
		{"service/queue", "api"}: true, {"service/queue", "api/rest"}: false,
		{"ecosystem/node/npm", "ecosystem/mirror"}: true, {"check", "testbed"}: false,
	} {
		if got := objection(pair[0], pair[1]); (got == "") != allowed {
			t.Errorf("%v: %q", pair, got)
		}
	}
}
